// A search, as the address holds it and as the API takes it.

import { isWish } from "../../format.js";
import { filtersIn, whereOf } from "../../parts/filters.js";
import { jsonParameter } from "../../place.js";

export function searchIn(parameters) {
  const ids = (name) => jsonParameter(parameters, name, Array.isArray) ?? [];
  return {
    like: parameters.get("like"),
    also: ids("also"), // more cases to be like
    unlike: ids("unlike"),
    query: jsonParameter(parameters, "query") ?? {},
    filters: filtersIn(parameters),
    weights: jsonParameter(parameters, "weights"),
    k: jsonParameter(parameters, "k"),
    distinct: parameters.get("distinct"),
    diversity: jsonParameter(parameters, "diversity"),
  };
}

export const likesOf = ({ like, also }) => (like ? [like, ...also] : []);

/** A latitude that still awaits its longitude is nothing to search by. */
export function isEmpty(base, { like, query }) {
  const isGiven = (name) => Object.hasOwn(query, name);
  const awaits = (name) => {
    const reads = [...base.reads.values()].filter((read) => read.includes(name));
    return reads.length > 0 && !reads.some((read) => read.every(isGiven));
  };
  return !like && Object.keys(query).every(awaits);
}

/** The changes that make those the cases to be like. */
export const withLikes = ([like = null, ...also]) => ({ like, also });

export function queryOf(base, search) {
  const entries = Object.entries(search.query).map(([name, value]) => [
    name,
    value?.$lte === undefined ? value : { ...value, $lte: base.upperEnd(name, value.$lte) },
  ]);
  return Object.fromEntries(entries);
}

/** What a retrieval and a prediction share. */
export function requestOf(base, search) {
  const { like, also, unlike, filters, weights } = search;
  const examples = { like: like && also.length ? likesOf(search) : like, unlike };
  return { ...examples, query: queryOf(base, search), where: whereOf(base, filters), weights };
}

/** The values of the case that is asked about. Several examples are not one case. */
export function valuesOf(base, search, examples) {
  const example = search.also.length ? null : examples.get(search.like);
  const compared = example ? base.compared.map(({ name }) => [name, example[name]]) : [];
  const all = Object.entries({ ...Object.fromEntries(compared), ...search.query });
  return Object.fromEntries(all.filter(([, value]) => value !== null));
}

export const singleValues = (base, values) =>
  Object.fromEntries(
    Object.entries(values).filter(([name, value]) => !isWish(value, base.types.get(name))),
  );
