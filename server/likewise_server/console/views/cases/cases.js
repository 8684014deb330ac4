// The cases in a table, a page at a time.

import { may } from "../../caller.js";
import { valueIn } from "../../case_base.js";
import { h } from "../../dom.js";
import { counted, cut, wholeText } from "../../format.js";
import { button, heading, table } from "../../parts/controls.js";
import { filterEditor, filtersIn, whereOf } from "../../parts/filters.js";
import { empty, shown } from "../../parts/states.js";
import { caseLink } from "../../parts/value_view.js";
import { changePlace, draftOf, jsonParameter } from "../../place.js";
import { exportCases } from "./export.js";

const PAGE_SIZE = 50;
const LONGEST_TOOLTIP = 1000;

const lastPageOf = (base) => draftOf(`cases ${base.name}`);

export const lastPageOfCases = (base) => base.link("cases", lastPageOf(base));

export function casesView(base, parameters) {
  const filters = filtersIn(parameters);
  const pages = jsonParameter(parameters, "pages", Array.isArray) ?? []; // tokens, from the second on
  Object.assign(lastPageOf(base), { filters, pages });
  const where = whereOf(base, filters);
  const listed = base.fetched(
    "cases",
    { inputs: [where, pages], follows: ["count"] },
    async () => ({
      pages,
      ...(await base.cases({ where, page_size: PAGE_SIZE, page_token: pages.at(-1) })),
    }),
  );
  if (!listed.isStale && listed.value?.cases.length === 0 && pages.length)
    changePlace({ pages: pages.slice(0, -1) });
  const results = shown(listed, (page) =>
    page.cases.length
      ? [casesTable(base, page.cases), pager(page)]
      : empty("No case passes the filters", "Loosen one, or remove it."),
  );
  return h(
    "div.stack",
    {},
    heading(
      "Cases",
      "Choose an id to see all of that case.",
      waysToAdd(base),
      button("button", "Export…", () => exportCases(base, where)),
      may("UpdateCaseBase") && h("a.button", { href: base.link("schema") }, "Schema"),
    ),
    h(
      "section.card.stack",
      {},
      filterEditor(base, filters, (changed) => changePlace({ filters: changed, pages: [] })),
      results,
    ),
  );
}

function pager({ pages, cases, next_page_token, total_size }) {
  const first = pages.length * PAGE_SIZE + 1;
  const range = [first, first + cases.length - 1].map((place) => place.toLocaleString("en"));
  const turn = (text, isPossible, tokens) =>
    button("button", text, () => changePlace({ pages: tokens }), {
      "aria-disabled": String(!isPossible),
      mayRepeat: true,
    });
  return h(
    "div.row.end",
    {},
    h("span.muted", { role: "status" }, `${range.join("–")} of ${counted(total_size, "case")}`),
    turn("Previous", pages.length, pages.slice(0, -1)),
    turn("Next", next_page_token, [...pages, next_page_token]),
  );
}

export const noCases = (base) =>
  empty(
    "This case base has no cases yet",
    "There is nothing to search until it has some.",
    waysToAdd(base),
  );

const waysToAdd = (base) => [
  may("RetainCase") &&
    base.attributes.length > 0 &&
    h("a.button", { href: base.link("new-case") }, "Add a case"),
  may("AddFile") && h("a.button", { href: base.link("add-file") }, "Add a file"),
];

function casesTable(base, cases) {
  const aligned = (tag, type) => (type === "number" ? `${tag}.number` : tag);
  const titles = base.attributes.map(({ name, type }) =>
    h(aligned("th", type), { scope: "col", title: type }, name),
  );
  const rows = cases.map((values) => {
    const id = values[base.idColumn];
    const cells = base.attributes.map(({ name, type }) => {
      const [text, whole] = [base.text(values, name), wholeText(valueIn(values, name), type)];
      const title = (whole !== text || text.length > 30) && cut(whole, LONGEST_TOOLTIP);
      return h(aligned("td", type), { title }, text);
    });
    return h("tr", { key: id }, h("th", { scope: "row" }, caseLink(base, id, id)), cells);
  });
  return table("table.cases.paged", "Cases", [base.idColumn, ...titles], rows);
}
