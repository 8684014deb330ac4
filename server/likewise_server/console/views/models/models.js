// A profile's models: the live one, what each has learned, and the way back to an earlier one.

import { get } from "../../api.js";
import { may } from "../../caller.js";
import { h, show } from "../../dom.js";
import { counted, moment, percent } from "../../format.js";
import { badge, button, card, heading } from "../../parts/controls.js";
import { ask, toast, toastFailure } from "../../parts/dialogs.js";
import { folding } from "../../parts/folding.js";
import { shapePlots } from "../../parts/line_plots.js";
import { borrowed, learnedFrom, whyAnswersWait } from "../../parts/standing.js";
import { weightsPlot } from "../../parts/weights_plot.js";
import { inTurn, poll } from "../../timing.js";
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
    Promise.all([
      comparison.update(models),
      curve.update(models.filter((model) => base.owns(model))).catch(toastFailure),
    ]),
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
    const { model } = await base.get(`models/${version}`); // an answer may just have been deleted
    const doubt = h("p", {}, "It learned from answers that have since been deleted or taken back.");
    if (model.stale && !(await ask(`Activate model ${version}?`, "Activate", doubt))) return;
    await change(`models/${version}/activate`);
    toast(`Model ${version} is live, and pinned until you resume learning.`);
  }

  async function train(learner) {
    toast(`Model ${(await change("train", { learner })).version} is live.`);
  }

  async function chooseAndTrain() {
    const { profiles } = await get(`${base.path}/profiles`);
    const own = profiles.find(({ name }) => name === (base.profile || "default")) ?? {
      learner: base.learners[0].name,
    };
    const choices = base.learners.map(({ name, description }) =>
      h(
        "label.option",
        {},
        h("input", { type: "radio", name: "learner", value: name, checked: name === own.learner }),
        h("span", {}, h("b", {}, name), " ", h("span.muted", {}, description)),
      ),
    );
    const learners = h("div.stack.tight", { role: "radiogroup", "aria-label": "Learner" }, choices);
    const effect =
      "The new model goes live whatever its score, and its learner trains from then on.";
    const content = [h("p.muted", {}, effect), learners];
    if (await ask("Train now", "Train", content))
      await train(learners.querySelector(":checked").value);
  }

  function render() {
    const live = models.find((model) => model.active);
    const earlier = models.findLast(
      ({ accepted, stale, version }) => accepted && !stale && version < live.version,
    );
    const learner = base.learnerOf(live);
    const key = (name) => ({ "data-key": name });
    show(
      top,
      heading(
        [`Model ${live.version} is live `, live.pinned && badge("pinned", "warning")],
        [
          standing(base, live),
          learner &&
            h("span.learner.small", {}, h("b", {}, learner.name), `: ${learner.description}`),
        ],
        live.pinned &&
          may("Train") &&
          button("button.primary", "Resume learning", () => train(""), key("resume")),
        earlier &&
          may("ActivateModel") &&
          button(
            "button",
            `Roll back to ${earlier.version}`,
            () => activate(earlier.version),
            key("back"),
          ),
        may("Train") && button("button", "Train…", chooseAndTrain, key("train")),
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
    const isOwn = base.owns(model);
    const origin = [
      !isOwn && "of the default profile",
      model.learner,
      learnedFrom(model),
      moment(model.create_time),
    ];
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
          may("KeepModel") &&
          button("button.quiet", kept ? "Release" : "Keep", keep, {
            ...keyed(kept ? "Release" : "Keep"),
            title: "A kept model is never pruned.",
          }),
        !active &&
          may("ActivateModel") &&
          button("button", "Activate", () => activate(version), keyed("Activate")),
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

function standing(base, model) {
  const { feedback_count, solved_count, score, starting_score, verdict } = model;
  const learned = `It has learned from ${learnedFrom(model)}`;
  const why = whyAnswersWait(base, model);
  if (why) return why;
  if (!base.owns(model)) return borrowed(model);
  if (!feedback_count) return solved_count ? `${learned}.` : "It has learned from no answers yet.";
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
