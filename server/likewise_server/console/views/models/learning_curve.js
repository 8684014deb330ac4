// How the models changed as the answers came.

import { may } from "../../caller.js";
import { h, show } from "../../dom.js";
import { counted, number, percent } from "../../format.js";
import { plot, ticksOver } from "../../parts/line_plots.js";

const QUERIES = 20;
const MOST_VERSIONS_TRIED = 12;
const NEAR_TIES = 0.7;

export function learningCurve(base) {
  const element = h("div");
  const nearest = new Map(); // for each version, the hits of each query; null if it cannot search
  const queries = base.firstIds.slice(0, QUERIES).map((like) => ({ like }));

  async function hitsOf({ version }) {
    if (!nearest.has(version)) {
      const reply = await base
        .post("batch-retrieve", { queries, model: version, fields: [] })
        .catch(() => null);
      nearest.set(
        version,
        reply?.results.map(({ hits }) => hits.map((hit) => hit.id)),
      );
    }
    return nearest.get(version);
  }

  /** Chosen questions are near-ties, so scores stay low. This shows when the hits stop changing. */
  async function agreement(models) {
    const stride = Math.ceil(models.length / MOST_VERSIONS_TRIED);
    const tried = models.filter(
      (model, place) => model.indexed && (place % stride === 0 || model === models.at(-1)),
    );
    const last = tried.length > 1 && (await hitsOf(tried.at(-1)));
    const points = [];
    for (const model of last ? tried : []) {
      const shared = (await hitsOf(model))?.flatMap((ids, query) =>
        ids.filter((id) => last[query].includes(id)),
      );
      if (shared) points.push(point(model, shared.length / (last.flat().length || 1)));
    }
    return points;
  }

  async function update(all) {
    const sound = all.filter(
      (model) => model.accepted && !model.stale && (model.learner || !model.feedback_count),
    );
    const models = [...new Map(sound.map((model) => [model.feedback_count, model])).values()];
    models.sort((a, b) => a.feedback_count - b.feedback_count);
    if (!models.at(-1)?.feedback_count) return show(element, nothingYet(base));
    const scores = (member) =>
      models.filter((model) => model[member] !== null).map((model) => point(model, model[member]));
    const lines = [
      {
        kind: "reference",
        points: scores("starting_score"),
        name: "score of the starting weights",
      },
      { kind: "colour-2", points: scores("score"), name: "score: held-out answers predicted" },
      { kind: "learned", points: await agreement(models), name: "same hits as the newest model" },
    ].filter(({ points }) => points.length);
    show(element, lines.length ? figure(lines, models) : nothingYet(base));
  }

  return { element, update };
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
  const { score } = models.at(-1);
  const remark =
    score === null
      ? 'Models get a score from 20 answers on, not counting "same" and "skip".'
      : score < NEAR_TIES &&
        "A low score is no failure if the answers come from Teach: it asks what is hardest to predict.";
  return h(
    "figure.stack.tight",
    {},
    plot(label, lines, answers, ticksOver(lowest, 1), number, percent),
    h(
      "figcaption.legend",
      {},
      lines.toReversed().map(({ kind, name }) => h(`span.key.${kind}`, {}, name)),
    ),
    h("p.muted.small", {}, "By the number of answers. ", remark),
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
