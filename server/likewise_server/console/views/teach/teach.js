// Teaching: one question after another, beside the live model's weights.

import { isInDoubt } from "../../api.js";
import { h, show } from "../../dom.js";
import { button, card, heading, isRepeat } from "../../parts/controls.js";
import { borrowed, learnedFrom, whyAnswersWait } from "../../parts/standing.js";
import { empty, failed, loading } from "../../parts/states.js";
import { weightsPlot } from "../../parts/weights_plot.js";
import { poll } from "../../timing.js";
import { Answers } from "./answers.js";
import { comparison } from "./comparison.js";
import { progressCard } from "./progress.js";

export async function teachView(base, _, signal) {
  const answers = Answers.of(base);
  const stage = h("section.card.question", { "aria-label": "Question" }, loading());
  const [progress, weights] = [progressCard(), weightsPlot()];
  const [live, caveat, saved] = [
    h("p.small"),
    h("p.notice", { hidden: true }),
    h("p.saved", { role: "status" }),
  ];
  const side = h(
    "div.stack.side",
    { hidden: true },
    card("Progress", progress.element, live),
    card("Weights of the live model", weights.element),
  );
  let [question, model] = [null, null];
  let isAnswered = false; // the question on the screen is, so any answer only leads on
  let isBusy = false;

  function say(text, tone, action) {
    saved.dataset.tone = tone ?? "";
    show(saved, text, action);
  }

  function present(next) {
    [question, isAnswered] = [next, false];
    side.hidden = false;
    show(stage, comparison(base, question, { left: onClick("left"), right: onClick("right") }));
    showProgress();
    if (stage.getBoundingClientRect().top < 0) scrollTo(0, 0);
  }

  function showProgress() {
    if (question && model) progress.update(question, !whyAnswersWait(base, model));
  }

  async function askNext() {
    try {
      present(await base.post("next-question"));
    } catch (error) {
      question = null;
      const isOver = error.status === "FAILED_PRECONDITION";
      show(
        stage,
        isOver ? empty("Nothing to ask", error.message) : failed(error, () => act("next")),
      );
    }
  }

  async function answer(choice) {
    if (!isAnswered) {
      say("Saving…");
      const stored = await answers.give(question, choice);
      say(stored === choice ? `Saved: ${stored}.` : `Your first answer was saved: ${stored}.`);
    } else say("That question had its answer already.");
    await askNext();
  }

  async function undo() {
    present(await answers.undo());
    say("Taken back.");
  }

  /** It does not go on by itself, or a key that was meant for this question would answer the next. */
  async function resend() {
    const [isOnScreen, choice] = [answers.unsettled.question === question, await answers.settle()];
    isAnswered ||= isOnScreen;
    say(
      `Saved after all: ${choice}. `,
      "",
      isOnScreen && button("button.link", "Next question", () => act("next")),
    );
  }

  async function next() {
    if (answers.unsettled) await resend().catch(sayFailure);
    else say("");
    await askNext();
  }

  function sayFailure(error, choice) {
    const unsettled = answers.unsettled?.choice;
    if (unsettled)
      say(`Your answer, ${unsettled}, may not be saved yet. It is sent again until it is.`, "bad");
    else if (choice !== "undo") say(`Not saved. ${error.message}`, "bad");
    else
      say(isInDoubt(error) ? "It may not be taken back yet. Undo it again." : error.message, "bad");
  }

  function isPossible(choice) {
    if (choice === "undo") return answers.canUndo;
    return Boolean({ next: true, resend: answers.unsettled ?? false }[choice] ?? question);
  }

  async function act(choice) {
    if (isBusy || !isPossible(choice)) return;
    isBusy = true;
    stage.ariaBusy = "true";
    await ({ undo, resend, next }[choice] ?? answer)(choice).catch((error) =>
      sayFailure(error, choice),
    );
    for (const [each, element] of buttons) element.ariaDisabled = String(!isPossible(each));
    isBusy = false;
    stage.ariaBusy = null;
  }

  const onClick = (choice) => (event) => isRepeat(event) || act(choice);
  const control = (choice, selector, text, keys, shownKey = keys.toUpperCase()) => {
    const properties = { onclick: onClick(choice), "aria-keyshortcuts": keys };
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
    const latest = await base.model();
    if (JSON.stringify(latest) === JSON.stringify(model)) return;
    model = latest;
    const why = whyAnswersWait(base, model) || (!base.owns(model) && borrowed(model));
    const toModels = () => h("a", { href: base.link("models") }, "See the models");
    caveat.hidden = !why;
    show(caveat, `${why} `, toModels());
    const behind = base.owns(model)
      ? `, with ${learnedFrom(model)} behind it`
      : ", from the default profile";
    show(live, `Model ${model.version} is live${behind}. `, toModels());
    weights.update(model.weights);
    showProgress();
  }

  const hasText = base.compared.some(({ type }) => type === "text");
  await Promise.all([act("next"), showLive()]);
  poll(signal, showLive);
  poll(signal, () => act("resend"), 2);
  return h(
    "div.split.reversed",
    {},
    h(
      "div.stack",
      {},
      heading(
        "Which is more like the case in the middle?",
        `Go by your own judgement. A marked value differs from the middle one.${hasText ? " Underlined words are shared with it." : ""}`,
      ),
      caveat,
      stage,
      h("div.dock.answers", {}, [...buttons.values()], progress.brief, saved),
    ),
    side,
  );
}
