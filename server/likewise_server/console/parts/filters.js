// An editor of filters. A filter is [attribute, operator, value], and a case must pass them all.

import { afterDrawing, h } from "../dom.js";
import { jsonParameter } from "../place.js";
import { button, pairs, select } from "./controls.js";
import { valueInput } from "./value_input.js";

const PRESENCE = { present: "has a value", missing: "has no value" };
const EQUALITY = { $eq: "is", $ne: "is not" };
const ORDER = { $gte: "is at least", $lte: "is at most" };
const PARTS = { $contains: "contains", $icontains: "contains, in any case" };
const OPERATORS = {
  number: { ...ORDER, ...EQUALITY },
  datetime: { $gte: "is from", $lte: "is until" },
  ordinal: { ...ORDER, ...EQUALITY },
  category: { ...EQUALITY, ...PARTS },
  boolean: EQUALITY,
  text: PARTS,
  set: PARTS,
  sequence: PARTS,
};

export const filtersIn = (parameters) =>
  jsonParameter(parameters, "filters", (filters) => filters.every(Array.isArray)) ?? [];

/** The filters that are complete, as the API takes them; null if there are none. */
export function whereOf(base, filters) {
  const tests = filters.flatMap(([attribute, operator, value]) => {
    if (operator in PRESENCE) return { [attribute]: { $exists: operator === "present" } };
    if (value === undefined || value === null) return [];
    const bound = operator === "$lte" ? base.upperEnd(attribute, value) : value;
    return { [attribute]: { [operator]: bound } };
  });
  return tests.length ? { $and: tests } : null;
}

/** `onChange` gets the new filters. */
export function filterEditor(base, filters, onChange) {
  const id = { name: base.idColumn, type: "category", least: null, common: [] };
  const attributes = new Map([...base.attributes, id].map((each) => [each.name, each]));
  const operatorsOf = (name) => ({ ...OPERATORS[attributes.get(name)?.type], ...PRESENCE });
  const fresh = (name) => [name, Object.keys(operatorsOf(name))[0], null];
  const focusLast = (control, selector) => {
    const editor = control.closest(".filters");
    afterDrawing(() => [...editor.querySelectorAll(selector)].at(-1).focus());
  };

  function row([name, operator, value], place) {
    const attribute = attributes.get(name) ?? id;
    const entered = operator in PARTS ? { ...attribute, type: "member" } : attribute;
    const change = (filter) => onChange(filters.with(place, filter));
    const remove = (control) => {
      focusLast(control, "button");
      onChange(filters.toSpliced(place, 1));
    };
    return h(
      "div.filter",
      {},
      select(pairs([...new Set([...attributes.keys(), name])]), name, {
        "aria-label": "Filter attribute",
        onchange: ({ target }) => change(fresh(target.value)),
      }),
      select(Object.entries(operatorsOf(name)), operator, {
        "aria-label": "Filter test",
        onchange: ({ target }) => change([name, target.value, value]),
      }),
      !(operator in PRESENCE) &&
        valueInput(base, entered, value, (given) => change([name, operator, given]), {
          name: `filter ${place} ${name}`,
          "aria-label": "Filter value",
        }),
      button("button.quiet", "×", remove, { "aria-label": "Remove the filter" }),
    );
  }

  const add = (control) => {
    focusLast(control, ".filter > :first-child");
    onChange([...filters, fresh([...attributes.keys()][0])]);
  };
  return h("div.filters", {}, filters.map(row), button("button.link", "+ Add a filter", add));
}
