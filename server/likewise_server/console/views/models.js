// A profile's models: the live one, what each has learned, and the way back to an earlier one.

import { h, show } from "../dom.js";
import { counted, moment, percent } from "../format.js";
import { badge, button, card, field, heading, select } from "../parts/controls.js";
import { ask, toast, toastFailure } from "../parts/dialogs.js";
import { folding } from "../parts/folding.js";
import { shapePlots } from "../parts/line_plots.js";
import { weightsPlot } from "../parts/weights_plot.js";
import { inTurn, poll } from "../timing.js";
import { learningCurve } from "./learning_curve.js";
import { versionComparison } from "./version_comparison.js";

export async function modelsView(base, parameters, signal) {
  const [top, learned, curve] = [h("div"), h("section.card"), learningCurve(base)];
  const versions = h("ol.versions");
  const folded = folding(versions, 6, "versions");
  const comparison = versionComparison(base, parameters);
  let models = [];
  let chosen = null; // the version whose weights are shown; null follows the live one

  // These search under several models, which the rest of the page does not wait for.
  const redraw = inTurn(() =>
    Promise.all([comparison.update(models), curve.update(models).catch(toastFailure)]),
  );

  async function refresh() {
    const latest = await base.models();
    if (JSON.stringify(latest) === JSON.stringify(models)) return;
    models = latest;
    render();
    redraw();
  }

  async function change(path, body) {
    const { model } = await base.post(path, body);
    chosen = null;
    await refresh();
    return model;
  }

  async function activate(version) {
    await change(`models/${version}/activate`);
    toast(`Model ${version} is live, and pinned until you resume learning.`);
  }

  async function train(learner) {
    toast(`Model ${(await change("train", { learner })).version} is live.`);
  }

  async function chooseAndTrain() {
    const { learners } = await base.learners();
    const choices = learners.map(({ name, description }) => [name, `${name}: ${description}`]);
    const learner = select([["", "the profile's own"], ...choices], "");
    const effect =
      "The new model goes live whatever its score, and its learner trains from then on.";
    const content = [h("p.muted", {}, effect), field("Learner", learner)];
    if (await ask("Train now", "Train", content)) await train(learner.value);
  }

  function render() {
    const live = models.find((model) => model.active);
    const earlier = models.findLast((model) => model.accepted && model.version < live.version);
    const key = (name) => ({ "data-key": name });
    show(
      top,
      heading(
        [`Model ${live.version} is live `, live.pinned && badge("pinned", "warning")],
        standing(live),
        live.pinned && button("button.primary", "Resume learning", () => train(""), key("resume")),
        earlier &&
          button(
            "button",
            `Roll back to ${earlier.version}`,
            () => activate(earlier.version),
            key("back"),
          ),
        button("button", "Train…", chooseAndTrain, key("train")),
      ),
    );
    const shown = models.find((model) => model.version === chosen) ?? live;
    show(learned, whatItLearned(shown));
    show(
      versions,
      models.toReversed().map((model) => versionRow(model, model === shown)),
    );
    folded.update();
  }

  function versionRow(model, isShown) {
    const { version, kept, active } = model;
    const keyed = (what) => ({
      "data-key": `${what} ${version}`,
      "aria-label": `${what} model ${version}`,
    });
    const view = () => {
      chosen = version;
      render();
      learned.scrollIntoView({ block: "nearest" });
    };
    const keep = () => change(`models/${version}/keep`, { release: kept });
    const isOwn = model.profile === (base.profile || "default");
    const origin = [model.learner, sources(model), moment(model.create_time)];
    return h(
      "li",
      { "aria-current": isShown && "true" },
      h(
        "div.row",
        {},
        button("button.link", `Model ${version}`, view, keyed("Show")),
        badges(model),
      ),
      h("p.score", {}, model.score !== null && [h("b", {}, percent(model.score)), " score"]),
      h(
        "div.why",
        {},
        h("p", {}, model.reason),
        h("p.muted.small", {}, origin.filter(Boolean).join(" · ")),
      ),
      h(
        "div.row.end",
        {},
        isOwn &&
          button("button.quiet", kept ? "Release" : "Keep", keep, {
            ...keyed(kept ? "Release" : "Keep"),
            title: "A kept model is never pruned.",
          }),
        !active && button("button", "Activate", () => activate(version), keyed("Activate")),
      ),
    );
  }

  await refresh();
  poll(signal, refresh);
  const history = card("Versions", folded.element);
  const plots = h("div.pair", {}, learned, card("Learning curve", curve.element));
  const isComparing = parameters.has("like") || parameters.has("query");
  return h(
    "div.stack",
    {},
    top,
    isComparing ? [comparison.element, plots, history] : [plots, history, comparison.element],
  );
}

function sources({ solved_count, feedback_count }) {
  const answers = (feedback_count || !solved_count) && counted(feedback_count, "answer");
  const solved = solved_count && counted(solved_count, "solved case");
  return [solved, answers].filter(Boolean).join(" and ");
}

function standing(model) {
  const { feedback_count, score, starting_score, pinned, learner, reason, verdict } = model;
  if (pinned) return "New answers are kept, but change nothing until you resume learning.";
  if (!feedback_count) return learner ? reason : "It has learned from no answers yet.";
  const learned = `It has learned from ${sources(model)}`;
  if (verdict === "nothing")
    return `It keeps the starting weights: ${counted(feedback_count, "answer")} so far could well be chance.`;
  if (score === null || starting_score === null) return `${learned}: too few answers for a score.`;
  return `${learned}, and predicts ${percent(score)} of held-out answers. The starting weights predict ${percent(starting_score)}.`;
}

const badges = ({ active, accepted, stale, kept }) => [
  active && badge("live", "good"),
  !accepted && badge("turned down", "bad"),
  stale && badge("stale", "warning"),
  kept && badge("kept"),
];

function whatItLearned({ version, kind, weights }) {
  if (weights.some(({ curve }) => curve.length)) {
    const legend = "What a gap in each attribute (across) adds to the distance (up).";
    return [
      h("h2", {}, `Shapes of model ${version}`),
      h("p.muted.small", {}, legend),
      shapePlots(weights),
    ];
  }
  const plot = weightsPlot(10);
  plot.update(weights);
  const caveat = `This model is of the kind "${kind}", so its weights tell only part of it.`;
  return [
    h("h2", {}, `Weights of model ${version}`),
    plot.element,
    kind !== "mean" && h("p.muted.small", {}, caveat),
  ];
}
