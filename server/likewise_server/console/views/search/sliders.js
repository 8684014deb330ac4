// Sliders that put the user's own weights in place of the model, for this search alone.

import { may } from "../../caller.js";
import { h, show } from "../../dom.js";
import { percent } from "../../format.js";
import { button, sideCard } from "../../parts/controls.js";
import { folding } from "../../parts/folding.js";

// A slider's weight grows with the square of its position, up to this many times the model's
// greatest weight or to 1, so that one of 80 attributes can be made to decide.
const HEADROOM = 3;

/** `onChange` gets weights by measure, or null for the model's own. */
export function weightSliders(model, given, onChange, onMakeLive) {
  let own = given && new Map(Object.entries(given));
  let inUse = null; // the measures that the query uses; null stands for all
  let rows = [];
  const list = h("div.sliders");
  const folded = folding(list, 8, "weights");
  const actions = h(
    "div.row",
    {},
    button("button", "Reset", reset),
    may("SetWeights") && button("button", "Make live…", onMakeLive),
  );
  const weights = () => own ?? new Map(model.weights.map((each) => [each.measure, each.weight]));

  function render() {
    const current = weights();
    const end = Math.max(
      ...model.weights.map(({ weight }) => weight * HEADROOM),
      ...current.values(),
      1,
    );
    rows = model.weights
      .filter(({ measure }) => inUse?.includes(measure) ?? true)
      .toSorted((a, b) => b.weight - a.weight)
      .map(({ measure }) => row(measure, (current.get(measure) ?? 0) / end, end));
    show(
      list,
      rows.map(({ element }) => element),
    );
    folded.update();
    showShares();
  }

  function row(measure, part, end) {
    const oninput = ({ target }) => {
      own = weights().set(measure, (target.value / 100) ** 2 * end);
      showShares();
      onChange(
        Object.fromEntries([...own].map(([name, weight]) => [name, +weight.toPrecision(4)])),
      );
    };
    const value = Math.round(Math.sqrt(part) * 100);
    const input = h("input", {
      type: "range",
      min: 0,
      max: 100,
      value,
      oninput,
      "data-key": measure,
    });
    input.ariaLabel = `Weight of ${measure}`;
    const figure = h("span.figure");
    const name = h("span.name", { title: measure }, measure);
    return { measure, input, figure, element: h("label", {}, name, input, figure) };
  }

  function showShares() {
    const current = weights();
    const total = rows.reduce((sum, { measure }) => sum + (current.get(measure) ?? 0), 0) || 1;
    for (const { measure, input, figure } of rows) {
      figure.textContent = input.ariaValueText = percent((current.get(measure) ?? 0) / total);
    }
    actions.hidden = !own;
  }

  function reset() {
    own = null;
    render();
    return onChange(null);
  }

  render();
  return {
    element: sideCard("Weights", Boolean(own), h("div.stack.tight", {}, folded.element, actions)),
    reset,
    version: () => model.version,
    follow(newer) {
      model = newer;
      if (!own) render();
    },
    limitTo(measures) {
      if (JSON.stringify(measures) === JSON.stringify(inUse)) return;
      inUse = measures;
      render();
    },
  };
}
