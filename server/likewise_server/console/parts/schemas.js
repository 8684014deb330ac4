// What the import and the schema's page share.

import { words } from "./value_input.js";

export const TYPES =
  "number category ordinal boolean datetime text set sequence series vector location graph json".split(
    " ",
  );

/** `typed` has the values, with commas between. */
export function ordinalMeasure(name, typed = "") {
  const order = words(typed);
  if (order.length < 2) {
    throw new Error(`Give the values of ${name} from lowest to highest, with commas between.`);
  }
  return { kind: "ordinal", order };
}

export function parsedSchema(json) {
  try {
    return JSON.parse(json.trim() || "{}") ?? {};
  } catch (error) {
    throw new Error(`The JSON under "More options" cannot be read: ${error.message}`);
  }
}
