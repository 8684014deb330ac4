// Sliders that change the model's weights, for this search alone.

import { may } from "../../caller.js";
import { valueIn } from "../../case_base.js";
import { h } from "../../dom.js";
import { percent } from "../../format.js";
import { button } from "../../parts/controls.js";
import { ask, toast } from "../../parts/dialogs.js";
import { foldingCard, foldingList, isWide } from "../../parts/folding.js";
import { changePlace } from "../../place.js";

// A slider's weight grows with the square of its position, up to this many times the model's
// greatest weight or to 1, so that one of 80 attributes can be made to decide.
const HEADROOM = 3;

/** `own` are the user's weights by measure, if any. Only the measures `inUse` get a slider. */
export function weightSliders(base, own, inUse) {
  const { weights } = base.model;
  const current = new Map(
    weights.map(({ measure, weight }) => [measure, own ? (valueIn(own, measure) ?? 0) : weight]),
  );
  const end = Math.max(...weights.map(({ weight }) => weight * HEADROOM), ...current.values(), 1);
  const measures = weights
    .filter(({ measure }) => inUse?.includes(measure) ?? true)
    .toSorted((a, b) => b.weight - a.weight)
    .map(({ measure }) => measure);
  const total = measures.reduce((sum, measure) => sum + current.get(measure), 0) || 1;

  function row(measure) {
    const oninput = ({ target }) => {
      const changed = new Map(current).set(measure, (target.value / 100) ** 2 * end);
      changePlace({
        weights: Object.fromEntries(
          [...changed].map(([name, weight]) => [name, +weight.toPrecision(4)]),
        ),
      });
    };
    const share = percent(current.get(measure) / total);
    const slider = {
      type: "range",
      min: 0,
      max: 100,
      value: Math.round(Math.sqrt(current.get(measure) / end) * 100),
      oninput,
      "aria-label": `Weight of ${measure}`,
      "aria-valuetext": share,
    };
    return h(
      "label",
      { key: measure },
      h("span.name", { title: measure }, measure),
      h("input", slider),
      h("span.figure", {}, share),
    );
  }

  const actions =
    own &&
    h(
      "div.row",
      {},
      button("button", "Reset", () => changePlace({ weights: null })),
      may("SetWeights") &&
        button("button", "Make live…", () => makeLive(base, Object.fromEntries(current))),
    );
  const sliders = foldingList("div.sliders", measures.map(row), 8, "weights");
  return foldingCard(
    "Weights",
    Boolean(own) || isWide(),
    h("div.stack.tight", {}, sliders, actions),
  );
}

async function makeLive(base, weights) {
  const { version, kind } = base.model;
  const content = [
    h(
      "p",
      {},
      "Everyone who uses this profile gets these weights. They are pinned: answers change nothing until you resume learning under Models.",
    ),
    kind !== "mean" &&
      h(
        "p",
        {},
        `They replace all that model ${version} has learned, such as adjustments and curves, so results will differ from those that you see now.`,
      ),
  ];
  if (!(await ask("Make these weights live?", "Make live", content))) return;
  const { model } = await base.changeModels("weights", { weights });
  toast(`Model ${model.version} is live.`);
  changePlace({ weights: null });
}
