// An editor of filters. A filter is [attribute, operator, value], and a case must pass them all.

import { h, show } from "../dom.js";
import { valueText } from "../format.js";
import { jsonParameter } from "../place.js";
import { button, select } from "./controls.js";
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

/** The complete filters in words, such as "price is at least 9000". */
export function filtersText(base, filters) {
  const inWords = ([name, operator, value]) => {
    const test = OPERATORS[base.types.get(name) ?? "category"]?.[operator] ?? operator;
    return `${name} ${PRESENCE[operator] ?? `${test} ${valueText(value, base.types.get(name))}`}`;
  };
  return filters
    .filter((filter) => whereOf(base, [filter]))
    .map(inWords)
    .join(", and ");
}

/** Changes `filters` in place, and calls `onChange` after each change. */
export function filterEditor(base, filters, onChange) {
  const id = { name: base.idColumn, type: "category", least: null, common: [] };
  const attributes = new Map([...base.attributes, id].map((each) => [each.name, each]));
  const operatorsOf = (name) => ({ ...OPERATORS[attributes.get(name)?.type], ...PRESENCE });
  const fresh = (name) => [name, Object.keys(operatorsOf(name))[0], null];
  const element = h("div.filters");
  const change = (start, count, ...added) => {
    filters.splice(start, count, ...added);
    render();
    onChange();
  };

  function row([name, operator, value], place) {
    const names = [...new Set([...attributes.keys(), name])].map((each) => [each, each]);
    const keyed = (label) => ({ "aria-label": label, "data-key": `${label} ${place}` });
    const attribute = attributes.get(name) ?? id;
    const entered = operator in PARTS ? { ...attribute, type: "member" } : attribute;
    const onValue = (given) => {
      filters[place][2] = given;
      onChange();
    };
    const remove = () => {
      change(place, 1);
      element.lastChild.focus();
    };
    return h(
      "div.filter",
      {},
      select(names, name, {
        ...keyed("Filter attribute"),
        onchange: ({ target }) => change(place, 1, fresh(target.value)),
      }),
      select(Object.entries(operatorsOf(name)), operator, {
        ...keyed("Filter test"),
        onchange: ({ target }) => change(place, 1, [name, target.value, filters[place][2]]),
      }),
      !(operator in PRESENCE) && valueInput(base, entered, value, onValue, keyed("Filter value")),
      button("button.quiet", "×", remove, keyed("Remove the filter")),
    );
  }

  function render() {
    const add = () => change(filters.length, 0, fresh([...attributes.keys()][0]));
    const key = { "data-key": `Filter attribute ${filters.length}` };
    show(element, filters.map(row), button("button.link", "+ Add a filter", add, key));
  }

  render();
  return element;
}
