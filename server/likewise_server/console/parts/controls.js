// Small controls that every view uses.

import { h, listen } from "../dom.js";
import { percent } from "../format.js";
import { toast } from "./dialogs.js";

export const field = (label, control) => h("label.field", {}, h("span", {}, label), control);

/** `choices` are [value, text] pairs. */
export function select(choices, chosen, properties) {
  const options = choices.map(([value, text]) =>
    h("option", { key: value, value, selected: String(value) === String(chosen) }, text),
  );
  return h("select", properties, options);
}

export const pairs = (names) => names.map((name) => [name, name]);

export const checkbox = (label, properties) =>
  h("label.inline", {}, h("input", { type: "checkbox", ...properties }), h("span", {}, label));

/** The second click of a double click, which may land on what has taken the first one's place. */
export const isRepeat = (event) => event.detail > 1;

/** A button that is busy while its action runs, and says so if that fails. */
export function button(selector, text, action, { mayRepeat, ...properties } = {}) {
  const onclick = async (event) => {
    const element = event.currentTarget;
    if (element.ariaBusy || element.ariaDisabled === "true" || (isRepeat(event) && !mayRepeat))
      return;
    element.ariaBusy = "true";
    try {
      await action(element);
    } catch (error) {
      toast(error.message, true);
    }
    element.ariaBusy = null;
  };
  return h(selector, { type: "button", onclick, ...properties }, text);
}

/** A form that is submitted once at a time. If that fails, `status` gets the `error`. */
export function form(selector, status, action, ...children) {
  const onsubmit = async (event) => {
    event.preventDefault();
    if (status.isBusy) return;
    Object.assign(status, { isBusy: true, error: null });
    try {
      await action();
    } catch (error) {
      status.error = error;
    }
    status.isBusy = false;
  };
  return h(selector, { onsubmit, "aria-busy": status.isBusy && "true" }, children);
}

/** A draft does not outlast a reload, so the browser asks first. */
export const warnOfUnsaved = () => listen("beforeunload", (event) => event.preventDefault());

/** The properties of a control whose value is that member of a draft. */
export const bound = (draft, member, event = "oninput") => ({
  value: draft[member],
  [event]: ({ target }) => (draft[member] = target.value),
});

export const ticked = (draft, member) => ({
  checked: draft[member],
  onchange: ({ target }) => (draft[member] = target.checked),
});

export const dock = (status, ...actions) =>
  h("div.dock", {}, h("div.status", { role: "status" }, status), actions);

export const notice = (...content) => h("p.notice", {}, content);

export const problem = (text) => h("p.problem", { role: "alert" }, text);

export const badge = (text, tone = "plain") => h(`span.badge.${tone}`, {}, text);

export const meter = (share) =>
  h("span.meter", { "aria-hidden": "true" }, h("span", { style: { width: `${share * 100}%` } }));

export const sharePart = (share, most = 1) =>
  h("span.share", {}, meter(share / (most || 1)), h("span", {}, percent(share)));

export const card = (title, ...children) => h("section.card", {}, h("h2", {}, title), children);

export const heading = (title, subtitle, ...actions) =>
  h(
    "div.heading",
    {},
    h("div", {}, h("h1", {}, title), subtitle && h("p.muted", {}, subtitle)),
    h("div.row", {}, actions),
  );

/** A table that scrolls sideways on its own. A title is text, or an element. */
export function table(selector, label, titles, rows) {
  const cells = titles.map((title) =>
    typeof title === "string" ? h("th", { scope: "col" }, title) : title,
  );
  return h(
    "div.scroll",
    { tabindex: 0, role: "region", "aria-label": label },
    h(selector, {}, h("thead", {}, h("tr", {}, cells)), h("tbody", {}, rows)),
  );
}
