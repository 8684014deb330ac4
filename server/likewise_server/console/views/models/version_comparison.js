// The hits of two models for one query, side by side.

import { h, show } from "../../dom.js";
import { percent } from "../../format.js";
import { badge, card, field, select } from "../../parts/controls.js";
import { filtersIn, whereOf } from "../../parts/filters.js";
import { failed } from "../../parts/states.js";
import { jsonParameter } from "../../place.js";
import { inTurn } from "../../timing.js";
import { queryOf } from "../search/state.js";

/** The query is the link's, or else the first case. `update` takes the models to choose from. */
export function versionComparison(base, parameters) {
  const query = jsonParameter(parameters, "query");
  const where = whereOf(base, filtersIn(parameters));
  const value = parameters.get("like") ?? (query ? "" : base.firstIds[0]);
  const placeholder = query && "your search";
  const like = h("input", { value, placeholder, onchange: () => compare() });
  const [controls, results] = [h("div.fields"), h("div")];
  const chosen = [null, null]; // null follows the oldest model, and the live one
  let versions = [];

  const compare = inTurn(async () => {
    const subject =
      like.value || !query ? { like: like.value } : { query: queryOf(base, { query }) };
    try {
      const [before, after] = await Promise.all(
        versions.map((model) => base.post("retrieve", { ...subject, where, model })),
      );
      const shared = after.hits.filter(({ id }) => before.hits.some((hit) => hit.id === id));
      show(
        results,
        h(
          "p.muted",
          {},
          `They share ${shared.length} of their ${after.hits.length} nearest cases.`,
        ),
        h(
          "div.rankings",
          {},
          ranking(base, before, after, "dropped"),
          ranking(base, after, before, "new"),
        ),
      );
    } catch (error) {
      show(results, failed(error, compare));
    }
  });

  function update(models) {
    controls.hidden = models.length < 2;
    if (controls.hidden) {
      return show(results, h("p.muted", {}, "There is only one model so far. Answers make more."));
    }
    const usual = [models[0], models.find((model) => model.active)];
    const exists = (version) => models.some((model) => model.version === version);
    versions = chosen.map((version, side) => (exists(version) ? version : usual[side].version));
    const choices = models.map(({ version, active }) => [
      version,
      `Model ${version}${active ? " (live)" : ""}`,
    ]);
    const menu = (label, side) => {
      const onchange = ({ target }) => {
        chosen[side] = versions[side] = Number(target.value);
        compare();
      };
      return field(label, select(choices, versions[side], { onchange, "data-key": label }));
    };
    like.dataset.key = "like";
    show(controls, field("Like case", like), menu("First model", 0), menu("Second model", 1));
    return compare();
  }

  return { element: card("Compare two versions", h("div.stack", {}, controls, results)), update };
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
