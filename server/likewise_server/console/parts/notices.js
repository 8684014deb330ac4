// Bars under the header, for what holds on every page: the connection, and work that goes on.

import { h, show } from "../dom.js";

const BACK_MILLISECONDS = 6000;

const bars = new Map();

/** Shows the content in the bar of that name. Without content, the bar goes. */
export function notice(name, content, tone = "warning") {
  bars.get(name)?.remove();
  if (!content) return;
  const bar = h(`div.bar.${tone}`);
  bars.set(name, bar);
  document.getElementById("notices").append(bar);
  show(bar, content);
}

let lastProblem = false;

/** `problem` is false if the server has answered. */
export function showConnection(problem) {
  if (problem === lastProblem) return;
  lastProblem = problem;
  notice("connection", problem || "The server is back.", problem ? "bad" : "good");
  if (!problem) setTimeout(() => lastProblem || notice("connection"), BACK_MILLISECONDS);
}
