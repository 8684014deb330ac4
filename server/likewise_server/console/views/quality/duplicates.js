// Groups of cases that are the same or nearly so, and the way to keep only one of each.

import { may } from "../../caller.js";
import { h, show } from "../../dom.js";
import { counted } from "../../format.js";
import { deleteCases } from "../../parts/case_writes.js";
import { badge, button, problem, select, table } from "../../parts/controls.js";
import { fill } from "../../parts/states.js";
import { attributeView, caseLink } from "../../parts/value_view.js";

const RADII = [
  [0, "equal in all that is compared"],
  [0.01, "at least 99% similar"],
  [0.05, "at least 95% similar"],
  [0.2, "at least 80% similar"],
];
const GROUPS_AT_A_TIME = 5;
const CASES_SHOWN = 8; // of a group
const DIFFERENCES_SHOWN = 4;
const SEARCHING = "Looking for duplicates…";

export function duplicatesCard(base, signal, audit) {
  const body = h("div");
  let latest = null;
  const find = async () => {
    latest?.abort();
    const options = { signal: AbortSignal.any([signal, (latest = new AbortController()).signal]) };
    return listed(
      base,
      (await base.post("duplicates", { radius: Number(radius.value) }, options)).groups,
    );
  };
  // Each search has an element of its own, so that a slow one cannot overwrite a later one.
  const onchange = () => {
    show(body, h("div.stack.tight"));
    fill(body.firstChild, SEARCHING, find);
  };
  const radius = select(RADII, 0, { onchange, "aria-label": "Duplicates are" });
  show(body, audit(h("div.stack.tight"), SEARCHING, find));
  return h(
    "section.card.stack.tight",
    {},
    h("div.heading", {}, h("h2", {}, "Duplicates"), radius),
    body,
  );
}

async function listed(base, groups) {
  if (!groups.length) return h("p.muted", {}, "None.");
  const list = h("ol.stack");
  const showMore = async () => {
    const some = groups.slice(list.children.length, list.children.length + GROUPS_AT_A_TIME);
    const cases = await base.casesById(some.flatMap(({ ids }) => ids.slice(0, CASES_SHOWN)));
    list.append(...some.map((each) => group(base, each, cases)));
    more.hidden = list.children.length === groups.length;
  };
  const more = button("button.link", "Show more groups", showMore);
  await showMore();
  const disagreeing = groups.filter(({ disagrees }) => disagrees).length;
  const order =
    disagreeing > 0 && ` Groups that disagree on ${base.solution} come first: ${disagreeing}.`;
  return [h("p.muted", {}, `${counted(groups.length, "group")}.`, order), list, h("div", {}, more)];
}

/** Only the cases that are shown can be deleted from here. */
function group(base, { ids, disagrees }, byId) {
  const shown = ids.slice(0, CASES_SHOWN).filter((id) => byId.has(id));
  const differs = (name) => new Set(shown.map((id) => JSON.stringify(byId.get(id)[name]))).size > 1;
  const differing = [...base.types.keys()].filter(
    (name) => name !== base.solution && differs(name),
  );
  const names = [base.solution, ...differing.slice(0, DIFFERENCES_SHOWN)].filter(Boolean);
  const keep = (id) => async () => {
    const others = shown.filter((each) => each !== id).map((each) => byId.get(each));
    try {
      if (!(await deleteCases(base, others, [byId.get(id)]))) return;
      const deleted = `, and deleted ${counted(others.length, "other")}.`;
      show(element, h("p", {}, "Kept ", caseLink(base, id), deleted));
    } catch (error) {
      if (error.status !== "NOT_FOUND") throw error;
      const now = await base.casesById(shown);
      const left = ids.filter((each) => now.has(each) || !shown.includes(each));
      const redrawn = group(base, { ids: left, disagrees: disagrees && now.size > 1 }, now);
      redrawn.prepend(problem(error.message));
      element.replaceWith(redrawn);
    }
  };
  const rows = shown.map((id) =>
    h(
      "tr",
      {},
      h("th", { scope: "row" }, caseLink(base, id, base.title(byId.get(id)))),
      names.map((name) => h("td", {}, attributeView(base, byId.get(id), name, { most: 120 }))),
      h(
        "td.number",
        {},
        may("DeleteCases") &&
          shown.length > 1 &&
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
    shown.length > 1 && !differing.length && !disagrees && "Every value is the same.",
  ];
  const element = h(
    "li",
    {},
    h(
      "div.row",
      {},
      h("b", {}, counted(ids.length, "case")),
      disagrees && badge(`disagree on ${base.solution}`, "warning"),
      h("span.muted.small", {}, remarks.filter(Boolean).join(" ")),
    ),
    table("table.group", `The group of case ${ids[0]}`, ["Case", ...names, h("td")], rows),
  );
  return element;
}
