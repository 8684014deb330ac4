// The cases whose solution their neighbours contradict, each with the ways to mend it.

import { may } from "../../caller.js";
import { h, show } from "../../dom.js";
import { deleteCases, updateCase } from "../../parts/case_writes.js";
import { badge, button } from "../../parts/controls.js";
import { folding } from "../../parts/folding.js";
import { caseLink, valueView } from "../../parts/value_view.js";

const LIMIT = 50;
const SHOWN = 5;
const NEIGHBOURS_SHOWN = 4;

export async function suspects(base, signal) {
  const found = (await base.post("suspects", { limit: LIMIT }, { signal })).suspects;
  if (!found.length)
    return h("p.muted", {}, `None. No case's neighbours contradict its ${base.solution}.`);
  const cases = await base.casesById(found.map(({ id }) => id));
  const rows = found
    .filter(({ id }) => cases.has(id))
    .map((one) => suspect(base, one, cases.get(one.id)));
  const advice = `Their neighbours have another ${base.solution}, or they seldom help. An unusual case is listed as well as a wrong one, so look first.`;
  const noun = found.length === LIMIT ? "that are most doubtful" : "suspects";
  return [h("p.muted", {}, advice), folding(h("ol.findings", {}, rows), SHOWN, noun).element];
}

function suspect(base, { id, suggested, neighbours, tried, helped }, values) {
  const shown = (value) => valueView(value, base.types.get(base.solution), { most: 120 });
  const actions = h("div.row.end");
  const keyed = (text) => ({ "aria-label": `${text}: case ${id}`, "data-key": "action" });
  const solution = h("b", {}, shown(values[base.solution]));
  const set = (value, then) => async () => {
    const saved = await updateCase(base, values, { [base.solution]: value });
    if (!saved) return;
    values = { ...values, [base.solution]: value };
    show(solution, shown(value));
    then(saved.replaced[base.solution]);
  };
  const remove = async () => (await deleteCases(base, [values])) && show(actions, badge("deleted"));
  const offer = () =>
    show(
      actions,
      neighbours.length > 0 &&
        may("UpdateCases") &&
        button("button", "Use the suggested", set(suggested, mended), keyed("Use the suggested")),
      may("DeleteCases") && button("button.quiet", "Delete", remove, keyed("Delete")),
    );
  const mended = (before) =>
    show(
      actions,
      badge("changed", "good"),
      button("button", "Undo", set(before, offer), keyed("Undo")),
    );
  offer();
  const evidence = neighbours
    .slice(0, NEIGHBOURS_SHOWN)
    .map((near, place) => [
      place > 0 && ", ",
      caseLink(base, near.id, near.id),
      " has ",
      base.text({ [base.solution]: near.solution }, base.solution),
    ]);
  return h(
    "li",
    {},
    h(
      "div",
      {},
      h(
        "p",
        {},
        caseLink(base, id, base.title(values)),
        " has ",
        solution,
        tried > 0 && `. It helped in ${helped} of ${tried} tries`,
        neighbours.length > 0 && [". Suggested: ", h("b", {}, shown(suggested))],
      ),
      neighbours.length > 0 && h("p.muted.small.evidence", {}, "Nearest: ", evidence),
    ),
    actions,
  );
}
