// The cases in a table, a page at a time.

import { h, show } from "../dom.js";
import { counted } from "../format.js";
import { button, heading, table } from "../parts/controls.js";
import { filterEditor, filtersIn, whereOf } from "../parts/filters.js";
import { empty, failed } from "../parts/states.js";
import { inTurn } from "../timing.js";

const PAGE_SIZE = 50;

export async function casesView(base, parameters) {
  const filters = filtersIn(parameters);
  const results = h("div.stack");
  let tokens = [""]; // of the pages up to this one

  const load = inTurn(async () => {
    try {
      const where = whereOf(filters);
      const page = await base.cases({ where, page_size: PAGE_SIZE, page_token: tokens.at(-1) });
      const none = empty("No case passes the filters", "Loosen one, or remove it.");
      show(results, page.cases.length ? [casesTable(base, page.cases), pager(page)] : none);
    } catch (error) {
      show(results, failed(error, load));
    }
  });

  function pager({ cases, next_page_token, total_size }) {
    const first = (tokens.length - 1) * PAGE_SIZE + 1;
    const range = [first, first + cases.length - 1].map((place) => place.toLocaleString("en"));
    const turn = (text, isPossible, turned) => {
      const action = () => {
        tokens = turned;
        return load();
      };
      return button("button", text, action, { disabled: !isPossible, "data-key": text });
    };
    return h(
      "div.row.end",
      {},
      h("span.muted", { role: "status" }, `${range.join("–")} of ${counted(total_size, "case")}`),
      turn("Previous", tokens.length > 1, tokens.slice(0, -1)),
      turn("Next", next_page_token, [...tokens, next_page_token]),
    );
  }

  const onFilters = () => {
    tokens = [""];
    history.replaceState(null, "", base.link("cases", { filters }));
    load();
  };
  await load();
  return h(
    "div.stack",
    {},
    heading("Cases", "Choose an id to find the cases most like that one."),
    h("section.card.stack", {}, filterEditor(base, filters, onFilters), results),
  );
}

function casesTable(base, cases) {
  const aligned = (tag, type) => (type === "number" ? `${tag}.number` : tag);
  const titles = base.attributes.map(({ name, type }) =>
    h(aligned("th", type), { scope: "col", title: type }, name),
  );
  const rows = cases.map((values) => {
    const id = values[base.idColumn];
    const cells = base.attributes.map(({ name, type }) => {
      const text = base.text(values, name);
      return h(aligned("td", type), { title: text.length > 30 && text }, text);
    });
    const more = h("a", { href: base.link("search", { like: id }), title: "More like this" }, id);
    return h("tr", {}, h("th", { scope: "row" }, more), cells);
  });
  return table("table.cases.paged", "Cases", [base.idColumn, ...titles], rows);
}
