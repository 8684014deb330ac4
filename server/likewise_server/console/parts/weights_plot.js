// Weights as bars, the greatest first, each with its 90% interval if it has one.

import { h, setStyle } from "../dom.js";
import { percent } from "../format.js";
import { folding } from "./folding.js";

/** Rows stay the same elements from one `update` to the next, so their bars are seen to move. */
export function weightsPlot(most = 12) {
  const list = h("ol.weights");
  const rows = new Map();
  const folded = folding(list, most, "weights");
  const legend = h("p.muted.small", {}, "A line spans the weights that are still plausible (90%).");

  function update(weights) {
    const widest = Math.max(...weights.map(({ weight, high }) => high ?? weight)) || 1;
    const along = (share) => `${(share / widest) * 100}%`;
    const sorted = weights.toSorted((a, b) => b.weight - a.weight);
    list.replaceChildren(...sorted.map(({ measure }) => rows.get(measure) ?? newRow(measure)));
    folded.update();
    list.getBoundingClientRect(); // a transition needs the old lengths laid out in the new order
    for (const { measure, weight, low, high } of weights) {
      const row = rows.get(measure);
      const span = { "--low": along(low ?? 0), "--span": along((high ?? 0) - (low ?? 0)) };
      setStyle(row, { "--weight": along(weight), ...span });
      row.lastChild.textContent = percent(weight);
      row.querySelector(".interval").hidden = low === null;
      row.title = measure + (low === null ? "" : `: ${percent(low)} to ${percent(high)}`);
    }
    legend.hidden = weights.every(({ low }) => low === null);
  }

  function newRow(measure) {
    const track = h("span.track", {}, h("span.bar"), h("span.interval"));
    const row = h("li", {}, h("span.name", {}, measure), track, h("span.figure"));
    rows.set(measure, row);
    return row;
  }

  return { element: h("div.stack.tight", {}, folded.element, legend), update };
}
