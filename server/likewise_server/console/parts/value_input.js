// The control in which a value of an attribute is entered, chosen by its type.

import { isSame, parse } from "../api.js";
import { h } from "../dom.js";
import { summary } from "../format.js";
import { plainNumber, toNumber, typedNumber } from "../numbers.js";
import { remembered } from "../place.js";
import { select } from "./controls.js";

const MOST_IN_A_MENU = 30;
const LONGEST_LINE = 120;

export const words = (text) =>
  text
    .split(",")
    .map((word) => word.trim())
    .filter(Boolean);

const toNumbers = (text) => words(text).map((word) => plainNumber(word));

function toLocation(text) {
  const [lat, lon, ...more] = toNumbers(text);
  if (lon === undefined || more.length) throw new Error("Write a latitude, and a longitude.");
  return { lat, lon };
}

/** The server converts a number that is given with a unit. */
function toAmount(text, { unit }) {
  const [, amount, own] = (unit && text.trim().match(/^(.*\d)\s*([^\d\s.,]\S*)$/)) || [];
  return own ? `${toNumber(amount)} ${own}` : toNumber(text);
}

function step(event) {
  const by = { ArrowUp: 1, ArrowDown: -1 }[event.key];
  if (!by || !Number.isInteger(+event.target.value)) return;
  event.preventDefault();
  type(event.target, +event.target.value + by);
}

function type(input, text) {
  input.value = text;
  input.dispatchEvent(new Event("input"));
  input.focus();
}

const WITH_TIME = { placeholder: "2024-03-01 16:00, in UTC" };
const LIST = {
  read: (text) => (text.trim().startsWith("[") ? parse(text) : words(text)),
  hint: "with commas between",
};
const NUMBERS = { read: toNumbers, hint: "numbers, with commas between" };
const TYPES = {
  // Not of the type "number", which drops a comma without a word.
  number: { read: toAmount, input: { role: "spinbutton", autocomplete: "off", onkeydown: step } },
  boolean: { read: (text) => text === "true" },
  datetime: { input: { type: "date" } },
  text: { hint: "any words" },
  set: LIST,
  sequence: LIST,
  series: NUMBERS,
  vector: NUMBERS,
  location: { read: toLocation, hint: "latitude, longitude" },
  graph: { read: parse, hint: '{"nodes": {…}, "edges": […]}' },
  json: { read: parse, hint: "JSON" },
};

/** The text that a control shows for the value. A control has no other line end than \n. */
export function written(value, type) {
  if (value === undefined || value === null) return "";
  if (type === "location") return `${value.lat}, ${value.lon}`;
  if (type === "number" && typeof value === "number") return typedNumber(value);
  const isPlainList =
    Array.isArray(value) && !value.some((item) => typeof item === "object" || /[,[]/.test(item));
  if (isPlainList && type !== "json") return value.join(", ");
  if (typeof value === "object" || type === "json") return JSON.stringify(value);
  return String(value).replace(/\r\n?/g, "\n");
}

let controls = 0;

/**
 * `onChange` gets the value, or undefined while the control is empty or its text is unfit. It also
 * gets the text, or null for half a date. Text that was `typed` on an earlier visit takes the
 * value's place. For a value that `isStored`, a category need not be one that is known.
 */
export function valueInput(base, attribute, value, onChange, options) {
  const { name, isStored, typed, ...properties } = options;
  const { hint, input } = TYPES[attribute.type] ?? {};
  const usual = typed ?? written(value, attribute.type);
  // The first text chooses the kind of control, which must not change while someone types in it.
  const draft = remembered(`input ${attribute.type} ${name}`, {
    id: `control-${++controls}`,
    first: usual,
  });
  // The user's own spelling stays for as long as it means this value.
  const text =
    draft.text !== undefined && isSame(draft.value ?? null, value ?? null) ? draft.text : usual;
  const { fault } = text === written(value, attribute.type) ? {} : reading(text, attribute);
  const oninput = ({ target }) => {
    Object.assign(draft, { text: target.value, value: reading(target.value, attribute).value });
    return onChange(draft.value, target.validity.badInput ? null : target.value);
  };
  const menu = menuOf(base, attribute, text, isStored);
  if (menu)
    return select([["", isStored ? "no value" : "any"], ...menu], text, { oninput, ...properties });
  const offer = ([clear, meaning]) => {
    const onclick = () => type(document.getElementById(draft.id), clear);
    return h("button", { type: "button", onclick }, meaning);
  };
  const faultId = `${draft.id}-fault`;
  const problem = h(
    "span.fault",
    { id: faultId, role: "status" },
    fault?.message,
    fault?.readings?.map(offer),
  );
  const shared = {
    id: draft.id,
    value: text,
    placeholder: hint ?? summary(attribute),
    "aria-describedby": faultId,
    oninput,
    after: (control) => control.setCustomValidity(fault?.message ?? ""),
  };
  if (attribute.type === "text" || draft.first.length > LONGEST_LINE || draft.first.includes("\n"))
    return [h("textarea.prose", { rows: 3, ...shared, ...properties }), problem];
  const choices = attribute.type === "number" ? [] : base.choices(attribute);
  const list = choices.length > 0 && `${draft.id}-choices`;
  // A date control would drop the time of day.
  const hasTimes = () =>
    !/^(\d{4,}-\d\d-\d\d)?$/.test(draft.first) ||
    (isStored && /T(?!00:00:00)/.test(attribute.greatest));
  const kind = attribute.type === "datetime" && hasTimes() ? WITH_TIME : input;
  return [
    h("input", { ...shared, ...kind, list, ...properties }),
    list &&
      h(
        "datalist",
        { id: list },
        choices.map((choice) => h("option", { value: choice })),
      ),
    problem,
  ];
}

function reading(text, attribute) {
  const { read = (whole) => whole } = TYPES[attribute.type] ?? {};
  try {
    return { value: text.trim() ? read(text, attribute) : undefined };
  } catch (fault) {
    return { fault };
  }
}

function menuOf(base, attribute, current, isStored) {
  if (attribute.type === "boolean") return Object.entries({ true: "yes", false: "no" });
  const choices = base.choices(attribute);
  const { type } = attribute;
  const areAllKnown =
    type === "ordinal" || (type === "category" && base.isSampledWhole && !isStored);
  if (!areAllKnown || !choices.length || choices.length > MOST_IN_A_MENU) return null;
  return [...new Set([...choices, current])].filter(Boolean).map((choice) => [choice, choice]);
}

export const titleOf = ({ name, unit }) => (unit ? `${name} (${unit})` : name);
