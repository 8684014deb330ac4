// What a user can say of a hit: that it is better than those above, and whether it helped.

import { may } from "../../caller.js";
import { h } from "../../dom.js";
import { saidIn, say, withdraw } from "../../outbox.js";
import { button } from "../../parts/controls.js";
import { whyAnswersWait } from "../../parts/standing.js";
import { likesOf, queryOf } from "./state.js";

/** Gives a function that draws the buttons of the hit at a place. */
export function feedbackOn(base, { hits, search, query }, examples) {
  if (!may("Feedback")) return () => null;
  const [likes, said] = [likesOf(search), saidIn(base)];
  const isOneCase = likes.length === 1 && !Object.keys(query).length;
  const subject = isOneCase ? { anchor: likes[0] } : { anchor: likes, query };
  const asked = JSON.stringify([likes, Object.entries(queryOf(base, search)).sort()]);
  const seen = (some) => [
    ...likes.map((id) => examples.get(id)).filter(Boolean),
    ...some.map((hit) => ({ ...hit.case, [base.idColumn]: hit.id })),
  ];

  return (hit, place) => {
    const about = (kind) => ({ kind, asked, id: hit.id });
    const [pick, outcome] = ["pick", "outcome"].map((kind) =>
      said.find(({ about: own }) => own.kind === kind && own.asked === asked && own.id === hit.id),
    );
    const choose = () => {
      const item = { pick: { ...subject, chosen: hit.id, shown: hits.map(({ id }) => id) } };
      return pick ? withdraw(pick) : say(base, item, seen(hits), about("pick"));
    };
    const report = (text, helped) => {
      const isSaid = outcome?.about.helped === helped;
      const change = () => {
        const item = { outcome: { ...subject, case: hit.id, helped } };
        return Promise.all([
          outcome && withdraw(outcome),
          !isSaid && say(base, item, seen([hit]), { ...about("outcome"), helped }),
        ]);
      };
      return button("button", text, change, { "aria-pressed": String(isSaid) });
    };
    const entries = [pick, outcome].filter(Boolean);
    const state = entries.every(({ ids }) => ids) ? "Noted." : "Not sent yet.";
    return h(
      "div.row.feedback",
      {},
      report("Helped", true),
      report("Did not help", false),
      (place > 0 || pick) &&
        button("button", "This one is better", choose, { "aria-pressed": String(Boolean(pick)) }),
      h(
        "span.muted.small",
        { role: "status" },
        entries.length > 0 && [
          state,
          " ",
          pick && effectOf(base, search, hits),
          " Choose it again to take it back.",
        ],
      ),
    );
  };
}

function effectOf(base, search, [{ explanation }]) {
  if (search.weights)
    return (
      whyAnswersWait(base) || "It counts for the model, but this list goes by your own weights."
    );
  if (explanation.length < 2) return "With only one thing compared, it cannot change this list.";
  return whyAnswersWait(base) || "One answer alone seldom changes the list.";
}
