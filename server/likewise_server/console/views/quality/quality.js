// Quality: how well the live model predicts, and what is wrong with the cases and the answers.

import { may } from "../../caller.js";
import { h, show } from "../../dom.js";
import { button, heading } from "../../parts/controls.js";
import { fill } from "../../parts/states.js";
import { accuracy } from "./accuracy.js";
import { duplicatesCard } from "./duplicates.js";
import { sourcesCard } from "./sources.js";
import { suspects } from "./suspects.js";

// An audit searches once for every case, so a larger case base has one only on request.
const MOST_AUDITED_UNASKED = 20_000;

export function qualityView(base, _, signal) {
  const audit = (element, text, work) => {
    const start = () => fill(element, text, work);
    if (base.caseCount <= MOST_AUDITED_UNASKED) start();
    else
      show(
        element,
        h(
          "div.row",
          {},
          button("button", "Look for them", start),
          h("span.muted", {}, "It may take minutes."),
        ),
      );
    return element;
  };
  const scores = h("div.stack");
  const evaluate = () => fill(scores, "Predicting held-out cases…", () => accuracy(base, signal));
  const mayEvaluate = base.solution && may("Evaluate");
  if (mayEvaluate) {
    evaluate();
    addEventListener("learned", evaluate, { signal });
  }
  const noSolution =
    "This case base has no solution, so there are no predictions to judge, and no suspects.";
  return h(
    "div.stack",
    {},
    heading("Quality", !base.solution && noSolution),
    mayEvaluate && scores,
    base.solution &&
      h(
        "section.card",
        {},
        h("h2", {}, "Suspects"),
        audit(h("div.stack.tight"), "Looking for suspects…", () => suspects(base, signal)),
      ),
    duplicatesCard(base, signal, audit),
    may("ListSources") && sourcesCard(base),
  );
}
