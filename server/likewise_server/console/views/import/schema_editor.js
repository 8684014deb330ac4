// A file's columns as they were inferred, with controls to correct them.

import { h } from "../../dom.js";
import { counted, naturallySorted, percent, summary, valueText } from "../../format.js";
import {
  badge,
  button,
  card,
  checkbox,
  field,
  pairs,
  select,
  sharePart,
  table,
} from "../../parts/controls.js";
import { TYPES } from "../../parts/schemas.js";
import { NONE, ROW_NUMBERS } from "./corrections.js";

/** `isOutdated` says that `found` answers earlier corrections, some of which may be undone. */
export function schemaEditor(found, isOutdated, corrections, nameField, learnField) {
  const widest = Math.max(...found.columns.map(({ share }) => share ?? 0));
  const rows = found.columns.map((column) => row(column, found, isOutdated, corrections, widest));
  const notes = [...found.notes, ...found.decisions.map(({ finding }) => finding)];
  const titles = ["Column", "Type", "Compare", "Values", "Missing", "Part of the distance"];
  return [
    notes.length > 0 &&
      h(
        "div.notice.stack.tight",
        {},
        notes.map((note) => h("p", {}, note)),
      ),
    h(
      "section.card.fields.roomy",
      {},
      nameField,
      roles(found, corrections),
      placeChoice(found, isOutdated, corrections),
      found.schema.solution && learnField,
    ),
    found.leaks.map((leak) => leakWarning(leak, corrections)),
    card("Columns, and which to compare", table("table.schema", "Columns", titles, rows)),
    card("The first cases", preview(found)),
  ];
}

function roles({ columns, schema, id_column }, corrections) {
  const names = columns.map(({ name }) => name);
  const role = (label, member, options) => {
    const onchange = ({ target }) => {
      if (member === "id" && !corrections.id) corrections.formerId = id_column;
      corrections[member] = target.value;
    };
    return field(label, select(options, corrections[member], { onchange }));
  };
  const usualId = corrections.id ? "automatic" : id_column;
  const chosenId = corrections.id !== ROW_NUMBERS && corrections.id;
  const ids = [
    ...(usualId ? [["", usualId]] : []),
    [usualId ? ROW_NUMBERS : "", "number the rows"],
    ...pairs([...new Set([chosenId, ...names])].filter(Boolean)),
  ];
  const inferable = (label, member, candidates) => {
    const usual = corrections[member] ? "automatic" : `automatic: ${schema[member] ?? "none"}`;
    return role(label, member, [["", usual], [NONE, "none"], ...pairs(candidates)]);
  };
  const times = names.filter((name) => ["datetime", "number"].includes(schema.attributes[name]));
  return [
    role("Id column", "id", ids),
    role("Solution to predict", "solution", [["", "none"], ...pairs(names)]),
    inferable("When it happened", "time", times),
    inferable("What it is about", "group", names),
  ];
}

/** Coordinates that have measures of their own are not inferred to be a place. */
function placeChoice({ schema }, isOutdated, corrections) {
  const inferred = Object.values(schema.measures ?? {}).find(
    ({ kind, attributes }) => kind === "great_circle" && attributes?.length === 2,
  );
  const pair =
    corrections.apart ?? inferred?.attributes ?? (isOutdated && corrections.inferredPlace);
  const onchange = ({ target }) => {
    corrections.inferredPlace = pair;
    corrections.apart = target.checked ? null : pair;
  };
  return (
    pair &&
    checkbox(`${pair.join(" and ")} are one place`, { checked: !corrections.apart, onchange })
  );
}

function leakWarning({ finding, attributes }, corrections) {
  const names = attributes.join(" and ");
  const ignore = () => attributes.forEach((name) => corrections.isCompared.set(name, false));
  const advice = `If a new case will not have ${names}, predictions will be far worse than they look.`;
  return h(
    "div.notice.row",
    {},
    h("p", {}, `A possible leak: ${finding} ${advice}`),
    button("button", `Ignore ${names}`, ignore),
  );
}

function row(column, { schema }, isOutdated, corrections, widest) {
  const { name } = column;
  const inferred = schema.attributes[name];
  const original = isOutdated ? corrections.inferred.get(name) : undefined;
  const type = corrections.types.get(name) ?? original?.type ?? inferred;
  const isIgnored = original?.isIgnored ?? Boolean(schema.ignore?.includes(name));
  const isCompared = corrections.isCompared.get(name) ?? !isIgnored;
  const labelled = (label) => ({ "aria-label": `${label} ${name}` });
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
  };
  const onOrder = ({ target }) => {
    corrections.orders.set(name, target.value);
  };
  const onCompare = ({ target }) => {
    const isUndone = target.checked !== uncorrected().isIgnored && !corrections.types.has(name);
    if (isUndone) corrections.isCompared.delete(name);
    else corrections.isCompared.set(name, target.checked);
  };
  const types = pairs([...new Set([...TYPES, type])]);
  const hasOrder = type === "ordinal" && corrections.orders.has(name);
  const orderInput = {
    value: corrections.orders.get(name),
    onchange: onOrder,
    ...labelled("Order of"),
  };
  const tick = { type: "checkbox", checked: isCompared, onchange: onCompare };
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
    { key: name },
    h("th", { scope: "row" }, name),
    h("td", {}, select(types, type, { onchange: onType, ...labelled("Type of") })),
    h(
      "td",
      {},
      name === schema.solution
        ? badge("solution", "good")
        : h("input", { ...tick, ...labelled("Compare") }),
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
