// A file's columns as they were inferred, with controls to correct them.

import { h } from "../dom.js";
import { counted, naturallySorted, percent, summary, valueText } from "../format.js";
import { badge, card, field, select, sharePart, table } from "../parts/controls.js";

const TYPES =
  "number category ordinal boolean datetime text set sequence series vector location graph json";

/** What the user has said. All else stays the server's to infer. */
export class Corrections {
  id = "";
  solution = "";
  types = new Map();
  orders = new Map(); // of the ordinals
  isCompared = new Map();
  json = "";

  forgetColumns() {
    Object.assign(this, new Corrections(), { json: this.json });
  }

  schema() {
    const isFree = ([name]) => name !== this.id;
    const ignore = [...this.isCompared].filter((entry) => !entry[1] && isFree(entry));
    // An empty measure is the type's default, in place of one that a myCBR project brings.
    const measures = [...this.types]
      .filter((entry) => isFree(entry) && entry[1] !== "json")
      .filter(([name]) => name !== this.solution && this.isCompared.get(name) !== false)
      .map(([name, type]) => [
        name,
        type === "ordinal" ? { kind: "ordinal", order: this.orders.get(name) } : {},
      ]);
    const more = this.#more();
    return {
      ...(this.id && { id: this.id }),
      ...(this.solution && { solution: this.solution }),
      ...(ignore.length && { ignore: ignore.map(([name]) => name) }),
      ...more,
      attributes: { ...Object.fromEntries([...this.types].filter(isFree)), ...more.attributes },
      measures: { ...Object.fromEntries(measures), ...more.measures },
    };
  }

  #more() {
    try {
      return JSON.parse(this.json.trim() || "{}") ?? {};
    } catch (error) {
      throw new Error(`The JSON under "More options" cannot be read: ${error.message}`);
    }
  }
}

export function schemaEditor(found, corrections, onChange, nameField) {
  const names = found.columns.map(({ name }) => name);
  const role = (label, member, none, choices, current) => {
    const onchange = ({ target }) => {
      corrections[member] = target.value;
      onChange();
    };
    const options = [["", none], ...choices.map((name) => [name, name])];
    return field(label, select(options, current, { onchange, "data-key": label }));
  };
  const isInferred = found.id_column && !corrections.id;
  const usualId = isInferred ? found.id_column : "automatic";
  const ids = [...new Set([corrections.id, ...names])].filter(Boolean);
  const widest = Math.max(...found.columns.map(({ share }) => share ?? 0));
  const rows = found.columns.map((column) => row(column, found, corrections, onChange, widest));
  const titles = ["Column", "Type", "Compare", "Values", "Missing", "Part of the distance"];
  return [
    found.notes.map((note) => h("p.notice", {}, note)),
    h(
      "section.card.fields",
      {},
      nameField,
      role("Id column", "id", found.id_column ? usualId : "number the rows", ids, corrections.id),
      role("Solution to predict", "solution", "none", names, corrections.solution),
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
  const onType = ({ target }) => {
    corrections.types.set(name, target.value);
    if (target.value === "ordinal" && !corrections.orders.has(name)) {
      corrections.orders.set(name, naturallySorted(column.common));
    }
    onChange();
  };
  const onOrder = ({ target }) => {
    corrections.orders.set(
      name,
      target.value.split(",").map((word) => word.trim()),
    );
    onChange();
  };
  const onCompare = ({ target }) => {
    // What was left out unasked is compared once the schema names it.
    if (target.checked && !corrections.isCompared.has(name)) corrections.types.set(name, type);
    corrections.isCompared.set(name, target.checked);
    onChange();
  };
  const types = [...new Set([...TYPES.split(" "), type])].map((each) => [each, each]);
  const order = type === "ordinal" && corrections.orders.get(name);
  const orderInput = { value: order && order.join(", "), onchange: onOrder, ...keyed("Order of") };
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
      order ? field("From lowest to highest", h("input", orderInput)) : h("span.muted", {}, values),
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
