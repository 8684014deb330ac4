// "This one is better": feedback from a search, which can be taken back.

import { isInDoubt, requestId } from "../../api.js";
import { h, show } from "../../dom.js";
import { button } from "../../parts/controls.js";
import { toast } from "../../parts/dialogs.js";
import { whyAnswersWait } from "../../parts/standing.js";
import { likesOf, queryOf } from "./state.js";

/** Gives a function of a search and its result, which gives a hit's button. */
export function picking(base, search, examples, onTaught) {
  const picks = new Map(); // by query and hit: {send, ids}, with no ids until the server has said so

  function prepared(asked, { hits }, chosen) {
    const [likes, query] = [likesOf(asked), queryOf(base, asked)];
    const isOneCase = likes.length === 1 && !Object.keys(query).length;
    const subject = isOneCase ? { anchor: likes[0] } : { anchor: likes, query };
    const item = { pick: { ...subject, chosen, shown: hits.map((hit) => hit.id) } };
    const cases = hits.map((hit) => ({ ...hit.case, [base.idColumn]: hit.id }));
    const [seen, key] = [[...likes.map((id) => examples.get(id)), ...cases], requestId()];
    return { send: () => base.teach(item, seen.filter(Boolean), key) };
  }

  async function effectOn({ hits }) {
    const why = whyAnswersWait(base, await base.model());
    if (why) return why;
    if (search.weights) return "It counts for the model, but this list goes by your own weights.";
    if (hits[0].explanation.length < 2)
      return "With only one thing compared, it cannot change this list.";
    return "It counts for the next model. One answer alone seldom changes the list.";
  }

  return (asked, found) => (chosen) => {
    const key = JSON.stringify([likesOf(asked), asked.query, chosen]);
    const element = h("span");
    const keyed = { "data-key": `better ${chosen}` };
    const render = () =>
      show(
        element,
        picks.get(key)?.ids
          ? button("button", "Noted as better", () => {}, { "aria-disabled": "true", ...keyed })
          : button("button", "This one is better", pick, keyed),
      );

    async function pick() {
      const made = picks.get(key) ?? prepared(asked, found, chosen);
      picks.set(key, made);
      try {
        made.ids = (await made.send()).ids;
      } catch (error) {
        if (!isInDoubt(error)) picks.delete(key);
        else error.message += " It may not have been noted. Choose it again: it counts only once.";
        throw error;
      }
      render();
      onTaught();
      toast(
        `Noted: case ${chosen} is better. ${await effectOn(found)}`,
        button("button", "Undo", undo),
      );
    }

    async function undo() {
      await base.forget(picks.get(key).ids);
      picks.delete(key);
      render();
      onTaught();
      toast("Taken back.");
    }

    render();
    return element;
  };
}
