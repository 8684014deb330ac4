// How many answers there are, and whether more would help.

import { h, setStyle, show } from "../../dom.js";
import { counted, percent } from "../../format.js";
import { meter } from "../../parts/controls.js";

const FEWEST_ANSWERS = 20;
const SETTLED = 0.9;
const NEARLY_SETTLED = 0.8;

export function progressCard() {
  const brief = h("span.brief.muted.small"); // on a phone, where the card is out of sight
  const [figures, bar, advice] = [h("p.figures"), meter(0), h("p.advice")];

  /** While answers are not `used`, it would mean nothing that they have settled. */
  function update({ settled, feedback_count }, areUsed) {
    const isEnough = feedback_count >= FEWEST_ANSWERS && settled >= SETTLED;
    const state = areUsed ? `${percent(settled)} settled` : "not in use";
    show(figures, h("b", {}, counted(feedback_count, "answer")), h("span", {}, state));
    show(brief, `${counted(feedback_count, "answer")} · ${areUsed && isEnough ? "enough" : state}`);
    setStyle(bar.firstChild, { width: `${settled * 100}%` });
    bar.hidden = advice.hidden = !areUsed;
    advice.classList.toggle("enough", isEnough);
    advice.textContent = adviceAt(settled, feedback_count);
  }

  return { element: h("div.stack.tight.progress", {}, figures, bar, advice), brief, update };
}

function adviceAt(settled, count) {
  if (count < FEWEST_ANSWERS) return `Go on: it takes ${FEWEST_ANSWERS} answers or more to tell.`;
  if (settled >= SETTLED) return "More answers will add little. If it stays here, you can stop.";
  if (settled < NEARLY_SETTLED) return `Go on until it stays at ${percent(SETTLED)} or more.`;
  return `Nearly there: stop when it stays at ${percent(SETTLED)}.`;
}
