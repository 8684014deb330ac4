// The control in which a value of an attribute is entered, chosen by its type.

import { parse } from "../api.js";
import { h } from "../dom.js";
import { summary } from "../format.js";
import { select } from "./controls.js";

const MOST_IN_A_MENU = 30;

const words = (text) =>
  text
    .split(",")
    .map((word) => word.trim())
    .filter(Boolean);

function toNumber(text) {
  if (!Number.isFinite(Number(text))) throw new Error(`"${text}" is not a number.`);
  return /^-?[1-9]\d{15,}$/.test(text) ? parse(text) : Number(text);
}

function toLocation(text) {
  const [lat, lon, ...more] = words(text).map(toNumber);
  if (lon === undefined || more.length) throw new Error("Write a latitude, and a longitude.");
  return { lat, lon };
}

const LIST = { read: words, hint: "with commas between" };
const NUMBERS = { read: (text) => words(text).map(toNumber), hint: "numbers, with commas between" };
const TYPES = {
  number: { read: toNumber, input: { type: "number", step: "any" } },
  boolean: { read: (text) => text === "true" },
  datetime: { input: { type: "date" } },
  text: { hint: "any words", input: { class: "prose" } },
  set: LIST,
  sequence: LIST,
  series: NUMBERS,
  vector: NUMBERS,
  location: { read: toLocation, hint: "latitude, longitude" },
  graph: { read: parse, hint: '{"nodes": {…}, "edges": […]}' },
  json: { read: parse, hint: "JSON" },
};

function written(value, type) {
  if (value === undefined || value === null) return "";
  if (type === "location") return `${value.lat}, ${value.lon}`;
  if (Array.isArray(value) && type !== "json") return value.join(", ");
  return typeof value === "object" || type === "json" ? JSON.stringify(value) : String(value);
}

let lists = 0;

/** `onChange` gets the value, or undefined while the control is empty or its text is unfit. */
export function valueInput(base, attribute, value, onChange, properties) {
  const { read = (text) => text, hint, input } = TYPES[attribute.type] ?? {};
  const text = written(value, attribute.type);
  const oninput = ({ target }) => {
    let entered;
    try {
      entered = target.value.trim() ? read(target.value) : undefined;
      target.setCustomValidity("");
    } catch (error) {
      target.setCustomValidity(error.message);
    }
    target.title = target.validationMessage;
    onChange(entered);
  };
  const menu = menuOf(base, attribute, text);
  if (menu) return select([["", "any"], ...menu], text, { oninput, ...properties });
  const choices = base.choices(attribute);
  const list = choices.length ? `choices-${++lists}` : null;
  const placeholder = hint ?? summary(attribute);
  // A date control would drop the time of day.
  const kind = attribute.type === "datetime" && text.length > 10 ? {} : input;
  return [
    h("input", { ...kind, value: text, placeholder, list, oninput, ...properties }),
    list &&
      h(
        "datalist",
        { id: list },
        choices.map((choice) => h("option", { value: choice })),
      ),
  ];
}

function menuOf(base, attribute, current) {
  if (attribute.type === "boolean")
    return [
      ["true", "yes"],
      ["false", "no"],
    ];
  const choices = base.choices(attribute);
  const { type } = attribute;
  const areAllKnown = type === "ordinal" || (type === "category" && base.isSampledWhole);
  if (!areAllKnown || !choices.length || choices.length > MOST_IN_A_MENU) return null;
  return [...new Set([...choices, current])].filter(Boolean).map((choice) => [choice, choice]);
}
