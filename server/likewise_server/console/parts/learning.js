// Learning from the solved cases, with its progress on whatever page the user goes to.

import { isInDoubt } from "../api.js";
import { h } from "../dom.js";
import { counted, errorText } from "../format.js";
import { button } from "./controls.js";
import { notice } from "./notices.js";

const stages = new Map(); // "running" or "told", of the learning that this page has begun
const keyOf = (base) => `learning ${location.pathname} ${base.name} ${base.profile}`;

/** It begins with the first view of that case base. */
export function learnOnArrival(name) {
  const key = keyOf({ name, profile: "" });
  stages.delete(key);
  sessionStorage.setItem(key, "due");
}

/** For each new view. It takes an outcome away, and begins again what a reload has cut off. */
export function followLearning(base) {
  const name = keyOf(base);
  if (stages.get(name) === "told") notice(name);
  else if (!stages.has(name) && sessionStorage.getItem(name)) learnFromSolutions(base);
}

/** When the model is live, the window gets the event "learned". */
export async function learnFromSolutions(base) {
  const name = keyOf(base);
  stages.set(name, "running");
  sessionStorage.setItem(name, "due");
  const [began, clock] = [Date.now(), h("span", { "aria-hidden": "true" })];
  const tick = () => (clock.textContent = `${Math.round((Date.now() - began) / 1000)} s`);
  const ticking = setInterval(tick, 1000);
  const step = (text) =>
    notice(name, [h("progress", { "aria-label": "Learning" }), text, clock], "good");
  const dismiss = button("button.quiet", "×", () => notice(name), { "aria-label": "Dismiss" });
  try {
    step(
      `1 of 2: learning to predict ${base.solution} in ${base.name}. You can search meanwhile; keep this tab open.`,
    );
    const learner = base.learners.find((each) => each.builds_on_solutions).name;
    await base.post("train", { learner });
    sessionStorage.removeItem(name);
    dispatchEvent(new Event("learned"));
    step("2 of 2: trying the new model on cases that it did not learn from.");
    const more = h("a", { href: base.link("quality") }, "See more");
    notice(name, [outcome(await base.post("evaluate")), more, dismiss], "good");
  } catch (error) {
    if (!isInDoubt(error)) sessionStorage.removeItem(name);
    notice(name, [`Learning in ${base.name} stopped. ${error.message}`, dismiss]);
  }
  clearInterval(ticking);
  stages.set(name, "told");
}

function outcome({ model_version, metric, error, starting_error, count, summary }) {
  const [now, before] = [error, starting_error].map((each) => errorText(each, metric));
  const what = metric === "mae" ? "Mean error" : "Wrong answers";
  const cases = counted(count, "held-out case");
  return `Learned model ${model_version}. ${what} on ${cases}: ${now}; at the start ${before}. ${summary}`;
}
