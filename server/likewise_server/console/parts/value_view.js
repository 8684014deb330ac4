// A value on the page. What is too long for its place is folded, and never lost.

import { valueIn } from "../case_base.js";
import { breakable, h } from "../dom.js";
import { cut, valueText, wholeText } from "../format.js";
import { foldOf, toggle } from "./folding.js";
import { marked, startOfMatches } from "./matches.js";

const CHARACTERS_A_LINE = 60;
const LONGEST_LABEL = 60;

export const isProse = (value) =>
  typeof value === "string" && (value.length > LONGEST_LABEL || value.includes("\n"));

/** It shows about `most` characters at first, and marks the `words`. */
export function valueView(value, type, { most = 300, words, key } = {}) {
  const whole = wholeText(value, type);
  const short = isProse(value) ? excerpt(whole, most, words) : valueText(value, type);
  const drawn = (text) => (words?.size ? marked(text, words) : breakable(text));
  if (short === whole || most === Infinity) return h("span.whole-text", {}, drawn(whole));
  if (typeof value === "number") return h("span", { title: whole }, short);
  const fold = foldOf(`value ${key ?? whole}`);
  return [
    h("span.whole-text", {}, drawn(fold.isOpen ? whole : short)),
    " ",
    toggle("button.link.more", fold, "Show all", "Show less"),
  ];
}

export function attributeView(base, values, name, options) {
  const key = JSON.stringify([values[base.idColumn] ?? valueIn(values, name), name]);
  return valueView(valueIn(values, name), base.types.get(name), { key, ...options });
}

export const caseLink = (base, id, text = `Case ${id}`) =>
  h("a", { href: base.link("case", { id }) }, text);

/** From where the words match. It keeps the line breaks, but no more lines than text would fill. */
function excerpt(whole, most, words) {
  const lines = Math.ceil(most / CHARACTERS_A_LINE);
  if (whole.length <= most * 1.2 && whole.split("\n").length <= lines) return whole;
  const start = words?.size ? startOfMatches(whole, words, most) : 0;
  const rest = whole.slice(start).replace(/\n\s*\n/g, "\n");
  const length = Math.min(rest.split("\n", lines).join("\n").length, most);
  return (start ? "…" : "") + cut(rest, length);
}
