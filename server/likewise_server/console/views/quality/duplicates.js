// Groups of cases that are the same or nearly so, and the way to keep only one of each.

import { may } from "../../caller.js";
import { h } from "../../dom.js";
import { counted } from "../../format.js";
import { deleteCases } from "../../parts/case_writes.js";
import { badge, button, select, table } from "../../parts/controls.js";
import { toast } from "../../parts/dialogs.js";
import { attributeView, caseLink } from "../../parts/value_view.js";
import { changePlace, jsonParameter, remembered } from "../../place.js";
import { audited, withCases } from "./audits.js";

const RADII = [
  [0, "equal in all that is compared"],
  [0.01, "at least 99% similar"],
  [0.05, "at least 95% similar"],
  [0.2, "at least 80% similar"],
];
const GROUPS_AT_A_TIME = 5;
const CASES_SHOWN = 8; // of a group
const DIFFERENCES_SHOWN = 4;

export function duplicatesCard(base, parameters) {
  const radius = jsonParameter(parameters, "radius") ?? 0;
  const onchange = ({ target }) => changePlace({ radius: Number(target.value) || null });
  return h(
    "section.card.stack.tight",
    {},
    h(
      "div.heading",
      {},
      h("h2", {}, "Duplicates"),
      select(RADII, radius, { onchange, "aria-label": "Duplicates are" }),
    ),
    audited(base, "duplicates", { radius }, ({ groups }) => listed(base, groups)),
  );
}

function listed(base, groups) {
  if (!groups.length) return h("p.muted", {}, "None.");
  const list = remembered("duplicates", { count: GROUPS_AT_A_TIME });
  const some = groups.slice(0, list.count);
  const disagreeing = groups.filter(({ disagrees }) => disagrees).length;
  const order =
    disagreeing > 0 && ` Groups that disagree on ${base.solution} come first: ${disagreeing}.`;
  const more = button("button.link", "Show more groups", () => (list.count += GROUPS_AT_A_TIME));
  return [
    h("p.muted", {}, `${counted(groups.length, "group")}.`, order),
    withCases(
      base,
      "duplicate cases",
      some.flatMap(({ ids }) => ids.slice(0, CASES_SHOWN)),
      (cases) =>
        h(
          "ol.stack",
          {},
          some.map((each) => group(base, each, cases)),
        ),
    ),
    groups.length > some.length && h("div", {}, more),
  ];
}

/** Only the cases that are shown can be deleted from here. */
function group(base, { ids, disagrees }, byId) {
  const shown = ids.slice(0, CASES_SHOWN).filter((id) => byId.has(id));
  if (shown.length < 2) return null;
  const differs = (name) => new Set(shown.map((id) => JSON.stringify(byId.get(id)[name]))).size > 1;
  const differing = [...base.types.keys()].filter(
    (name) => name !== base.solution && differs(name),
  );
  const names = [base.solution, ...differing.slice(0, DIFFERENCES_SHOWN)].filter(Boolean);
  const keep = (id) => async () => {
    const others = shown.filter((each) => each !== id).map((each) => byId.get(each));
    if (await deleteCases(base, others, [byId.get(id)]))
      toast(`Kept case ${id}, and deleted ${counted(others.length, "other")}.`);
  };
  const rows = shown.map((id) =>
    h(
      "tr",
      {},
      h(
        "th",
        { scope: "row" },
        caseLink(base, id),
        base.label && ` ${base.text(byId.get(id), base.label)}`,
      ),
      names.map((name) => h("td", {}, attributeView(base, byId.get(id), name, { most: 120 }))),
      h(
        "td.number",
        {},
        may("DeleteCases") &&
          button("button", "Keep only this", keep(id), {
            "aria-label": `Keep only this: case ${id}`,
          }),
      ),
    ),
  );
  const remarks = [
    ids.length > shown.length && `${shown.length} of them are shown.`,
    differing.length > DIFFERENCES_SHOWN &&
      `They differ in ${differing.length - DIFFERENCES_SHOWN} more.`,
    !differing.length && !disagrees && "Every value is the same.",
  ];
  return h(
    "li",
    { key: ids[0] },
    h(
      "div.row",
      {},
      h("b", {}, counted(ids.length, "case")),
      disagrees && badge(`disagree on ${base.solution}`, "warning"),
      h("span.muted.small", {}, remarks.filter(Boolean).join(" ")),
    ),
    table("table.group", `The group of case ${ids[0]}`, ["Case", ...names, h("td")], rows),
  );
}
