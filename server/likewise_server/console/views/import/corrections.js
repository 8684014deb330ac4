// What the user has corrected in an import, and the schema that states it.

import { ordinalMeasure, parsedSchema } from "../../parts/schemas.js";

/** In place of an id column. No attribute's name starts with $. */
export const ROW_NUMBERS = "$rows";
/** In place of a time or a group. */
export const NONE = "$none";

/** What the user has said. All else stays the server's to infer. */
export class Corrections {
  id = "";
  formerId = null; // the column that gave way to row numbers, and says nothing of a case either
  solution = "";
  time = "";
  group = "";
  apart = null; // a latitude and a longitude that are not to be one place
  types = new Map();
  orders = new Map(); // of the ordinals
  isCompared = new Map();
  inferred = new Map(); // what the server made of each column before it was first corrected
  inferredPlace = null; // likewise, the coordinates that it took for one place
  json = "";

  schema() {
    const isFree = ([name]) => name !== this.id;
    const isNumbered = this.id === ROW_NUMBERS && this.formerId;
    const choices = new Map([...(isNumbered ? [[this.formerId, false]] : []), ...this.isCompared]);
    const ignore = [...choices].filter((entry) => !entry[1] && isFree(entry));
    const role = (name) => this[name] && { [name]: this[name] === NONE ? null : this[name] };
    // An empty measure is the type's default. It has an identifier compared, and it replaces a
    // measure that a myCBR project brings for the old type.
    const isMeasured = ([name, type]) =>
      choices.get(name) ?? (type === "ordinal" || !this.inferred.get(name)?.isIgnored);
    const measures = [
      ...new Set([...this.types.keys(), ...this.isCompared.keys(), ...(this.apart ?? [])]),
    ]
      .map((name) => [name, this.types.get(name)])
      .filter((entry) => isFree(entry) && isMeasured(entry))
      .filter(([name, type]) => name !== this.solution && type !== "json")
      .map(([name, type]) => [
        name,
        type === "ordinal" ? ordinalMeasure(name, this.orders.get(name)) : {},
      ]);
    const more = parsedSchema(this.json);
    return {
      ...(this.id && this.id !== ROW_NUMBERS && { id: this.id }),
      ...role("solution"),
      ...role("time"),
      ...role("group"),
      ...(ignore.length && { ignore: ignore.map(([name]) => name) }),
      ...more,
      attributes: { ...Object.fromEntries([...this.types].filter(isFree)), ...more.attributes },
      measures: { ...Object.fromEntries(measures), ...more.measures },
    };
  }
}
