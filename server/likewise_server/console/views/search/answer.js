// The answer: the solution that the nearest solved cases suggest. The server words all of it.

import { h } from "../../dom.js";
import { valueText } from "../../format.js";
import { button, notice, sharePart } from "../../parts/controls.js";
import { isProse, valueView } from "../../parts/value_view.js";
import { reportBody } from "./report.js";

const COVERAGE = 0.9;
const VOTES_SHOWN = 4;

/** The number as the report shows it, so that a kept case has no more digits than the user saw. */
export const roundedValue = ({ value, spread, report }) =>
  spread !== null && typeof value === "number" ? Number(report.answer.replaceAll(",", "")) : value;

export function answerCard(base, { predicted, request, search }, examples) {
  // The first interval for a set of attributes takes seconds, so the answer does not wait for it.
  const asked = { ...request, coverage: COVERAGE, with_report: true };
  const sure = base.fetched(
    "interval",
    { inputs: asked, follows: ["model", "feedback"] },
    (signal) => base.post("predict", asked, { signal }),
  );
  const isKnown = !sure.isStale && sure.value?.model_version === predicted.model_version;
  const { report, value, votes } = isKnown ? sure.value : predicted;
  const [type, own] = [
    base.types.get(base.solution),
    !search.also.length && examples.get(search.like),
  ];
  const known =
    own && own[base.solution] !== null && ` Its own is ${base.text(own, base.solution)}.`;
  const doubt = isKnown
    ? report.doubt
    : sure.error
      ? `No interval: ${sure.error.message}`
      : "Working out how sure that is…";
  const share = (vote) =>
    h(
      "li",
      {},
      h("span.name", { title: valueText(vote.value, type) }, valueText(vote.value, type)),
      sharePart(vote.share),
    );
  if (value === null) return notice(report.headline);
  return h(
    "section.card.answer",
    { "aria-label": "Prediction" },
    h(
      "div.printed",
      {},
      h("h1", {}, report.title),
      h("p.muted.small", {}, report.origin),
      h("p.headline", {}, report.headline),
    ),
    h(
      "div.prediction",
      {},
      h(
        "div",
        {},
        h("h2.unprinted", {}, `Predicted ${base.solution}`),
        isProse(value)
          ? h("p.value.long.unprinted", {}, valueView(value, type))
          : h("p.value.unprinted", {}, report.answer),
        h("p.doubt", {}, doubt),
        h("p.muted.small.unprinted", {}, `By ${report.basis}.`, known),
        report.remarks.map((remark) => h("p.muted.small", {}, remark)),
      ),
      votes.length > 1 && h("ul.votes.unprinted", {}, votes.slice(0, VOTES_SHOWN).map(share)),
      button("button.print", "Print", () => print()),
    ),
    report.warning && notice(report.warning),
    report.choices && h("p.choices.small", {}, report.choices),
    reportBody(base, report, search.exclude),
  );
}
