// What stands in place of content that is on its way, absent or failed.

import { askForToken } from "../api.js";
import { h, show } from "../dom.js";
import { button } from "./controls.js";

export const loading = (text = "Loading…") =>
  h("div.state.loading", { role: "status" }, h("span.spinner"), h("p", {}, text));

export const empty = (title, text, ...actions) =>
  h("div.state", {}, h("h2", {}, title), h("p.muted", {}, text), h("div.row", {}, actions));

/** Shows that work is under way in the element, and then its result or why it failed. */
export async function fill(element, text, work) {
  show(element, loading(text));
  try {
    show(element, await work());
  } catch (error) {
    const isBeyondUs = error.status === "FAILED_PRECONDITION";
    const again = () => fill(element, text, work);
    show(element, isBeyondUs ? h("p.muted", {}, error.message) : failed(error, again));
  }
}

export function failed(error, retry, wayOut) {
  const changeToken = async () => (await askForToken()) && retry();
  return h(
    "div.state.failed",
    { role: "alert" },
    h("h2", {}, "That did not work"),
    h("p", {}, error.message),
    h(
      "div.row",
      {},
      error.status !== "INVALID_ARGUMENT" && button("button", "Try again", retry),
      error.status === "PERMISSION_DENIED" && button("button", "Use another token", changeToken),
      wayOut,
    ),
  );
}
