// Plots of lines, and with them the curves that a model has learned.

import { h, svg } from "../dom.js";
import { compact } from "../format.js";
import { foldingList } from "./folding.js";

const along = (value, [least, greatest]) => ((value - least) / (greatest - least || 1)) * 100;

/** Round values that cover the range. */
export function ticksOver(least, greatest, finest = 0) {
  const rough = Math.max((greatest - least) / 4, finest) || 1;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = [1, 2, 5, 10].find((factor) => factor * power >= rough * 0.999) * power;
  const first = Math.floor(least / step + 1e-9);
  const count = Math.max(Math.ceil(greatest / step - 1e-9) - first, 1) + 1;
  return Array.from({ length: count }, (_, place) => (first + place) * step);
}

/** Only the lines are SVG, so the labels keep their size at any width. */
export function plot(label, lines, xTicks, yTicks, xText, yText) {
  const [xs, ys] = [xTicks, yTicks].map((ticks) => [ticks[0], ticks.at(-1)]);
  const left = (x) => `${along(x, xs)}%`;
  const bottom = (y) => `${along(y, ys)}%`;
  const paths = lines.map(({ points, kind }) => {
    if (kind === "scatter") return null;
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

export const legend = (lines) =>
  h(
    "figcaption.legend",
    {},
    lines.map(({ kind, name }) => h(`span.key.${kind}`, {}, name)),
  );

/** For each measure, what a gap adds to the distance. All share one vertical scale. */
export function shapePlots(weights) {
  const curves = weights
    .toSorted((a, b) => b.weight - a.weight)
    .map(({ measure, weight, scale, curve }) => ({
      measure,
      points: curve.map(({ gap, height }) => [gap * (scale ?? 1), height * weight]),
    }));
  const heights = ticksOver(0, Math.max(...curves.map(({ points }) => points.at(-1)[1])));
  const figures = curves.map(({ measure, points }) => {
    const gaps = ticksOver(0, points.at(-1)[0], points.at(-1)[0] / 2.5);
    const lines = [{ kind: "learned", points }];
    const drawn = plot(`The curve of ${measure}`, lines, gaps, heights, compact, compact);
    return h("figure", {}, h("figcaption.name", {}, measure), drawn);
  });
  return foldingList("div.shapes", figures, 8, "curves");
}
