// Applies a user's edits to the schema as it is now, so that other people's changes hold too.

import { isConflict, isSame, patch } from "../../api.js";
import { readsOf, valueIn } from "../../case_base.js";
import { written } from "../../data.js";
import { h } from "../../dom.js";
import { cut } from "../../format.js";
import { ask } from "../../parts/dialogs.js";
import { ordinalMeasure } from "../../parts/schemas.js";

// The server merges these keys by name. Any other key is replaced whole.
const BY_NAME = ["attributes", "measures", "lengths", "units"];
const NOUNS = { attributes: "type", measures: "measure", lengths: "length", units: "unit" };
const MOST_TRIES = 5;

/**
 * `seen` is the schema that the user began with.
 * `edits` has the changed `rows`, the `solution` if that was changed, and `more` as it was typed.
 * Gives the server's reply, or null if the user leaves someone else's change in place.
 */
export async function updateSchema(base, seen, edits) {
  for (let tries = 1; ; tries++) {
    const now = await base.currentSchema();
    const changes = changesOf(now, edits);
    const disputed = changes.filter(
      (change) =>
        !change.isMerged &&
        ![partOf(seen, change), change.value].some((value) => isSame(value, partOf(now, change))),
    );
    if (disputed.length && !(await mayReplace(disputed, now))) return null;
    seen = now;
    const expected = changes.map((change) => ({ ...change, value: partOf(now, change) }));
    try {
      return await written(
        "cases",
        patch(base.path, { schema: nested(changes), expected: nested(expected) }),
      );
    } catch (error) {
      if (!isConflict(error) || tries === MOST_TRIES) throw error;
    }
  }
}

/** Each change has a `key`, a `name` if that key is merged by name, and a `value` or null. */
function changesOf(schema, { rows, solution, more }) {
  const changes = [];
  const [ignore, reads] = [new Set(schema.ignore), [...readsOf(schema)]];
  const removeMeasures = (name, which = () => true) => {
    for (const [title, read] of reads)
      if (read.includes(name) && which(read))
        changes.push({ key: "measures", name: title, value: null });
  };
  // An ignored attribute keeps its own measures, such as an order, until it is compared again.
  const stopComparing = (name) => {
    ignore.add(name);
    removeMeasures(name, (read) => read.length > 1);
  };
  for (const { name, type, order, isCompared } of rows) {
    if (type) {
      changes.push({ key: "attributes", name, value: type });
      removeMeasures(name);
    }
    if (order !== undefined) {
      const isOrdering = ([title, read]) => read[0] === name && schema.measures[title].order;
      const [title = name] = (!type && reads.find(isOrdering)) || [];
      const stored = type ? null : partOf(schema, { key: "measures", name: title });
      const value = { ...(stored?.order && stored), ...ordinalMeasure(name, order) };
      changes.push({ key: "measures", name: title, value });
    }
    if (isCompared) {
      ignore.delete(name);
      // The server goes on ignoring an identifier until it has a measure, even an empty one.
      const isMeasured = order !== undefined || reads.some(([, read]) => read.includes(name));
      if (!isMeasured) changes.push({ key: "measures", name, value: {} });
    } else if (isCompared === false) stopComparing(name);
  }
  if (solution !== undefined) {
    changes.push({ key: "solution", value: solution });
    if (schema.solution) ignore.add(schema.solution);
  }
  const predicted = solution === undefined ? schema.solution : solution;
  const row = rows.find(({ name }) => name === predicted);
  if (solution || row) {
    // A solution cannot have a measure unless it is ignored too, and an ordinal's order is one.
    // Each half of a place gets one when the place is removed.
    const isPaired = reads.some(([, read]) => read.length > 1 && read.includes(predicted));
    const isOrdinal = (row?.type ?? schema.attributes[predicted]) === "ordinal";
    if (isOrdinal || isPaired) stopComparing(predicted);
    else {
      ignore.delete(predicted);
      removeMeasures(predicted);
    }
  }
  if (!isSame([...ignore], schema.ignore ?? []))
    changes.push({ key: "ignore", value: [...ignore], isMerged: true });
  for (const [key, value] of Object.entries(more)) {
    if (!BY_NAME.includes(key) || typeof value !== "object") changes.push({ key, value });
    else
      for (const [name, entry] of Object.entries(value ?? {}))
        changes.push({ key, name, value: entry });
  }
  // Of several changes to one part, the last holds.
  return [...new Map(changes.map((change) => [`${change.key} ${change.name}`, change])).values()];
}

const partOf = (schema, { key, name }) =>
  name === undefined ? valueIn(schema, key) : valueIn(schema[key] ?? {}, name);

function nested(changes) {
  const schema = {};
  for (const { key, name, value } of changes)
    schema[key] = name === undefined ? value : { ...schema[key], [name]: value };
  return schema;
}

function mayReplace(changes, now) {
  const shown = (value) => h("b", {}, cut(value?.order?.join(", ") ?? plain(value ?? "none"), 200));
  const plain = (value) => (typeof value === "string" ? value : JSON.stringify(value));
  const told = changes.map((change) => {
    const { key, name, value } = change;
    const subject = name === undefined ? `The ${key}` : `The ${NOUNS[key]} of ${name}`;
    return h(
      "p",
      {},
      `${subject} is now `,
      shown(partOf(now, change)),
      ". Yours is ",
      shown(value),
      ".",
    );
  });
  const content = [h("p", {}, "Nothing is applied yet."), told];
  return ask("Someone else has changed the schema", "Replace theirs", content, {
    isDangerous: true,
  });
}
