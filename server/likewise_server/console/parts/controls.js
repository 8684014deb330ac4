// Small controls that every view uses.

import { h } from "../dom.js";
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

/** A button that is busy while its action runs, and says so if that fails. */
export function button(selector, text, action, properties) {
  const element = h(selector, { type: "button", ...properties }, text);
  element.addEventListener("click", async () => {
    if (element.ariaBusy) return;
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
