// Small controls that every view uses.

import { h, show } from "../dom.js";
import { percent } from "../format.js";
import { toastFailure } from "./dialogs.js";

export const field = (label, control) => h("label.field", {}, h("span", {}, label), control);

/** `choices` are [value, text] pairs. */
export function select(choices, chosen, properties) {
  const options = choices.map(([value, text]) =>
    h("option", { value, selected: String(value) === String(chosen) }, text),
  );
  return h("select", properties, options);
}

export const checkbox = (label, properties) =>
  h("label.inline", {}, h("input", { type: "checkbox", ...properties }), h("span", {}, label));

/** The second click of a double click, which may land on what has taken the first one's place. */
export const isRepeat = (event) => event.detail > 1;

/** A button that is busy while its action runs, and says so if that fails. */
export function button(selector, text, action, { mayRepeat, ...properties } = {}) {
  const element = h(selector, { type: "button", ...properties }, text);
  element.addEventListener("click", async (event) => {
    if (element.ariaBusy || (isRepeat(event) && !mayRepeat)) return;
    element.ariaBusy = "true";
    try {
      await action();
    } catch (error) {
      toastFailure(error);
    }
    element.ariaBusy = null;
  });
  return element;
}

/** A form that is submitted once at a time. `status` says why, if that fails. */
export function form(selector, status, action, ...children) {
  const onsubmit = async (event) => {
    event.preventDefault();
    if (element.ariaBusy) return;
    element.ariaBusy = "true";
    show(status);
    try {
      await action();
    } catch (error) {
      show(status, problem(error.message));
    }
    element.ariaBusy = null;
  };
  const element = h(selector, { onsubmit }, children);
  return element;
}

export const problem = (text) => h("p.problem", { role: "alert" }, text);

export const badge = (text, tone = "plain") => h(`span.badge.${tone}`, {}, text);

export const meter = (share) =>
  h("span.meter", { "aria-hidden": "true" }, h("span", { style: { width: `${share * 100}%` } }));

export const sharePart = (share, most = 1) =>
  h("span.share", {}, meter(share / (most || 1)), h("span", {}, percent(share)));

export const card = (title, ...children) => h("section.card", {}, h("h2", {}, title), children);

/** A card that starts folded on a narrow screen, unless it is in use. */
export const sideCard = (title, isInUse, content) =>
  h(
    "details.card",
    { open: isInUse || matchMedia("(width >= 900px)").matches },
    h("summary", {}, title),
    content,
  );

export const heading = (title, subtitle, ...actions) =>
  h(
    "div.heading",
    {},
    h("div", {}, h("h1", {}, title), subtitle && h("p.muted", {}, subtitle)),
    h("div.row", {}, actions),
  );

/** A table that scrolls sideways on its own. A title is text, or an element. */
export function table(selector, label, titles, rows) {
  const cells = titles.map((title) => (title.nodeType ? title : h("th", { scope: "col" }, title)));
  return h(
    "div.scroll",
    { tabindex: 0, role: "region", "aria-label": label },
    h(selector, {}, h("thead", {}, h("tr", {}, cells)), h("tbody", {}, rows)),
  );
}
