// Plots of lines: the learning curve, and the curves that a model has learned.

import { h, svg } from "../dom.js";
import { counted, number, percent } from "../format.js";
import { folding } from "./folding.js";

const along = (value, [least, greatest]) => ((value - least) / (greatest - least || 1)) * 100;

/** Round values that cover the range. */
function ticksOver(least, greatest, finest = 0) {
  const rough = Math.max((greatest - least) / 4, finest) || 1;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = [1, 2, 5, 10].find((factor) => factor * power >= rough * 0.999) * power;
  const first = Math.floor(least / step + 1e-9);
  const count = Math.max(Math.ceil(greatest / step - 1e-9) - first, 1) + 1;
  return Array.from({ length: count }, (_, place) => (first + place) * step);
}

/** Only the lines are SVG, so the labels keep their size at any width. */
function plot(label, lines, xTicks, yTicks, xText, yText) {
  const [xs, ys] = [xTicks, yTicks].map((ticks) => [ticks[0], ticks.at(-1)]);
  const left = (x) => `${along(x, xs)}%`;
  const bottom = (y) => `${along(y, ys)}%`;
  const paths = lines.map(({ points, kind }) => {
    const corners = points.map(([x, y]) => `${along(x, xs)},${100 - along(y, ys)}`);
    return svg("polyline", { class: kind, points: corners.join(" ") });
  });
  const dots = lines.flatMap(({ points, kind }) =>
    points.map(
      ([x, y, title]) =>
        title && h(`span.dot.${kind}`, { title, style: { left: left(x), bottom: bottom(y) } }),
    ),
  );
  return h(
    "div.plot",
    { role: "img", "aria-label": label },
    yTicks.map((y) => h("span.y", { style: { bottom: bottom(y) } }, h("span", {}, yText(y)))),
    xTicks.map((x) => h("span.x", { style: { left: left(x) } }, xText(x))),
    svg("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none" }, paths),
    dots,
  );
}

/** The score of the last model at each number of answers; null if no model has a score. */
export function learningCurve(models) {
  const scored = models.filter((model) => model.score !== null && !model.stale);
  const latest = [...new Map(scored.map((model) => [model.feedback_count, model])).values()];
  if (!latest.length) return null;
  latest.sort((a, b) => a.feedback_count - b.feedback_count);
  const line = (kind, member) => ({
    kind,
    points: latest
      .filter((model) => model[member] !== null)
      .map(({ feedback_count: count, version, [member]: score }) => [
        count,
        score,
        `Model ${version}: ${percent(score)} after ${counted(count, "answer")}`,
      ]),
  });
  const lines = [line("reference", "starting_score"), line("learned", "score")];
  const lowest = Math.min(0.5, ...lines.flatMap(({ points }) => points.map(([, y]) => y)));
  const answers = ticksOver(latest[0].feedback_count, latest.at(-1).feedback_count, 1);
  const label = `The latest score is ${percent(latest.at(-1).score)}.`;
  return h(
    "figure",
    {},
    plot(label, lines, answers, ticksOver(lowest, 1), number, percent),
    h(
      "figcaption.legend",
      {},
      h("span.key.learned", {}, "learned"),
      h("span.key.reference", {}, "starting weights"),
      h("span.muted", {}, "Held-out answers predicted, by the number of answers"),
    ),
  );
}

/** For each measure, what a gap adds to the distance. All share one vertical scale. */
export function shapePlots(weights) {
  const curves = weights
    .toSorted((a, b) => b.weight - a.weight)
    .map(({ measure, weight, scale, curve }) => ({
      measure,
      points: curve.map(({ gap, height }) => [gap * (scale ?? 1), height * weight]),
    }));
  const heights = ticksOver(0, Math.max(...curves.map(({ points }) => points.at(-1)[1])));
  const short = (x) => x.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 3 });
  const figures = curves.map(({ measure, points }) => {
    const gaps = ticksOver(0, points.at(-1)[0], points.at(-1)[0] / 2.5);
    const lines = [{ kind: "learned", points }];
    const drawn = plot(`The curve of ${measure}`, lines, gaps, heights, short, short);
    return h("figure", {}, h("figcaption.name", {}, measure), drawn);
  });
  return folding(h("div.shapes", {}, figures), 8, "curves").element;
}
