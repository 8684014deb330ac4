// The grid of comparables: each case behind an answer, its adjustments and its weight.

import { valueIn } from "../../case_base.js";
import { breakable, h, setStyle, show } from "../../dom.js";
import { counted, cut, number, percent, roundingFor } from "../../format.js";
import { button, table } from "../../parts/controls.js";
import { caseLink } from "../../parts/value_view.js";

const SIDE_BY_SIDE = matchMedia("(width >= 640px)").matches ? 4 : 2;
const ATTRIBUTES_SHOWN = 6;
const LONGEST_CELL = 80;

const sum = (numbers) => numbers.reduce((total, each) => total + each, 0);

/** What the user has unfolded stays so from one answer to the next. All of it is printed. */
export function comparablesGrid(base, signal) {
  const isNumeric = base.types.get(base.solution) === "number";
  const body = h("div.stack.tight");
  const isOpen = isNumeric && matchMedia("(width >= 900px)").matches;
  const element = h(
    "details.comparables",
    { open: isOpen },
    h("summary", {}, "The comparables"),
    body,
  );
  const showsAll = { cases: false, attributes: false };
  let redraw = () => {};
  const unfold = () => {
    element.open = showsAll.attributes = true;
    redraw();
  };
  addEventListener("beforeprint", unfold, { signal });

  function of(predicted, hits, values) {
    redraw = () => of(predicted, hits, values);
    // A query without a time is valued as of the latest case, and the grid must say so.
    if (predicted.time != null) values = { [base.schema.time]: predicted.time, ...values };
    const names = attributesOf(base, hits, values);
    const has = (member) => hits.some((hit) => Object.keys(hit[member] ?? {}).length);
    const count =
      showsAll.attributes || names.length <= ATTRIBUTES_SHOWN + 1 ? names.length : ATTRIBUTES_SHOWN;
    const rounded = isNumeric && roundingFor(predicted.value);
    const grids = Array.from({ length: Math.ceil(hits.length / SIDE_BY_SIDE) }, (_, place) => {
      const some = hits.slice(place * SIDE_BY_SIDE, (place + 1) * SIDE_BY_SIDE);
      const drawn = grid(
        base,
        some,
        values,
        names.slice(0, count),
        names.slice(count),
        has("adjustments") && rounded,
      );
      drawn.classList.toggle("folded", place > 0 && !showsAll.cases);
      return drawn;
    });
    const toggle = (what, total) => {
      const flip = () => {
        showsAll[what] = !showsAll[what];
        redraw();
      };
      const text = showsAll[what] ? `Show fewer ${what}` : `Show all ${total} ${what}`;
      return button("button.link", text, flip, { "data-key": what });
    };
    const rule = isNumeric
      ? `Each ${base.solution}${has("adjustments") ? ", with its adjustments," : ""} is multiplied by its weight. The sum is ${rounded(predicted.value)}.`
      : `A solution's share is the sum of its cases' weights.${has("factors") ? " × is what a difference did to a weight." : ""}`;
    show(
      body,
      grids,
      h(
        "div.row.toggles",
        {},
        grids.length > 1 && toggle("cases", hits.length),
        names.length > ATTRIBUTES_SHOWN + 1 && toggle("attributes", names.length),
      ),
      h("p.muted.small", {}, rule),
    );
    return element;
  }

  return { of };
}

const amountOf = (hit, name) => valueIn(hit.adjustments ?? {}, name) ?? 0;
const factorOf = (hit, name) => valueIn(hit.factors ?? {}, name) ?? 1;

/** Those that were asked for or adjusted. Of many, those that moved the answer most come first. */
function attributesOf(base, hits, values) {
  const effect = (name) =>
    sum(
      hits.map((hit) => hit.weight * Math.abs(amountOf(hit, name) + Math.log(factorOf(hit, name)))),
    );
  // A place has one adjustment, which is named after its measure and not after an attribute.
  const adjusted = hits.flatMap((hit) => Object.keys({ ...hit.adjustments, ...hit.factors }));
  const names = [...new Set([...base.types.keys(), ...adjusted])].filter(
    (name) => Object.hasOwn(values, name) || effect(name) > 0,
  );
  return names.length > ATTRIBUTES_SHOWN + 1
    ? names.toSorted((a, b) => effect(b) - effect(a))
    : names;
}

function grid(base, hits, values, names, others, rounded) {
  const text = (of, name) => cut(base.text(of, name), LONGEST_CELL);
  const own = (hit, name) => (base.types.has(name) ? text(hit.case, name) : "");
  const effect = (hit, some) => {
    const amount = sum(some.map((name) => amountOf(hit, name)));
    const factor = some.reduce((product, name) => product * factorOf(hit, name), 1);
    if (amount) return h("small", {}, `${amount > 0 ? "+" : "−"}${rounded(Math.abs(amount))}`);
    return factor !== 1 && h("small", {}, `×${number(+factor.toPrecision(2))}`);
  };
  const row = (selector, title, yours, cell) =>
    h(
      selector,
      {},
      h("th", { scope: "row" }, breakable(title)),
      h("td", {}, yours),
      hits.map((hit) => h("td", {}, h("span.cell", {}, cell(hit)))),
    );
  const rows = [
    row("tr.total", base.solution, "", (hit) => text(hit.case, base.solution)),
    names.map((name) =>
      row("tr", name, base.types.has(name) ? text(values, name) : "", (hit) => [
        h("span", {}, breakable(own(hit, name))),
        effect(hit, [name]),
      ]),
    ),
    others.length > 0 &&
      row("tr", counted(others.length, "other"), "", (hit) => [h("span"), effect(hit, others)]),
    rounded && row("tr.total", "adjusted", "", (hit) => rounded(hit.adjusted)),
    row("tr", "similar", "", (hit) => percent(hit.similarity)),
    row("tr.total", "weight", "", (hit) =>
      hit.weight < 0.0005 ? "<0.001" : hit.weight.toFixed(3),
    ),
  ];
  const titles = [
    h("td"),
    "Yours",
    ...hits.map((hit) => h("th", { scope: "col" }, caseLink(base, hit.id))),
  ];
  const drawn = table("table.grid", `Comparables from case ${hits[0].id} on`, titles, rows);
  setStyle(drawn, { "--filled": (hits.length + 2) / (SIDE_BY_SIDE + 2) });
  return drawn;
}
