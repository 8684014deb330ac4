// A profile's models: the live one, what each has learned, and the way back to an earlier one.

import { get } from "../../api.js";
import { may } from "../../caller.js";
import { h } from "../../dom.js";
import { moment, percent } from "../../format.js";
import { badge, button, card, heading, notice } from "../../parts/controls.js";
import { ask, toast } from "../../parts/dialogs.js";
import { foldingList } from "../../parts/folding.js";
import { shapePlots } from "../../parts/line_plots.js";
import { borrowed, learnedFrom, whyAnswersWait } from "../../parts/standing.js";
import { shown } from "../../parts/states.js";
import { weightsPlot } from "../../parts/weights_plot.js";
import { changePlace, jsonParameter } from "../../place.js";
import { learningCurve } from "./learning_curve.js";
import { versionComparison } from "./version_comparison.js";

const POLL_SECONDS = 2; // A model that is turned down changes nothing else.

export function modelsView(base, parameters) {
  const wanted = { follows: ["model", "models", "feedback"], every: POLL_SECONDS };
  const chosen = jsonParameter(parameters, "version");
  return shown(
    base.fetched("models", wanted, () => base.models()),
    (models) => {
      const live = models.find((model) => model.active);
      const viewed = models.find((model) => model.version === chosen) ?? live;
      const rows = models.toReversed().map((model) => versionRow(base, model, model === viewed));
      const history = card("Versions", foldingList("ol.versions", rows, 6, "versions"));
      const curve = learningCurve(
        base,
        models.filter((model) => base.owns(model)),
      );
      const plots = h(
        "div.pair",
        {},
        h("section.card.what", {}, whatItLearned(viewed)),
        card("Learning curve", curve),
      );
      const comparison = versionComparison(base, parameters, models);
      const isComparing = parameters.has("like") || parameters.has("query");
      return h(
        "div.stack",
        {},
        top(base, models, live),
        live.training_failure && notice(`The latest training failed. ${live.training_failure}`),
        isComparing ? [comparison, plots, history] : [plots, history, comparison],
      );
    },
  );
}

function top(base, models, live) {
  const earlier = models.findLast(
    ({ accepted, stale, version }) => accepted && !stale && version < live.version,
  );
  const learner = base.learnerOf(live);
  return heading(
    [`Model ${live.version} is live `, live.pinned && badge("pinned", "warning")],
    [
      standing(base, live),
      learner && h("span.learner.small", {}, h("b", {}, learner.name), `: ${learner.description}`),
    ],
    live.pinned &&
      may("Train") &&
      button("button.primary", "Resume learning", () => train(base, "")),
    earlier &&
      may("ActivateModel") &&
      button("button", `Roll back to ${earlier.version}`, () => activate(base, earlier.version)),
    may("Train") && button("button", "Train…", () => chooseAndTrain(base)),
  );
}

async function activate(base, version) {
  const { model } = await base.get(`models/${version}`); // an answer may just have been deleted
  const doubt = h("p", {}, "It learned from answers that have since been deleted or taken back.");
  if (model.stale && !(await ask(`Activate model ${version}?`, "Activate", doubt))) return;
  await base.changeModels(`models/${version}/activate`);
  toast(`Model ${version} is live, and pinned until you resume learning.`);
}

async function train(base, learner) {
  toast(`Model ${(await base.changeModels("train", { learner })).model.version} is live.`);
}

async function chooseAndTrain(base) {
  const { profiles } = await get(`${base.path}/profiles`);
  const own =
    profiles.find(({ name }) => name === (base.profile || "default"))?.learner ??
    base.learners[0].name;
  const choices = base.learners.map(({ name, description }) =>
    h(
      "label.option",
      {},
      h("input", { type: "radio", name: "learner", value: name, checked: name === own }),
      h("span", {}, h("b", {}, name), " ", h("span.muted", {}, description)),
    ),
  );
  const chosen = await ask("Train now", "Train", [
    h(
      "p.muted",
      {},
      "The new model goes live whatever its score, and its learner trains from then on.",
    ),
    h("div.stack.tight", { role: "radiogroup", "aria-label": "Learner" }, choices),
  ]);
  if (chosen) await train(base, chosen.learner);
}

function versionRow(base, model, isViewed) {
  const { version, kept, active } = model;
  const labelled = (what) => ({ "aria-label": `${what} model ${version}` });
  const view = () => {
    changePlace({ version });
    document.querySelector(".what").scrollIntoView({ block: "nearest" });
  };
  const keep = () => base.changeModels(`models/${version}/keep`, { release: kept });
  const [isOwn, keeping] = [base.owns(model), kept ? "Release" : "Keep"];
  const origin = [
    !isOwn && "of the default profile",
    model.learner,
    learnedFrom(model),
    moment(model.create_time),
  ];
  return h(
    "li",
    { key: version, "aria-current": isViewed && "true" },
    h(
      "div.row",
      {},
      button("button.link", `Model ${version}`, view, labelled("Show")),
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
        button("button.quiet", keeping, keep, {
          ...labelled(keeping),
          title: "A kept model is never pruned.",
        }),
      !active &&
        may("ActivateModel") &&
        button("button", "Activate", () => activate(base, version), labelled("Activate")),
    ),
  );
}

function standing(base, model) {
  const { feedback_count, solved_count, summary } = model;
  if (whyAnswersWait(base)) return whyAnswersWait(base);
  if (!base.owns(model)) return borrowed(model);
  if (!feedback_count && !solved_count) return summary;
  return `It was trained on ${learnedFrom(model)}. ${feedback_count ? summary : ""}`;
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
  const caveat = `This model is of the kind "${kind}", so its weights tell only part of it.`;
  return [
    h("h2", {}, `Weights of model ${version}`),
    weightsPlot(weights, 10),
    kind !== "mean" && h("p.muted.small", {}, caveat),
  ];
}
