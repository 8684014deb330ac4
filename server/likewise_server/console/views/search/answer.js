// The answer: the solution that the nearest solved cases suggest, how it came about, and how sure it is.

import { h, show } from "../../dom.js";
import { counted, moment, number, percent, valueText } from "../../format.js";
import { button, sharePart } from "../../parts/controls.js";
import { filtersText } from "../../parts/filters.js";
import { isProse, valueView } from "../../parts/value_view.js";
import { inTurn } from "../../timing.js";
import { comparablesGrid } from "./comparables.js";
import { likesOf } from "./state.js";

const COVERAGE = 0.9;
const UNUSUAL = 0.99; // the novelty from which a query is warned of
const NEGLIGIBLE = 0.001; // a weight
const VOTES_SHOWN = 4;
const WARNING =
  "Your case is unlike the solved ones: nearly all of them have a nearer neighbour than it has. " +
  "The answer may be further off than usual.";

const rounded = (value) => +value.toPrecision(4);
const isComputed = ({ spread, value }) => spread !== null && typeof value === "number";
const counting = ({ hits }) => hits.filter((hit) => hit.weight > 0);

export function answerCard(base, signal) {
  const element = h("section.card.answer", { "aria-label": "Prediction" });
  const [doubt, warning] = [h("p.doubt"), h("p.notice", { hidden: true }, WARNING)];
  const grid = comparablesGrid(base, signal);
  const type = base.types.get(base.solution);
  let latest = null;

  // The first interval for a set of attributes takes seconds, so nothing waits for it.
  const calibrate = inTurn(async (isOutdated) => {
    const { request, predicted, isBaseless } = latest;
    if (isBaseless || predicted.value === null) return;
    const asked = {
      ...request,
      coverage: COVERAGE,
      model: request.weights ? null : predicted.model_version,
    };
    const found = await base.post("predict", asked, { signal }).catch((error) => ({ error }));
    if (isOutdated()) return;
    doubt.textContent = found.error ? `No interval: ${found.error.message}` : doubtOf(found, type);
    warning.hidden = !(found.novelty >= UNUSUAL);
  });

  /** `values` are the query's, and `own` is the stored case that it is made from, if any. */
  function update(predicted, { request, asked, values, own, isBaseless }) {
    latest = { predicted, request, isBaseless };
    const { value, votes, model_version } = predicted;
    const known =
      own && own[base.solution] !== null && ` Its own is ${base.text(own, base.solution)}.`;
    const origin = request.weights ? "weights set by hand" : `model ${model_version}`;
    const share = (vote) =>
      h(
        "li",
        {},
        h("span.name", { title: vote.value }, valueText(vote.value, type)),
        sharePart(vote.share),
      );
    doubt.textContent = value === null || isBaseless ? "" : "Working out how sure that is…";
    warning.hidden = true;
    show(
      element,
      h(
        "div.prediction",
        {},
        h(
          "div",
          {},
          h("h2", {}, `Predicted ${base.solution}`),
          h(
            isProse(value) ? "p.value.long" : "p.value",
            {},
            isComputed(predicted) ? headline(predicted) : valueView(value, type),
          ),
          doubt,
          h("p.muted.small", {}, basisOf(predicted), known),
          h("p.muted.small", {}, conditionsOf(base, asked)),
          h(
            "p.muted.small.printed",
            {},
            `From ${base.name}, under ${origin}, on ${moment(Date.now())}.`,
          ),
        ),
        votes.length > 1 && h("ul.votes", {}, votes.slice(0, VOTES_SHOWN).map(share)),
        button("button.print", "Print", () => print(), { "data-key": "print" }),
      ),
      warning,
      value !== null && grid.of(predicted, counting(predicted), values),
    );
    calibrate();
  }

  const value = () => {
    const { predicted } = latest;
    return isComputed(predicted) && !isExact(predicted)
      ? rounded(predicted.value)
      : predicted.value;
  };
  return { element, update, value };
}

/** Then it is a stored value, and no estimate to be rounded. */
const isExact = (predicted) => counting(predicted).length === 1 && !isAdjusted(predicted);
const isAdjusted = (predicted) =>
  counting(predicted).some((hit) => Object.keys(hit.adjustments ?? {}).length);
const headline = (predicted) =>
  number(isExact(predicted) ? predicted.value : rounded(predicted.value));

/** All else that the answer depends on, since the form is not printed. */
function conditionsOf(base, asked) {
  const [likes, filters] = [likesOf(asked), filtersText(base, asked.filters)];
  return [
    likes.length > 0 && `For a case like ${likes.join(" and ")}. `,
    asked.unlike.length > 0 && `Not like ${asked.unlike.join(" or ")}. `,
    filters && `Only from cases where ${filters}.`,
  ];
}

function basisOf(predicted) {
  if (predicted.value === null) return "No solved case has anything in common with yours.";
  const hits = counting(predicted);
  const match = hits.every((hit) => hit.distance === 0);
  const adjusted = isAdjusted(predicted) ? ", adjusted for their differences from yours" : "";
  if (hits.length === 1) {
    const which = match ? "one solved case that matches exactly" : "nearest solved case";
    return `Taken from the ${which}${adjusted.replace("their", "its")}.`;
  }
  const weighted = new Set(hits.map((hit) => hit.weight)).size > 1 ? "weighted " : "";
  const cases = match
    ? `${counted(hits.length, "solved case")} that match exactly`
    : counted(hits.length, "nearest solved case");
  const leading = hits.filter((hit) => hit.weight >= NEGLIGIBLE).length;
  const lopsided =
    leading <= hits.length / 2 ? ` Nearly all the weight is on ${leading} of them.` : "";
  return `The ${weighted}${predicted.votes.length ? "vote" : "mean"} of the ${cases}${adjusted}.${lopsided}`;
}

function doubtOf({ interval, candidates }, type) {
  const sure = percent(COVERAGE);
  if (interval)
    return `${sure} interval: ${[interval.low, interval.high].map((end) => number(rounded(end))).join(" to ")}`;
  if (!candidates.length)
    return "There is no telling how sure that is, for this query and these solved cases.";
  if (candidates.length > VOTES_SHOWN || candidates.some(isProse)) {
    return `It takes ${counted(candidates.length, "solution")} to be ${sure} sure.`;
  }
  return `${sure} sure: ${candidates.map((each) => valueText(each, type)).join(" or ")}`;
}
