// Whether the model is as good for some cases as for others: the ratio study, and each segment.

import { h } from "../../dom.js";
import { errorText, percent, valueText } from "../../format.js";
import { card, meter, pairs, select, table } from "../../parts/controls.js";
import { foldOf, toggle } from "../../parts/folding.js";
import { shown } from "../../parts/states.js";
import { changePlace } from "../../place.js";

const SINGLE = ["category", "ordinal", "boolean", "number", "datetime"];
const SEGMENTS_SHOWN = 12;

export function ratiosCard({ ratios: { median, cod, prd, prb, within_10 }, relative_error }) {
  const rows = [
    ["Mean relative error", `${(relative_error * 100).toFixed(1)}%`, ""],
    ["Within 10%", percent(within_10), "of the truth"],
    ["Median ratio", median.toFixed(3), "of predicted to true; 1 is unbiased"],
    ["COD", cod.toFixed(1), "their spread around that, in percent"],
    ["PRD", prd.toFixed(3), "above 1, dear cases are valued too low"],
    [
      "PRB",
      prb.toFixed(3).replace("-0.000", "0.000"),
      "how the ratio changes as the value doubles",
    ],
  ].map(([title, figure, meaning]) =>
    h(
      "tr",
      {},
      h("th", { scope: "row" }, title),
      h("td.number", {}, h("b", {}, figure)),
      h("td.muted", {}, meaning),
    ),
  );
  return card("Ratio study", h("table.ratios", {}, h("tbody", {}, rows)));
}

export function segmentsCard(base, parameters) {
  const names = base.attributes.filter(({ type }) => SINGLE.includes(type)).map(({ name }) => name);
  const by = [parameters.get("by"), base.schema.time, base.solution].find((name) =>
    names.includes(name),
  );
  if (!by) return null;
  const found = base.fetched("segments", { inputs: by, follows: ["model"] }, async (signal) => ({
    by,
    ...(await base.post("evaluate", { by }, { signal })),
  }));
  const onchange = ({ target }) => changePlace({ by: target.value });
  return h(
    "section.card.stack.tight",
    {},
    h(
      "div.heading",
      {},
      h("h2", {}, "Error by segment"),
      select(pairs(names), by, { onchange, "aria-label": "Segments by" }),
    ),
    shown(found, (report) => segments(base, report)),
  );
}

function segments(base, { by, metric, ratios, segments: all }) {
  const [fold, isLong] = [foldOf("segments"), all.length > SEGMENTS_SHOWN + 2];
  const greatest = Math.max(...all.map(({ report }) => report.error)) || 1;
  const figure = (value, spell) => h("td.number", {}, value == null ? "–" : spell(value));
  const inUnits = (error) => errorText(error, metric);
  const row = ({ value, report }) =>
    h(
      "tr",
      {},
      h("th", { scope: "row" }, value === null ? "no value" : valueText(value, base.types.get(by))),
      figure(report.count, (count) => count.toLocaleString("en")),
      figure(report.error, inUnits),
      h("td.bar", {}, meter(report.error / greatest)),
      figure(report.baseline_error, inUnits),
      figure(report.coverage, percent),
      ratios && figure(report.ratios?.median, (median) => median.toFixed(3)),
    );
  const title = (text) => h("th.number", { scope: "col" }, text);
  const titles = [
    by,
    title("Cases"),
    title("Error"),
    h("td.bar"),
    title("Baseline"),
    title("Held by 90%"),
    ratios && title("Median ratio"),
  ];
  const some = isLong && !fold.isOpen ? all.slice(0, SEGMENTS_SHOWN) : all;
  return [
    table("table.segments", "Error by segment", titles, some.map(row)),
    isLong &&
      h("div", {}, toggle("button.link", fold, `Show all ${all.length} segments`, "Show fewer")),
  ];
}
