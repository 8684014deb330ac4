// Learning from the solved cases, with its progress on whatever page the user goes to.

import { h, redraw } from "../dom.js";
import { counted, errorText } from "../format.js";
import { arrivals } from "../place.js";
import { button } from "./controls.js";

const runs = new Map(); // the latest of each profile
const keyOf = ({ name, profile }) => `learning ${location.pathname} ${name} ${profile}`;

/** It begins with the first view of that case base, if that has a solution. */
export const learnOnArrival = (name) => sessionStorage.setItem(keyOf({ name, profile: "" }), "new");

/** Begins what the user asked for, or what a reload cut off, unless the model has changed since. */
export function resumeLearning(base) {
  const [key, { version, pinned, solved_count } = {}] = [keyOf(base), base.model];
  const askedAt = sessionStorage.getItem(key);
  if (!askedAt || runs.get(key)?.isRunning) return;
  sessionStorage.removeItem(key);
  if (base.solution && !pinned && (askedAt === "new" ? !solved_count : askedAt === String(version)))
    learnFromSolutions(base);
}

export async function learnFromSolutions(base) {
  const [key, run] = [keyOf(base), { base, began: Date.now(), isRunning: true }];
  if (runs.get(key)?.isRunning) return;
  runs.set(key, run);
  sessionStorage.setItem(key, base.model.version);
  const ticking = setInterval(redraw, 1000);
  redraw();
  try {
    run.text = `1 of 2: learning to predict ${base.solution} in ${base.name}. You can search meanwhile; keep this tab open.`;
    const learner = base.learners.find((each) => each.builds_on_solutions).name;
    await base.changeModels("train", { learner });
    sessionStorage.removeItem(key);
    run.text = `2 of 2: trying the new model of ${base.name} on cases that it did not learn from.`;
    run.text = outcome(base, await base.post("evaluate"));
  } catch (error) {
    sessionStorage.removeItem(key);
    Object.assign(run, {
      hasFailed: true,
      text: `Learning in ${base.name} stopped. ${error.message}`,
    });
  }
  clearInterval(ticking);
  Object.assign(run, { isRunning: false, arrivals });
  redraw();
}

/** A result stays until the user goes to another page. */
export function learningBars(bar) {
  for (const [key, run] of runs) if (!run.isRunning && run.arrivals !== arrivals) runs.delete(key);
  return [...runs].map(([key, { base, began, isRunning, hasFailed, text }]) => {
    const clock = h(
      "span",
      { "aria-hidden": "true" },
      `${Math.round((Date.now() - began) / 1000)} s`,
    );
    if (isRunning) return bar("good", h("progress", { "aria-label": "Learning" }), text, clock);
    const dismiss = button("button.quiet", "×", () => runs.delete(key), {
      "aria-label": "Dismiss",
    });
    const more = h("a", { href: base.link("quality") }, "See Quality");
    return bar(hasFailed ? "warning" : "good", text, more, dismiss);
  });
}

function outcome(base, { model_version, metric, error, starting_error, count, summary }) {
  const [now, before] = [error, starting_error].map((each) => errorText(each, metric));
  const what = metric === "mae" ? "Mean error" : "Wrong answers";
  const cases = counted(count, "held-out case");
  return `Learned model ${model_version} of ${base.name}. ${what} on ${cases}: ${now}; at the start ${before}. ${summary}`;
}
