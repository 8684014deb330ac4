// Teaching: one question after another, beside the weights that the answers lead to.

import { requestId } from "../api.js";
import { h, setStyle, show } from "../dom.js";
import { counted, percent } from "../format.js";
import { card, heading, meter } from "../parts/controls.js";
import { toastFailure } from "../parts/dialogs.js";
import { empty, failed, loading } from "../parts/states.js";
import { weightsPlot } from "../parts/weights_plot.js";
import { poll } from "../timing.js";
import { comparison } from "./comparison.js";

const FEWEST_ANSWERS = 20;
const SETTLED = 0.9;
const NEARLY_SETTLED = 0.8;

export async function teachView(base, _, signal) {
  const answered = []; // {question, ids}, for undo
  const stage = h("section.card.question", { "aria-label": "Question" }, loading());
  const progress = progressCard();
  const weights = weightsPlot();
  const live = h("p.small", { role: "status" });
  const side = h(
    "div.stack.side",
    { hidden: true },
    card("Progress", progress.element, live),
    card("Weights", weights.element),
  );
  let question = null;
  let isBusy = false;

  function present(next) {
    question = next;
    side.hidden = false;
    show(stage, comparison(base, question, { left: () => act("left"), right: () => act("right") }));
    progress.update(question);
    weights.update(question.weights);
    if (stage.getBoundingClientRect().top < 0) scrollTo(0, 0);
  }

  async function askNext() {
    try {
      present({ ...(await base.post("next-question")), key: requestId() });
    } catch (error) {
      question = null;
      const isOver = error.status === "FAILED_PRECONDITION";
      show(
        stage,
        isOver ? empty("Nothing to ask", error.message) : failed(error, () => act("retry")),
      );
    }
  }

  async function answer(choice) {
    const { anchor, left, right } = question;
    const [closer, farther] = choice === "right" ? [right, left] : [left, right];
    const said = { same: "same", skip: "skip" }[choice] ?? "closer";
    const item = { triplet: { anchor, closer, farther, answer: said } };
    const { ids } = await base.teach(item, `${question.key} ${choice}`);
    answered.push({ question, ids });
    await askNext();
  }

  async function undo() {
    await base.forget(answered.at(-1).ids);
    present({ ...answered.pop().question, key: requestId() });
  }

  const isPossible = (choice) =>
    choice === "retry" || Boolean(choice === "undo" ? answered.length : question);

  async function act(choice) {
    if (isBusy || !isPossible(choice)) return;
    isBusy = true;
    stage.ariaBusy = "true";
    await ({ undo, retry: askNext }[choice] ?? answer)(choice).catch(toastFailure);
    for (const [each, element] of buttons) element.ariaDisabled = String(!isPossible(each));
    isBusy = false;
    stage.ariaBusy = null;
  }

  const control = (choice, selector, text, keys, shownKey = keys.toUpperCase()) => {
    const properties = { onclick: () => act(choice), "aria-keyshortcuts": keys };
    return [choice, h(selector, properties, text, h("kbd", { "aria-hidden": "true" }, shownKey))];
  };
  const buttons = new Map([
    control("left", "button.primary", "Left", "ArrowLeft l", "←"),
    control("same", "button", "Same", "s"),
    control("right", "button.primary", "Right", "ArrowRight r", "→"),
    control("undo", "button.quiet", "Undo", "u"),
    control("skip", "button.quiet", "Skip", "k"),
  ]);

  const onKey = (event) => {
    const isElsewhere = event.target.closest("input, select, textarea, dialog");
    if (isElsewhere || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
    for (const [choice, element] of buttons) {
      const keys = element.getAttribute("aria-keyshortcuts").toLowerCase().split(" ");
      if (!keys.includes(event.key.toLowerCase())) continue;
      event.preventDefault();
      act(choice);
    }
  };
  addEventListener("keydown", onKey, { signal });

  async function showLive() {
    const { version, pinned, feedback_count } = await base.model();
    const text = pinned
      ? `Model ${version} is pinned: answers are kept, but it stays live. `
      : `Model ${version} is live, with ${counted(feedback_count, "answer")} behind it. `;
    if (live.firstChild?.data === text) return;
    live.classList.toggle("notice", pinned);
    show(live, text, h("a", { href: base.link("models") }, "See the models"));
  }

  await Promise.all([act("retry"), showLive()]);
  poll(signal, showLive);
  return h(
    "div.split.reversed",
    {},
    h(
      "div.stack",
      {},
      heading(
        "Which is more like the case in the middle?",
        "Go by your own judgement. A marked value differs from the middle one.",
      ),
      stage,
      h("div.dock.answers", {}, [...buttons.values()], progress.brief),
    ),
    side,
  );
}

function progressCard() {
  const brief = h("span.brief.muted.small"); // on a phone, where the card is out of sight
  const [figures, bar, advice] = [h("p.figures"), meter(0), h("p.advice", { role: "status" })];

  function update({ settled, feedback_count }) {
    const isEarly = feedback_count < FEWEST_ANSWERS;
    const isEnough = !isEarly && settled >= SETTLED;
    show(
      figures,
      h("b", {}, counted(feedback_count, "answer")),
      h("span", {}, `${percent(settled)} settled`),
    );
    show(
      brief,
      `${feedback_count.toLocaleString("en")} · ${isEnough ? "enough" : `${percent(settled)} settled`}`,
    );
    setStyle(bar.firstChild, { width: `${settled * 100}%` });
    advice.classList.toggle("enough", isEnough);
    if (isEnough)
      advice.textContent = "More answers will add little. If it stays here, you can stop.";
    else if (isEarly)
      advice.textContent = `Go on: it takes ${FEWEST_ANSWERS} answers or more to tell.`;
    else if (settled < NEARLY_SETTLED)
      advice.textContent = `Go on until it stays at ${percent(SETTLED)} or more.`;
    else advice.textContent = `Nearly there: stop when it stays at ${percent(SETTLED)}.`;
  }

  return { element: h("div.stack.tight.progress", {}, figures, bar, advice), brief, update };
}
