// A file's columns as they were inferred, with controls to correct them.

import { h } from "../../dom.js";
import { counted, naturallySorted, percent, summary, valueText } from "../../format.js";
import { badge, card, field, select, sharePart, table } from "../../parts/controls.js";
import { ordinalMeasure, parsedSchema, TYPES } from "../../parts/schemas.js";

/** In place of an id column. No attribute's name starts with $. */
export const ROW_NUMBERS = "$rows";

/** What the user has said. All else stays the server's to infer. */
export class Corrections {
  id = "";
  solution = "";
  types = new Map();
  orders = new Map(); // of the ordinals
  isCompared = new Map();
  inferred = new Map(); // what the server made of each column before it was first corrected
  json = "";

  forgetColumns() {
    Object.assign(this, new Corrections(), { json: this.json });
  }

  schema() {
    const isFree = ([name]) => name !== this.id;
    const ignore = [...this.isCompared].filter((entry) => !entry[1] && isFree(entry));
    // An empty measure is the type's default. It has an identifier compared, and it replaces a
    // measure that a myCBR project brings for the old type.
    const isMeasured = ([name, type]) =>
      this.isCompared.get(name) ?? (type === "ordinal" || !this.inferred.get(name)?.isIgnored);
    const measures = [...new Set([...this.types.keys(), ...this.isCompared.keys()])]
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
      ...(this.solution && { solution: this.solution }),
      ...(ignore.length && { ignore: ignore.map(([name]) => name) }),
      ...more,
      attributes: { ...Object.fromEntries([...this.types].filter(isFree)), ...more.attributes },
      measures: { ...Object.fromEntries(measures), ...more.measures },
    };
  }
}

export function schemaEditor(found, corrections, onChange, nameField, learnField) {
  const choices = (names) => [...new Set(names)].filter(Boolean).map((name) => [name, name]);
  const names = found.columns.map(({ name }) => name);
  const role = (label, member, options) => {
    const onchange = ({ target }) => {
      corrections[member] = target.value;
      onChange();
    };
    return field(label, select(options, corrections[member], { onchange, "data-key": label }));
  };
  const usual = corrections.id ? "automatic" : found.id_column;
  const ids = [
    ...(usual ? [["", usual]] : []),
    [usual ? ROW_NUMBERS : "", "number the rows"],
    ...choices([corrections.id !== ROW_NUMBERS && corrections.id, ...names]),
  ];
  const widest = Math.max(...found.columns.map(({ share }) => share ?? 0));
  const rows = found.columns.map((column) => row(column, found, corrections, onChange, widest));
  const notes = found.notes.map((note) => h("p", {}, note));
  const titles = ["Column", "Type", "Compare", "Values", "Missing", "Part of the distance"];
  return [
    notes.length > 0 && h("div.notice.stack.tight", {}, notes),
    h(
      "section.card.fields.roomy",
      {},
      nameField,
      role("Id column", "id", ids),
      role("Solution to predict", "solution", [["", "none"], ...choices(names)]),
      found.schema.solution && learnField,
    ),
    card("Columns, and which to compare", table("table.schema", "Columns", titles, rows)),
    card("The first cases", preview(found)),
  ];
}

function row(column, { schema }, corrections, onChange, widest) {
  const { name } = column;
  const inferred = schema.attributes[name];
  const type = corrections.types.get(name) ?? inferred;
  const isIgnored = Boolean(schema.ignore?.includes(name));
  const isCompared = corrections.isCompared.get(name) ?? !isIgnored;
  const keyed = (label) => ({ "aria-label": `${label} ${name}`, "data-key": `${label} ${name}` });
  const uncorrected = () => {
    if (!corrections.inferred.has(name)) corrections.inferred.set(name, { type, isIgnored });
    return corrections.inferred.get(name);
  };
  const onType = ({ target }) => {
    if (target.value === uncorrected().type) corrections.types.delete(name);
    else corrections.types.set(name, target.value);
    if (target.value === "ordinal" && !corrections.orders.has(name)) {
      corrections.orders.set(name, naturallySorted(column.common).join(", "));
    }
    onChange();
  };
  const onOrder = ({ target }) => {
    corrections.orders.set(name, target.value);
    onChange();
  };
  const onCompare = ({ target }) => {
    const isUndone = target.checked !== uncorrected().isIgnored && !corrections.types.has(name);
    if (isUndone) corrections.isCompared.delete(name);
    else corrections.isCompared.set(name, target.checked);
    onChange();
  };
  const types = [...new Set([...TYPES, type])].map((each) => [each, each]);
  const hasOrder = type === "ordinal" && corrections.orders.has(name);
  const orderInput = {
    value: corrections.orders.get(name),
    onchange: onOrder,
    ...keyed("Order of"),
  };
  const checkbox = { type: "checkbox", checked: isCompared, onchange: onCompare };
  const warnings = [
    isIgnored &&
      column.unique &&
      !corrections.isCompared.has(name) &&
      badge("looks like an identifier"),
    isCompared && column.unique && badge("nearly unique", "warning"),
    isCompared && column.constant && badge("one value only", "warning"),
    isCompared && column.outliers > 0 && badge(counted(column.outliers, "outlier"), "warning"),
  ];
  const values = summary({ ...column, type: inferred }) + (column.common.length > 3 ? ", …" : "");
  return h(
    "tr",
    {},
    h("th", { scope: "row" }, name),
    h("td", {}, select(types, type, { onchange: onType, ...keyed("Type of") })),
    h(
      "td",
      {},
      name === schema.solution
        ? badge("solution", "good")
        : h("input", { ...checkbox, ...keyed("Compare") }),
    ),
    h(
      "td.values",
      {},
      hasOrder
        ? field("From lowest to highest", h("input", orderInput))
        : h("span.muted", {}, values),
      warnings,
    ),
    h("td.muted", {}, percent(column.missing)),
    h("td", {}, column.share !== null && sharePart(column.share, widest)),
  );
}

function preview({ id_column, columns, cases, schema }) {
  const names = [id_column, ...columns.map(({ name }) => name)].filter(Boolean);
  const cell = (values, name) =>
    valueText(Object.hasOwn(values, name) ? values[name] : null, schema.attributes[name]);
  const rows = cases.map((values) =>
    h(
      "tr",
      {},
      names.map((n) => h("td", {}, cell(values, n))),
    ),
  );
  return table("table.cases", "The first cases", names, rows);
}
