// The hits of two models for one query, side by side.

import { h } from "../../dom.js";
import { percent } from "../../format.js";
import { badge, bound, card, field, select } from "../../parts/controls.js";
import { whereOf } from "../../parts/filters.js";
import { shown } from "../../parts/states.js";
import { remembered } from "../../place.js";
import { queryOf, searchIn } from "../search/state.js";

const TITLE = "Compare two versions";

/** The query is the link's, or else the first case. */
export function versionComparison(base, parameters, models) {
  if (models.length < 2)
    return card(TITLE, h("p.muted", {}, "There is only one model so far. Answers make more."));
  const search = searchIn(base, parameters);
  const hasQuery = Object.keys(search.query).length > 0;
  // A side that the user has not chosen follows the oldest model, or the live one.
  const draft = remembered("comparison", {
    like: search.like ?? (hasQuery ? "" : base.firstIds[0]),
    sides: [],
  });
  const usual = [models[0], models.find((model) => model.active)];
  const versions = usual.map(
    (model, side) => (models.find(({ version }) => version === draft.sides[side]) ?? model).version,
  );
  const query = draft.like === (search.like ?? "") ? queryOf(base, search) : {};
  const request = { like: draft.like || null, query, where: whereOf(base, search.filters) };
  const found = base.fetched("comparison", { inputs: [request, versions] }, () =>
    Promise.all(versions.map((model) => base.post("retrieve", { ...request, model }))),
  );
  const choices = models.map(({ version, active }) => [
    version,
    `Model ${version}${active ? " (live)" : ""}`,
  ]);
  const menu = (label, side) =>
    field(
      label,
      select(choices, versions[side], {
        onchange: ({ target }) => (draft.sides[side] = Number(target.value)),
      }),
    );
  const like = h("input", {
    placeholder: hasQuery && "your search",
    ...bound(draft, "like", "onchange"),
  });
  const rankings = ([before, after]) => {
    const shared = after.hits.filter(({ id }) => before.hits.some((hit) => hit.id === id));
    return [
      h("p.muted", {}, `They share ${shared.length} of their ${after.hits.length} nearest cases.`),
      h(
        "div.rankings",
        {},
        ranking(base, before, after, "dropped"),
        ranking(base, after, before, "new"),
      ),
    ];
  };
  const controls = h(
    "div.fields",
    {},
    field("Like case", like),
    menu("First model", 0),
    menu("Second model", 1),
  );
  return card(TITLE, h("div.stack", {}, controls, h("div", {}, shown(found, rankings))));
}

function ranking(base, { hits, model_version }, other, absent) {
  const items = hits.map((hit, place) => {
    const elsewhere = other.hits.findIndex(({ id }) => id === hit.id);
    const rise = elsewhere - place;
    const moved = absent === "new" && rise !== 0 && badge(rise > 0 ? `↑ ${rise}` : `↓ ${-rise}`);
    return h(
      "li",
      {},
      h("span.rank", {}, place + 1),
      h("a.name", { href: base.link("search", { like: hit.id }) }, base.title(hit.case)),
      elsewhere < 0 ? badge(absent, absent === "new" ? "good" : "plain") : moved,
      h("span.figure", { title: "Similarity" }, percent(hit.similarity)),
    );
  });
  return h("div", {}, h("h3", {}, `Model ${model_version}`), h("ol", {}, items));
}
