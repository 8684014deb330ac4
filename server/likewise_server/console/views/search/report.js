// The comparables behind an answer: their list, their map and their adjustments. The screen shows
// the first few, and paper gets all of them, as `likewise predict --report` does.

import { breakable, h, svg } from "../../dom.js";
import { button, table } from "../../parts/controls.js";
import { foldOf, isWide, toggle } from "../../parts/folding.js";
import { caseLink } from "../../parts/value_view.js";
import { changePlace } from "../../place.js";

const ROWS_SHOWN = 6;

export function reportBody(base, report, excluded) {
  const { subject, shares, map, grids } = report;
  const whole = foldOf("comparables", isWide() && base.types.get(base.solution) === "number");
  const [rows, adjustments] = [foldOf("comparable rows"), foldOf("adjustments")];
  const isLong = report.ids.length > ROWS_SHOWN + 1;
  const onPaper = (isShown) => (isShown ? "" : ".printed");
  return h(
    "div.comparables",
    {},
    h("div.fold", {}, toggle("button.link", whole, "The comparables")),
    h(
      `div.report${onPaper(whole.isOpen)}`,
      {},
      h(
        "div.beside",
        {},
        h(
          `div${onPaper(map)}`,
          {},
          facts("The subject", subject),
          shares.length > 0 && h("div.printed", {}, facts("The vote", shares)),
        ),
        map && mapOf(map),
      ),
      h("h2.printed", {}, "The comparables"),
      list(base, report, excluded, isLong && !rows.isOpen),
      h(
        "div.row.toggles",
        {},
        isLong &&
          toggle(
            "button.link",
            rows,
            `Show all ${report.ids.length} comparables`,
            "Show fewer comparables",
          ),
        grids.length > 1 &&
          toggle("button.link", adjustments, "Show all adjustments", "Show fewer adjustments"),
      ),
      h("p.muted.small", {}, report.listed_legend),
      grids.length > 0 && [
        h("h2", {}, "The adjustments"),
        h("p.muted.small", {}, report.grids_legend),
        grids.map((each, place) =>
          h(`div${onPaper(!place || adjustments.isOpen)}`, {}, grid(each)),
        ),
      ],
    ),
  );
}

const facts = (title, entries) => [
  h("h2", {}, title),
  h(
    "dl.subject",
    {},
    entries.map(([name, value]) => h("div", {}, h("dt", {}, name), h("dd", {}, value))),
  ),
];

function mapOf({ points, bar_km, bar_length, caption }) {
  const point = ([x, y, r, label]) =>
    svg(
      "g",
      { transform: `translate(${x} ${y})` },
      label
        ? [svg("circle", { r }), svg("text", { y: 2.5 }, label)]
        : svg("path.subject", { d: "M-6 0H6M0-6V6" }),
    );
  const drawn = svg(
    "svg",
    { viewBox: "-150 -150 300 312", role: "img", "aria-label": "Where the comparables lie" },
    points.map(point),
    svg("path", { d: `M-140 152v4h${bar_length}v-4` }),
    svg("text", { x: bar_length / 2 - 140, y: 152 }, `${bar_km} km`),
  );
  return h("figure.map", {}, drawn, h("figcaption.muted.small", {}, caption));
}

/** After the comparables' rows comes that of the sums, if the answer is a number. */
function list(base, { ids, listed: [titles, ...rows] }, excluded, isFolded) {
  const row = ([label, ...cells], place) => {
    const id = ids[place];
    const leaveOut = () => changePlace({ exclude: [...new Set([...excluded, id])] });
    return h(
      id === undefined ? "tr.total" : isFolded && place >= ROWS_SHOWN ? "tr.printed" : "tr",
      { key: label },
      h("td", {}, id !== undefined && place + 1),
      h("th", { scope: "row" }, id === undefined ? label : caseLink(base, id, label)),
      cells.map((cell) => h("td", {}, h("span", {}, cell))),
      h(
        "td.unprinted",
        {},
        id !== undefined &&
          button("button.link", "Leave out", leaveOut, { "aria-label": `Leave out case ${id}` }),
      ),
    );
  };
  const rest = h(
    "td.muted.rest",
    { colspan: titles.length + 2 },
    `and ${ids.length - ROWS_SHOWN} more`,
  );
  const body = rows.map(row).toSpliced(ROWS_SHOWN, 0, isFolded && h("tr.unprinted", {}, rest));
  return table("table.listed", "The comparables", ["no.", ...titles, h("td.unprinted")], body);
}

function grid({ titles, rows }) {
  const row = ([title, asked, cells]) =>
    h(
      "tr",
      {},
      h("th", { scope: "row" }, breakable(title)),
      h("td", {}, asked),
      cells.map(([value, amount]) => [
        h("td.own", {}, breakable(value)),
        h("td.amount", {}, amount),
      ]),
    );
  const head = [
    h("td"),
    "subject",
    ...titles.map((title) => h("th.own", { scope: "colgroup", colspan: 2 }, title)),
  ];
  return table("table.grid", `The adjustments from ${titles[0]} on`, head, rows.map(row));
}
