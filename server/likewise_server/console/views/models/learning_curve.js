// How the models changed as the answers came.

import { may } from "../../caller.js";
import { h } from "../../dom.js";
import { counted, number, percent } from "../../format.js";
import { legend, plot, ticksOver } from "../../parts/line_plots.js";

const QUERIES = 20;
const MOST_VERSIONS_TRIED = 12;

export function learningCurve(base, all) {
  const sound = all.filter(
    (model) => model.accepted && !model.stale && (model.learner || !model.feedback_count),
  );
  const models = [...new Map(sound.map((model) => [model.feedback_count, model])).values()];
  models.sort((a, b) => a.feedback_count - b.feedback_count);
  if (!models.at(-1)?.feedback_count) return nothingYet(base);
  const scores = (member) =>
    models.filter((model) => model[member] !== null).map((model) => point(model, model[member]));
  const lines = [
    { kind: "reference", points: scores("starting_score"), name: "score of the starting weights" },
    { kind: "colour-2", points: scores("score"), name: "score: held-out answers predicted" },
    { kind: "learned", points: agreement(base, models), name: "same hits as the newest model" },
  ].filter(({ points }) => points.length);
  return lines.length ? figure(lines, models) : nothingYet(base);
}

/** Chosen questions are near-ties, so scores stay low. This shows when the hits stop changing. */
function agreement(base, models) {
  const queries = base.firstIds.slice(0, QUERIES).map((like) => ({ like }));
  const hitsOf = ({ version }) =>
    base.fetched(`hits of ${version}`, { inputs: queries }, async (signal) => {
      const { results } = await base.post(
        "batch-retrieve",
        { queries, model: version, fields: [] },
        { signal },
      );
      return results.map(({ hits }) => hits.map((hit) => hit.id));
    }).value;
  const stride = Math.ceil(models.length / MOST_VERSIONS_TRIED);
  const tried = models.filter(
    (model, place) => model.indexed && (place % stride === 0 || model === models.at(-1)),
  );
  const last = tried.length > 1 && hitsOf(tried.at(-1));
  return (tried.length > 1 ? tried : []).flatMap((model) => {
    const shared = hitsOf(model)?.flatMap((ids, query) =>
      ids.filter((id) => last?.[query]?.includes(id)),
    );
    return shared && last ? [point(model, shared.length / (last.flat().length || 1))] : [];
  });
}

const point = ({ version, feedback_count }, share) => [
  feedback_count,
  share,
  `Model ${version}: ${percent(share)} after ${counted(feedback_count, "answer")}`,
];

function figure(lines, models) {
  const lowest = Math.min(0.5, ...lines.flatMap(({ points }) => points.map(([, share]) => share)));
  const answers = ticksOver(models[0].feedback_count, models.at(-1).feedback_count, 1);
  const label = lines.map(({ name, points }) => `${name}, ${points.at(-1)[2]}`).join(". ");
  return h(
    "figure.stack.tight",
    {},
    plot(label, lines, answers, ticksOver(lowest, 1), number, percent),
    h("p.muted.small", {}, "By the number of answers."),
    legend(lines.toReversed()),
  );
}

const nothingYet = (base) =>
  h(
    "div.state",
    {},
    h(
      "p.muted",
      {},
      "The curve begins with the first model that learns from this profile's answers.",
    ),
    may("NextQuestion") && h("a.button", { href: base.link("teach") }, "Teach"),
  );
