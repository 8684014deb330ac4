// Weights as bars, the greatest first, each with its 90% interval if it has one.

import { h } from "../dom.js";
import { percent } from "../format.js";
import { foldingList } from "./folding.js";

export function weightsPlot(weights, most = 12) {
  const widest = Math.max(...weights.map(({ weight, high }) => high ?? weight)) || 1;
  const along = (share) => `${(share / widest) * 100}%`;
  const row = ({ measure, weight, low, high }) =>
    h(
      "li",
      {
        key: measure,
        title: measure + (low === null ? "" : `: ${percent(low)} to ${percent(high)}`),
        style: { "--weight": along(weight), "--low": along(low), "--span": along(high - low) },
      },
      h("span.name", {}, measure),
      h("span.track", {}, h("span.bar"), low !== null && h("span.interval")),
      h("span.figure", {}, percent(weight)),
    );
  const rows = weights.toSorted((a, b) => b.weight - a.weight).map(row);
  return h(
    "div.stack.tight",
    {},
    foldingList("ol.weights", rows, most, "weights"),
    weights.some(({ low }) => low !== null) &&
      h("p.muted.small", {}, "A line spans the weights that are still plausible (90%)."),
  );
}
