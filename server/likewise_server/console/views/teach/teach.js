// Teaching: one question after another, beside the live model's weights.

import { fetched } from "../../data.js";
import { h, listen } from "../../dom.js";
import { saidIn, say, unsent, withdraw } from "../../outbox.js";
import { card, heading, isRepeat, notice } from "../../parts/controls.js";
import { borrowed, learnedFrom, whyAnswersWait } from "../../parts/standing.js";
import { empty, shown } from "../../parts/states.js";
import { weightsPlot } from "../../parts/weights_plot.js";
import { arrivals, remembered } from "../../place.js";
import { comparison } from "./comparison.js";
import { progressOf } from "./progress.js";

const CONTROLS = [
  ["left", "button.primary", "Left", "ArrowLeft l", "←"],
  ["same", "button", "Same", "s", "S"],
  ["right", "button.primary", "Right", "ArrowRight r", "→"],
  ["undo", "button.quiet", "Undo", "u", "U"],
  ["skip", "button.quiet", "Skip", "k", "K"],
];

export function teachView(base) {
  // `again` is a question whose answer was taken back. It stands in for the server's next one.
  const turn = remembered(`teaching ${arrivals}`, { number: 0 });
  const asked = fetched(
    "question",
    { inputs: [arrivals, turn.number] },
    async () => turn.again ?? base.post("next-question"),
  );
  const [question, isBusy] = [asked.value, turn.isBusy || asked.isStale];
  const latest = saidIn(base).findLast(({ about }) => about.kind === "triplet");
  const isPossible = (choice) => Boolean(choice === "undo" ? latest : question);

  async function act(choice) {
    if (turn.isBusy || isBusy || !isPossible(choice)) return;
    turn.isBusy = true;
    if (choice === "undo") await withdraw((turn.entry = latest));
    else
      turn.entry = await say(base, tripletOf(question, choice), question.cases, {
        kind: "triplet",
        question,
        choice,
      });
    Object.assign(turn, {
      isBusy: false,
      number: turn.number + 1,
      again: choice === "undo" ? latest.about.question : null,
    });
    if (document.querySelector(".question")?.getBoundingClientRect().top < 0) scrollTo(0, 0);
  }

  listen("keydown", (event) => {
    const isElsewhere = event.target.closest("input, select, textarea, dialog");
    if (isElsewhere || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
    const [choice] =
      CONTROLS.find(([, , , keys]) =>
        keys.toLowerCase().split(" ").includes(event.key.toLowerCase()),
      ) ?? [];
    if (!choice) return;
    event.preventDefault();
    return act(choice);
  });
  const buttons = CONTROLS.map(([choice, selector, text, keys, shownKey]) =>
    h(
      selector,
      {
        onclick: (event) => isRepeat(event) || act(choice),
        "aria-keyshortcuts": keys,
        "aria-disabled": String(!isPossible(choice)),
      },
      text,
      h("kbd", { "aria-hidden": "true" }, shownKey),
    ),
  );
  const { model } = base;
  const caveat = whyAnswersWait(base) || (!base.owns(model) && borrowed(model));
  const progress = question && progressOf(question, !whyAnswersWait(base));
  const toModels = h("a", { href: base.link("models") }, "See the models");
  const behind = base.owns(model)
    ? `, with ${learnedFrom(model)} behind it`
    : ", from the default profile";
  const hasText = base.compared.some(({ type }) => type === "text");
  return h(
    "div.split.reversed",
    {},
    h(
      "div.stack",
      {},
      heading(
        "Which is more like the case in the middle?",
        `Go by your own judgement. A marked value differs from the middle one.${hasText ? " Underlined words are shared with it." : ""}`,
      ),
      caveat && notice(`${caveat} `, toModels),
      h(
        "section.card.question",
        { "aria-label": "Question", "aria-busy": isBusy && "true" },
        asked.error?.status === "FAILED_PRECONDITION"
          ? empty("Nothing to ask", asked.error.message)
          : shown(asked, (each) => comparison(base, each)),
      ),
      h("div.dock.answers", {}, buttons, progress?.brief, saved(turn)),
    ),
    h(
      "div.stack.side",
      {},
      card(
        "Progress",
        progress?.element,
        h("p.small", {}, `Model ${model.version} is live${behind}. `, toModels),
      ),
      card("Weights of the live model", weightsPlot(model.weights)),
    ),
  );
}

function tripletOf({ anchor, left, right }, choice) {
  const [closer, farther] = choice === "right" ? [right, left] : [left, right];
  const answer = { same: "same", skip: "skip" }[choice] ?? "closer";
  return { triplet: { anchor, closer, farther, answer } };
}

function saved({ entry, isBusy }) {
  const isUnsent = entry && unsent().includes(entry);
  const { choice } = entry?.about ?? {};
  const done = entry?.isWithdrawn ? "Taken back." : `Saved: ${choice}.`;
  const waiting = entry?.isWithdrawn ? "Not taken back yet." : `Not saved yet: ${choice}.`;
  const text = isBusy ? "Saving…" : entry && (isUnsent ? waiting : done);
  return h("p.saved", { role: "status", "data-tone": isUnsent && "bad" }, text);
}
