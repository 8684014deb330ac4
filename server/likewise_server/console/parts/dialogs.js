// What appears over the page: questions, and short notices.

import { h, redraw } from "../dom.js";

const TOAST_MILLISECONDS = 9000;

const questions = new Set();
let [lastKey, latestToast] = [0, null];

/** Gives the values of the content's named controls if the user agrees, and otherwise null. */
export function ask(title, agreement, content, { isDangerous = false } = {}) {
  redraw();
  return new Promise((resolve) =>
    questions.add({ key: ++lastKey, title, agreement, content, isDangerous, resolve }),
  );
}

export const dialogs = () => [...questions].map(dialog);

function dialog(question) {
  const { key, title, agreement, content, isDangerous, resolve } = question;
  const end = ({ target }, values = null) => {
    target.closest("dialog").close(); // which gives the focus back
    questions.delete(question);
    resolve(values);
  };
  const onsubmit = (event) => {
    event.preventDefault();
    end(event, Object.fromEntries(new FormData(event.target)));
  };
  const after = (element) => {
    if (!question.wasOpened) element.showModal();
    question.wasOpened = true;
  };
  const actions = h(
    "div.row.end",
    {},
    h("button", { type: "button", onclick: end }, "Cancel"),
    h(isDangerous ? "button.danger" : "button.primary", {}, agreement),
  );
  const form = h("form.stack", { onsubmit }, h("h2", {}, title), content, actions);
  return h("dialog", { key, "aria-label": title, onclose: end, after }, form);
}

/** It goes by itself, so it holds no action. A failure stays until it is dismissed or replaced. */
export function toast(text, isFailure = false) {
  const own = (latestToast = { key: ++lastKey, text, isFailure });
  const close = () => {
    if (latestToast === own && !document.querySelector(".toast:is(:hover, :focus-within)"))
      latestToast = null;
    redraw();
  };
  if (!isFailure) setTimeout(close, TOAST_MILLISECONDS);
  redraw();
}

export function toasts() {
  const { key, text, isFailure } = latestToast ?? {};
  const dismiss = { "aria-label": "Dismiss", onclick: () => (latestToast = null) };
  return h(
    "div",
    { id: "toasts", role: "status" },
    text &&
      h(
        isFailure ? "div.toast.failure" : "div.toast",
        { key },
        h("span", {}, text),
        h("button.quiet", dismiss, "×"),
      ),
  );
}
