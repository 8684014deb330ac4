// What appears over the page: questions, and short notices.

import { h, show } from "../dom.js";

/** True if the user agreed. */
export function ask(title, agreement, content, { isDangerous = false } = {}) {
  const refuse = h("button", { type: "button", onclick: () => dialog.close() }, "Cancel");
  const agree = h(isDangerous ? "button.danger" : "button.primary", {}, agreement);
  const onsubmit = (event) => {
    event.preventDefault();
    dialog.close("yes");
  };
  const actions = h("div.row.end", {}, refuse, agree);
  const form = h("form.stack", { onsubmit }, h("h2", {}, title), content, actions);
  const dialog = h("dialog", { "aria-label": title }, form);
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    });
  });
}

export function toast(text, action, selector = "div.toast") {
  const close = () => element.remove();
  const dismiss = h("button.quiet", { "aria-label": "Dismiss", onclick: close }, "×");
  const element = h(selector, {}, h("span", {}, text), action, dismiss);
  show(document.getElementById("toasts"), element);
  setTimeout(() => element.matches(":hover, :focus-within") || close(), 9000);
}

export const toastFailure = (error) => toast(error.message, null, "div.toast.failure");
