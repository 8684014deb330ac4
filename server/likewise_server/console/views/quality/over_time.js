// What changes with time: the market, the error on cases as they arrive, and the cases themselves.

import { h } from "../../dom.js";
import { compact, counted, errorText, moment, number, percent, valueText } from "../../format.js";
import { card, meter } from "../../parts/controls.js";
import { legend, plot, ticksOver } from "../../parts/line_plots.js";

export function marketCard({ model: { time_index }, schema, types }) {
  if (time_index.length < 2) return null;
  const type = types.get(schema.time);
  const isDate = type === "datetime";
  const points = time_index.map(({ time, level }) => [
    isDate ? Date.parse(time.slice(0, 10)) : time,
    level,
    `${valueText(time, type)}: ${compact(level)}`,
  ]);
  const [first, last, levels] = [points[0][0], points.at(-1)[0], points.map(([, level]) => level)];
  const times = isDate ? [first, (first + last) / 2, last] : ticksOver(first, last, 1);
  const spell = isDate ? (time) => new Date(time).toISOString().slice(0, 7) : number;
  const label = `The market index, from ${points[0][2]} to ${points.at(-1)[2]}`;
  const origin = schema.time_index
    ? "It is the one that the schema states."
    : "It is what a typical case was worth then.";
  return card(
    "Market index",
    plot(
      label,
      [{ kind: "learned", points }],
      times,
      ticksOver(Math.min(...levels), Math.max(...levels)),
      spell,
      compact,
    ),
    h(
      "p.muted.small",
      {},
      `Comparables are adjusted along this line for their ${schema.time}. ${origin}`,
    ),
  );
}

export function liveCard({ live, metric }) {
  const title = "Error on new cases";
  if (!live.count)
    return card(
      title,
      h(
        "p.muted",
        {},
        "None has arrived yet. Each solved case that is added is predicted first, and scored here.",
      ),
    );
  const inUnits = (error) => errorText(error, metric);
  let arrived = 0;
  const runs = live.history.map((run) => ({ ...run, end: (arrived += run.count) }));
  const lines = [
    {
      kind: "reference",
      name: "expected",
      points: runs.map((run) => [run.end, run.expected_error]),
    },
    {
      kind: "learned",
      name: "as they arrived",
      points: runs.map((run) => [
        run.end,
        run.error,
        `${moment(run.time * 1000)}: ${inUnits(run.error)}`,
      ]),
    },
  ];
  const errors = ticksOver(
    0,
    Math.max(...lines.flatMap(({ points }) => points.map(([, error]) => error))),
  );
  const figures = `On the latest ${counted(live.count, "case")}, the error was ${inUnits(live.error)} where ${inUnits(live.expected_error)} was expected. The baseline's was ${inUnits(live.baseline_error)}.`;
  const period = [...new Set([runs[0], runs.at(-1)].map(({ time }) => moment(time * 1000)))].join(
    " to ",
  );
  return card(
    title,
    h(live.is_high ? "p.notice" : "p", {}, figures),
    runs.length > 1 &&
      h(
        "figure",
        {},
        plot(
          figures,
          lines,
          ticksOver(0, live.count),
          errors,
          number,
          metric === "mae" ? compact : percent,
        ),
        h("p.muted.small", {}, `The cases go across in their order of arrival: ${period}.`),
        legend(lines),
      ),
  );
}

export function movedCard({ moved }) {
  const row = ({ attribute, shift }) =>
    h("li", {}, h("span.name", {}, attribute), meter(shift), h("b.figure", {}, percent(shift)));
  const meaning =
    "The greatest change, in the latest cases or queries, in the share that has one value or lies below one.";
  return (
    moved.length > 0 &&
    card("What has moved", h("ul.moved", {}, moved.map(row)), h("p.muted.small", {}, meaning))
  );
}
