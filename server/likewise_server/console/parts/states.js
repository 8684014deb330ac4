// What stands in place of content that is on its way, absent or failed.

import { askForToken } from "../api.js";
import { h } from "../dom.js";
import { button } from "./controls.js";

export const loading = (text = "Loading…") =>
  h("div.state.loading", { role: "status" }, h("span.spinner"), h("p", {}, text));

export const empty = (title, text, ...actions) =>
  h("div.state", {}, h("h2", {}, title), h("p.muted", {}, text), h("div.row", {}, actions));

/** What `draw` makes of `fetched` data, or else that it is on its way, or why it failed. */
export function shown({ value, error, retry }, draw, { text, wayOut } = {}) {
  if (error?.status === "FAILED_PRECONDITION") return h("p.muted", {}, error.message);
  if (error) return failed(error, retry, wayOut);
  return value === undefined ? loading(text) : [draw(value)];
}

export function failed(error, retry, wayOut) {
  return h(
    "div.state.failed",
    { role: "alert" },
    h("h2", {}, "That did not work"),
    h("p", {}, error.message),
    h(
      "div.row",
      {},
      retry && error.status !== "INVALID_ARGUMENT" && button("button", "Try again", retry),
      error.status === "PERMISSION_DENIED" &&
        button("button", "Use another token", () => askForToken()),
      wayOut,
    ),
  );
}
