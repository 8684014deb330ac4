// Which hits are shown: only good matches, and ones that differ from each other.

import { h } from "../../dom.js";
import { field, pairs, select } from "../../parts/controls.js";
import { foldingCard } from "../../parts/folding.js";
import { changePlace } from "../../place.js";

const DIVERSITIES = [
  ["", "not at all"],
  [0.3, "a little"],
  [0.6, "a lot"],
];
const NOVELTIES = [
  ["", "none"],
  [0.95, "the poor ones"],
  [0.8, "all but good ones"],
];
const GROUPING_TYPES = ["category", "ordinal", "boolean"];

export function varietyCard(base, search) {
  const { distinct, diversity, max_novelty } = search;
  const names = base.attributes
    .filter(({ type }) => GROUPING_TYPES.includes(type))
    .map(({ name }) => name);
  const degree = (label, member, choices) => {
    const isListed = !search[member] || choices.some(([value]) => value === search[member]);
    const onchange = ({ target }) => changePlace({ [member]: Number(target.value) || null });
    const all = isListed ? choices : [...choices, [search[member], String(search[member])]];
    return field(label, select(all, search[member] ?? "", { onchange }));
  };
  const onchange = ({ target }) => changePlace({ distinct: target.value });
  const fields = h(
    "div.fields",
    {},
    degree("Hide weak matches", "max_novelty", NOVELTIES),
    degree("Spread the hits out", "diversity", DIVERSITIES),
    names.length > 0 &&
      field(
        "One hit for each",
        select([["", "no limit"], ...pairs(names)], distinct ?? "", { onchange }),
      ),
  );
  return foldingCard(
    "Variety and weak matches",
    Boolean(distinct || diversity || max_novelty),
    fields,
  );
}
