// The cases whose solution their neighbours contradict, each with the ways to mend it.

import { may } from "../../caller.js";
import { h } from "../../dom.js";
import { deleteCases, updateCase } from "../../parts/case_writes.js";
import { badge, button, card } from "../../parts/controls.js";
import { foldingList } from "../../parts/folding.js";
import { caseLink, valueView } from "../../parts/value_view.js";
import { remembered } from "../../place.js";
import { audited, withCases } from "./audits.js";

const LIMIT = 50;
const SHOWN = 5;
const NEIGHBOURS_SHOWN = 4;

/** Without a solution, only outcomes can speak against a case. */
export const suspectsCard = (base) =>
  (base.solution || base.model.feedback_count > 0) &&
  card(
    "Suspects",
    h(
      "div.stack.tight",
      {},
      audited(base, "suspects", { limit: LIMIT }, (reply) => listed(base, reply.suspects)),
    ),
  );

function listed(base, suspects) {
  // A mended case is no suspect any more, but it stays in its place for the sake of Undo.
  const mended = remembered("mended", new Map());
  const found = suspects.filter(({ id }) => !mended.has(id));
  for (const { one, place } of [...mended.values()].sort((a, b) => a.place - b.place))
    found.splice(place, 0, one);
  if (!found.length) return h("p.muted", {}, "None.");
  const reason = base.solution
    ? `Their neighbours have another ${base.solution}, or they seldom help.`
    : "They seldom help.";
  const noun = suspects.length === LIMIT ? "that are most doubtful" : "suspects";
  return withCases(
    base,
    "suspect cases",
    found.map(({ id }) => id),
    (cases) => {
      const rows = found.map(
        (one, place) => cases.has(one.id) && suspect(base, one, cases.get(one.id), mended, place),
      );
      return [
        h(
          "p.muted",
          {},
          `${reason} An unusual case is listed as well as a wrong one, so look first.`,
        ),
        foldingList("ol.findings", rows.filter(Boolean), SHOWN, noun),
      ];
    },
  );
}

function suspect(base, one, values, mended, place) {
  const { id, suggested, neighbours, tried, helped } = one;
  const shown = (value) => valueView(value, base.types.get(base.solution), { most: 120 });
  const isChanged = "before" in (mended.get(id) ?? {});
  const mend = async () => {
    const saved = await updateCase(base, values, { [base.solution]: suggested });
    if (saved) mended.set(id, { one, place, before: saved.replaced[base.solution] });
  };
  const undo = async () => {
    const seen = { ...values, [base.solution]: suggested };
    if (await updateCase(base, seen, { [base.solution]: mended.get(id).before }))
      mended.set(id, { one, place });
  };
  const action = (selector, text, work) =>
    button(selector, text, work, { "aria-label": `${text}: case ${id}` });
  const actions = h(
    "div.row.end",
    {},
    isChanged && badge("changed", "good"),
    neighbours.length > 0 &&
      may("UpdateCases") &&
      (isChanged ? action("button", "Undo", undo) : action("button", "Use the suggested", mend)),
    !isChanged &&
      may("DeleteCases") &&
      action("button.quiet", "Delete", () => deleteCases(base, [values])),
  );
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
    { key: id },
    h(
      "div",
      {},
      h(
        "p",
        {},
        caseLink(base, id, base.title(values)),
        base.solution && [" has ", h("b", {}, shown(values[base.solution]))],
        tried > 0 && `. It helped in ${helped} of ${tried} tries`,
        neighbours.length > 0 && [". Suggested: ", h("b", {}, shown(suggested))],
      ),
      neighbours.length > 0 && h("p.muted.small.evidence", {}, "Nearest: ", evidence),
    ),
    actions,
  );
}
