// How many answers there are, and whether more would help.

import { h } from "../../dom.js";
import { counted, percent } from "../../format.js";
import { meter } from "../../parts/controls.js";

/**
 * Gives the `element`, and a `brief` for a phone, where that is out of sight. While answers are not
 * used, it would mean nothing that they have settled.
 */
export function progressOf({ settled, feedback_count, is_enough, advice }, areUsed) {
  const [count, state] = [
    counted(feedback_count, "answer"),
    areUsed ? `${percent(settled)} settled` : "not in use",
  ];
  return {
    brief: h("span.brief.muted.small", {}, `${count} · ${areUsed && is_enough ? "enough" : state}`),
    element: h(
      "div.stack.tight.progress",
      {},
      h("p.figures", {}, h("b", {}, count), h("span", {}, state)),
      areUsed && [meter(settled), h(is_enough ? "p.advice.enough" : "p.advice", {}, advice)],
    ),
  };
}
