// The control in which a value of an attribute is entered, chosen by its type.

import { parse } from "../api.js";
import { h, show } from "../dom.js";
import { summary } from "../format.js";
import { plainNumber, toNumber, typedNumber } from "../numbers.js";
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
 * gets the text, or null for half a date. Text that was `typed` earlier takes the value's place.
 * For a value that `isStored`, a category need not be one that is known.
 */
export function valueInput(base, attribute, value, onChange, options = {}) {
  const { isStored, typed, ...properties } = options;
  const { read = (text) => text, hint, input } = TYPES[attribute.type] ?? {};
  const [text, id] = [typed ?? written(value, attribute.type), `control-${++controls}`];
  const problem = h("span.fault", { id: `${id}-fault`, role: "status" });
  const check = (control) => {
    let entered, fault;
    try {
      entered = control.value.trim() ? read(control.value, attribute) : undefined;
    } catch (error) {
      fault = error;
    }
    control.setCustomValidity(fault?.message ?? "");
    show(problem, fault?.message, fault?.readings?.map(offer(control)));
    return entered;
  };
  const oninput = ({ target }) =>
    onChange(check(target), target.validity.badInput ? null : target.value);
  const checked = (control) => {
    if (typed) check(control);
    return control;
  };
  const shared = { oninput, "aria-describedby": problem.id, ...properties };
  const menu = menuOf(base, attribute, text, isStored);
  if (menu) return select([["", isStored ? "no value" : "any"], ...menu], text, shared);
  const placeholder = hint ?? summary(attribute);
  if (attribute.type === "text" || text.length > LONGEST_LINE || text.includes("\n")) {
    return [checked(h("textarea.prose", { rows: 3, placeholder, ...shared }, text)), problem];
  }
  const choices = attribute.type === "number" ? [] : base.choices(attribute);
  const offered = choices.map((choice) => h("option", { value: choice }));
  const list = offered.length > 0 && h("datalist", { id: `${id}-choices` }, offered);
  // A date control would drop the time of day.
  const hasTimes = () =>
    !/^(\d{4,}-\d\d-\d\d)?$/.test(text) ||
    value?.length > 10 ||
    (isStored && /T(?!00:00:00)/.test(attribute.greatest));
  const kind = attribute.type === "datetime" && hasTimes() ? WITH_TIME : input;
  return [
    checked(h("input", { value: text, placeholder, ...kind, list: list.id, ...shared })),
    list,
    problem,
  ];
}

const offer =
  (input) =>
  ([text, meaning]) => {
    const onclick = () => {
      type(input, text);
      input.focus();
    };
    return h("button", { type: "button", onclick }, meaning);
  };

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
