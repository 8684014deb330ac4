// Numbers as people type them, with either decimal mark.

import { parse } from "./api.js";

/** Each of the `readings` is a way to write it that leaves no doubt, as [text, meaning]. */
export class Ambiguous extends Error {
  constructor(typed) {
    super("Which do you mean?");
    const [whole, fraction] = [typed.replace(/[.,]/, ""), Number(typed.replace(",", "."))];
    const isStillUnclear = /\.\d{3}$/.test(fraction);
    this.readings = [
      [whole, whole],
      [isStillUnclear ? `${fraction}0` : String(fraction), String(fraction)],
    ];
  }
}

const HAS_DECIMAL_COMMA = (1.5).toLocaleString().includes(",");
const ONE_GROUP = HAS_DECIMAL_COMMA ? /^[-+]?[1-9]\d{0,2}[.,]\d{3}$/ : /^[-+]?[1-9]\d{0,2},\d{3}$/;
const COMMAS_GROUP = /^[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?$/;
const POINTS_GROUP = /^[-+]?[1-9]\d{0,2}((\.\d{3}){2,}|(\.\d{3})+,\d*)$/;

export function toNumber(text) {
  const typed = text
    .trim()
    .replace("−", "-")
    .replace(/(?<=\d)[\s'’](?=\d{3}\b)/g, "");
  if (ONE_GROUP.test(typed)) throw new Ambiguous(typed);
  if (COMMAS_GROUP.test(typed)) return plainNumber(typed.replaceAll(",", ""), text);
  const ungrouped = POINTS_GROUP.test(typed) ? typed.replaceAll(".", "") : typed;
  return plainNumber(ungrouped.replace(",", "."), text);
}

/** With a decimal point and no groups, as in a list that has commas between its numbers. */
export function plainNumber(text, typed = text) {
  if (!/^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i.test(text) || !Number.isFinite(Number(text))) {
    throw new Error(`"${typed}" is not a number.`);
  }
  return /^-?[1-9]\d{15,}$/.test(text) ? parse(text) : Number(text);
}

/** As it would be typed here. */
export const typedNumber = (value) => (ONE_GROUP.test(value) ? `${value}0` : String(value));
