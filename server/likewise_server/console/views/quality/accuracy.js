// The live model's predictions of solved cases that it did not learn from.

import { may } from "../../caller.js";
import { h } from "../../dom.js";
import { compact, counted, cut, errorText, percent, roundingFor, valueText } from "../../format.js";
import { button, card, meter, table } from "../../parts/controls.js";
import { ask, toast } from "../../parts/dialogs.js";
import { learnFromSolutions } from "../../parts/learning.js";
import { plot, ticksOver } from "../../parts/line_plots.js";
import { shown } from "../../parts/states.js";
import { caseLink, valueView } from "../../parts/value_view.js";
import { updateSchema } from "../cases/schema_changes.js";
import { liveCard, marketCard, movedCard } from "./over_time.js";
import { ratiosCard, segmentsCard } from "./segments.js";

const CLASSES_SHOWN = 6;

export function accuracy(base, parameters) {
  const evaluation = base.fetched("evaluation", { follows: ["model", "feedback"] }, (signal) =>
    base.post("evaluate", { with_predictions: true }, { signal }),
  );
  const draw = (report) => {
    const isNumeric = report.metric === "mae";
    const cards = [
      report.ratios && ratiosCard(report),
      marketCard(base),
      liveCard(report),
      movedCard(report),
    ];
    return h(
      "section.stack",
      { "aria-busy": evaluation.isStale && "true" },
      h(
        "div.pair",
        {},
        card(
          isNumeric ? `Mean error in ${base.solution}` : `Wrong answers for ${base.solution}`,
          errors(base, report),
        ),
        card(
          "Predicted against true",
          (isNumeric ? scatter : confusions)(base, report.predictions),
        ),
        cards,
      ),
      segmentsCard(base, parameters),
      report.worst.length > 0 && card("The worst misses", misses(base, report.worst, isNumeric)),
    );
  };
  return shown(evaluation, draw, { text: "Predicting held-out cases…" });
}

function errors(base, report) {
  const { metric, error, starting_error, baseline_error, coverage, count, summary, leaks } = report;
  const bars = [
    [`Model ${report.model_version}, live`, error],
    ["Starting weights", starting_error],
    [metric === "mae" ? "Always the median" : "Always the commonest", baseline_error],
    ...(leaks.length ? [["Without the leak", report.error_without_leaks]] : []),
  ];
  const greatest = Math.max(...bars.map(([, each]) => each)) || 1;
  const rows = bars.map(([name, each]) =>
    h(
      "li",
      {},
      h("span", {}, name),
      meter(each / greatest),
      h("b.figure", {}, errorText(each, metric)),
    ),
  );
  const held = `The 90% ${metric === "mae" ? "intervals" : "candidates"} held the truth for ${percent(coverage)} of them.`;
  const learn = async () => {
    const effect = "The new model goes live for everyone in this profile, and lifts any pin.";
    if (await ask("Learn from the solved cases?", "Learn", h("p", {}, effect)))
      learnFromSolutions(base);
  };
  const ignore = async () => {
    const rows = leaks.map((name) => ({ name, isCompared: false }));
    if (await updateSchema(base, base.schema, { rows, more: {} }))
      toast(`No longer compared: ${leaks.join(", ")}. Schema, under Cases, can undo that.`);
  };
  const actions = [
    leaks.length > 0 &&
      may("UpdateCaseBase") &&
      button("button", `Ignore ${leaks.join(" and ")}`, ignore),
    !base.model.solved_count &&
      may("Train") &&
      button("button", "Learn from the solved cases…", learn),
  ];
  return h(
    "div.stack.tight",
    {},
    h("ul.errors", {}, rows),
    h(leaks.length ? "p.notice" : "p", {}, summary),
    h(
      "p.muted.small",
      {},
      `On ${counted(count, "solved case")}; less is better. ${report.split_summary} `,
      coverage !== null && held,
    ),
    actions.some(Boolean) && h("div.row", {}, actions),
  );
}

function scatter(base, predictions) {
  const numbers = predictions.flatMap(({ solution, predicted }) => [solution, predicted]);
  const ticks = ticksOver(Math.min(...numbers), Math.max(...numbers));
  const points = predictions.map(({ id, solution, predicted }) => [
    solution,
    predicted,
    `Case ${id}: ${valueText(solution, "number")}, predicted ${roundingFor(solution)(predicted)}`,
  ]);
  const lines = [
    { kind: "reference", points: [ticks[0], ticks.at(-1)].map((end) => [end, end]) },
    { kind: "scatter", points },
  ];
  return h(
    "figure",
    {},
    plot(`Predicted against true ${base.solution}`, lines, ticks, ticks, compact, compact),
    h(
      "figcaption.muted.small",
      {},
      `The true ${base.solution} goes across, and the predicted up. On the line, they are equal.`,
    ),
  );
}

/** How often each of the commonest solutions was taken for each other. */
function confusions(base, predictions) {
  const named = (value) => valueText(value, base.types.get(base.solution));
  const byTruth = [...Map.groupBy(predictions, ({ solution }) => named(solution))];
  const commonest = byTruth.sort(([, a], [, b]) => b.length - a.length).slice(0, CLASSES_SHOWN);
  const names = commonest.map(([name]) => name);
  const hasOthers = byTruth.length > names.length;
  const title = (scope, name) => h("th", { scope, title: name }, cut(name, 16));
  const rows = commonest.map(([truth, cases]) => {
    const count = (test) => cases.filter(({ predicted }) => test(named(predicted))).length;
    const cell = (selector, test) => h(selector, {}, count(test) || "·");
    return h(
      "tr",
      {},
      title("row", truth),
      names.map((name) => cell(name === truth ? "td.right" : "td", (each) => each === name)),
      hasOthers && cell("td", (each) => !names.includes(each)),
    );
  });
  const titles = [
    h("td"),
    ...names.map((name) => title("col", name)),
    ...(hasOthers ? ["other"] : []),
  ];
  const which = hasOthers ? ` These are the ${names.length} commonest of ${byTruth.length}.` : "";
  return [
    table("table.confusions", "Predicted against true", titles, rows),
    h(
      "p.muted.small",
      {},
      `A row has the cases of one true ${base.solution}, by what was predicted.${which}`,
    ),
  ];
}

function misses(base, worst, isNumeric) {
  const drawn = (value) => valueView(value, base.types.get(base.solution), { most: 120 });
  const rows = worst.map(({ id, solution, predicted }) =>
    h(
      "tr",
      {},
      h("th", { scope: "row" }, caseLink(base, id)),
      h("td", {}, drawn(solution)),
      h("td", {}, isNumeric ? roundingFor(solution)(predicted) : drawn(predicted)),
      h("td", {}, h("a", { href: base.link("search", { like: id }) }, "Its neighbours")),
    ),
  );
  return table(
    "table.misses",
    "The worst misses",
    ["Case", base.solution, "Predicted", h("td")],
    rows,
  );
}
