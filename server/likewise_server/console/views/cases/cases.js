// The cases in a table, a page at a time.

import { may } from "../../caller.js";
import { valueIn } from "../../case_base.js";
import { h, show } from "../../dom.js";
import { counted, cut, wholeText } from "../../format.js";
import { button, heading, table } from "../../parts/controls.js";
import { filterEditor, filtersIn, whereOf } from "../../parts/filters.js";
import { empty, failed } from "../../parts/states.js";
import { caseLink } from "../../parts/value_view.js";
import { jsonParameter } from "../../place.js";
import { inTurn } from "../../timing.js";
import { exportCases } from "./export.js";

const PAGE_SIZE = 50;
const LONGEST_TOOLTIP = 1000;

const lastPages = new Map();

export const lastPageOfCases = (base) => base.link("cases", lastPages.get(base.name));

export async function casesView(base, parameters, signal) {
  const filters = filtersIn(parameters);
  const results = h("div.stack");
  let pages = jsonParameter(parameters, "pages", Array.isArray) ?? []; // tokens, from the second on

  const load = inTurn(async () => {
    lastPages.set(base.name, { filters, pages });
    if (!signal.aborted) history.replaceState(null, "", lastPageOfCases(base));
    try {
      const where = whereOf(base, filters);
      const page = await base.cases({ where, page_size: PAGE_SIZE, page_token: pages.at(-1) });
      if (!page.cases.length && pages.length) return void turnTo(pages.slice(0, -1));
      const none = empty("No case passes the filters", "Loosen one, or remove it.");
      show(results, page.cases.length ? [casesTable(base, page.cases), pager(page)] : none);
    } catch (error) {
      show(results, failed(error, load));
    }
  });

  function turnTo(tokens) {
    pages = tokens;
    return load();
  }

  function pager({ cases, next_page_token, total_size }) {
    const first = pages.length * PAGE_SIZE + 1;
    const range = [first, first + cases.length - 1].map((place) => place.toLocaleString("en"));
    const turn = (text, isPossible, tokens) =>
      button("button", text, () => turnTo(tokens), {
        disabled: !isPossible,
        mayRepeat: true,
        "data-key": text,
      });
    return h(
      "div.row.end",
      {},
      h("span.muted", { role: "status" }, `${range.join("–")} of ${counted(total_size, "case")}`),
      turn("Previous", pages.length, pages.slice(0, -1)),
      turn("Next", next_page_token, [...pages, next_page_token]),
    );
  }

  await load();
  return h(
    "div.stack",
    {},
    heading(
      "Cases",
      "Choose an id to see all of that case.",
      waysToAdd(base),
      button("button", "Export…", () => exportCases(base, whereOf(base, filters))),
      may("UpdateCaseBase") && h("a.button", { href: base.link("schema") }, "Schema"),
    ),
    h(
      "section.card.stack",
      {},
      filterEditor(base, filters, () => turnTo([])),
      results,
    ),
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
    return h("tr", {}, h("th", { scope: "row" }, caseLink(base, id, id)), cells);
  });
  return table("table.cases.paged", "Cases", [base.idColumn, ...titles], rows);
}
