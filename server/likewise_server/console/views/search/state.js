// A search, as the address holds it and as the API takes it.

import { valueIn } from "../../case_base.js";
import { isWish } from "../../format.js";
import { filtersIn, whereOf } from "../../parts/filters.js";
import { jsonParameter } from "../../place.js";

/** `query` has what can be searched by, and `idle` names the values that no longer can. */
export function searchIn(base, parameters) {
  const given = Object.entries(jsonParameter(parameters, "query") ?? {});
  const isAsked = ([name]) => askable(base).some((attribute) => attribute.name === name);
  const ids = (name) => jsonParameter(parameters, name, Array.isArray) ?? [];
  return {
    like: parameters.get("like"),
    also: ids("also"), // more cases to be like
    unlike: ids("unlike"),
    exclude: ids("exclude"),
    query: Object.fromEntries(given.filter(isAsked)),
    idle: given.filter((entry) => !isAsked(entry)).map(([name]) => name),
    earlier: Boolean(jsonParameter(parameters, "earlier")),
    within: jsonParameter(parameters, "within") ?? {},
    filters: filtersIn(parameters),
    weights: jsonParameter(parameters, "weights"),
    k: jsonParameter(parameters, "k"),
    distinct: parameters.get("distinct"),
    diversity: jsonParameter(parameters, "diversity"),
    max_novelty: jsonParameter(parameters, "max_novelty"),
  };
}

/** A time need not be compared for a prediction to go by it. */
export const askable = (base) =>
  base.attributes.filter((each) => base.compared.includes(each) || each.name === base.schema.time);

/** A link to the search with those changes. */
export const linkTo = (base, search, changes) =>
  base.link("search", { ...search, idle: null, ...changes });

export const likesOf = ({ like, also }) => (like ? [like, ...also] : []);

/** A latitude that still awaits its longitude is nothing to search by. */
export function isEmpty(base, { like, query }) {
  const isGiven = (name) => Object.hasOwn(query, name);
  const awaits = (name) => {
    const reads = [...base.reads.values()].filter((read) => read.includes(name));
    return !reads.some((read) => read.every(isGiven));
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

/** What a retrieval and a prediction share. `values` are those of the case that is asked about. */
export function requestOf(base, search, values) {
  const { like, also, unlike, exclude, filters } = search;
  const holds = (name) => !lackingFor(base, name, values).length;
  const limits = Object.entries(search.within)
    .filter(([name, limit]) => limit !== null && holds(name))
    .map(([name, limit]) => [name, base.types.get(name) === "datetime" ? `${limit}d` : limit]);
  return {
    like: like && also.length ? likesOf(search) : like,
    unlike,
    exclude,
    query: queryOf(base, search),
    where: whereOf(base, filters),
    earlier: search.earlier && Boolean(base.schema.time) && holds(base.schema.time),
    within: limits.length ? Object.fromEntries(limits) : null,
    ...weighing(base.model, search.weights),
  };
}

/** The attributes that a limit on that attribute or place still needs one value of. */
export function lackingFor(base, name, values) {
  // A prediction without a time is for the latest case's.
  if (name === base.schema.time && base.solution && !Object.hasOwn(values, name)) return [];
  const single = singleValues(base, values);
  return (base.places.get(name) ?? [name]).filter((each) => !Object.hasOwn(single, each));
}

/** Factors on the model's own weights keep all else that it has learned, such as adjustments. */
function weighing(model, weights) {
  if (!weights) return {};
  const own = (measure) => valueIn(weights, measure) ?? 0;
  const canBoost =
    model.indexed && model.weights.every(({ measure, weight }) => weight || !own(measure));
  const factors = model.weights.map(({ measure, weight }) => [
    measure,
    weight && own(measure) / weight,
  ]);
  return canBoost ? { boost: Object.fromEntries(factors) } : { weights };
}

/** The values of the case that is asked about. Several examples are not one case. */
export function valuesOf(base, search, examples) {
  const example = search.also.length ? null : examples.get(search.like);
  const compared = example ? askable(base).map(({ name }) => [name, valueIn(example, name)]) : [];
  const all = Object.entries({ ...Object.fromEntries(compared), ...search.query });
  return Object.fromEntries(all.filter(([, value]) => value !== null));
}

export const singleValues = (base, values) =>
  Object.fromEntries(
    Object.entries(values).filter(([name, value]) => !isWish(value, base.types.get(name))),
  );
