// Hits that differ from each other, and not only from the query.

import { h } from "../../dom.js";
import { field, select } from "../../parts/controls.js";

const DIVERSITIES = [
  ["", "not at all"],
  [0.3, "a little"],
  [0.6, "a lot"],
];
const GROUPING_TYPES = ["category", "ordinal", "boolean"];

export function varietyCard(base, { distinct, diversity }, change) {
  const names = base.attributes
    .filter(({ type }) => GROUPING_TYPES.includes(type))
    .map(({ name }) => name);
  const groups = [["", "no limit"], ...names.map((name) => [name, name])];
  const isListed = !diversity || DIVERSITIES.some(([value]) => value === diversity);
  const degrees = isListed ? DIVERSITIES : [...DIVERSITIES, [diversity, String(diversity)]];
  const onDistinct = ({ target }) => change({ distinct: target.value || null });
  const onDiversity = ({ target }) => change({ diversity: Number(target.value) || null });
  return h(
    "details.card",
    { open: Boolean(distinct || diversity) },
    h("summary", {}, "Variety"),
    h(
      "div.fields",
      {},
      names.length > 0 &&
        field("One hit for each", select(groups, distinct, { onchange: onDistinct })),
      field("Spread the hits out", select(degrees, diversity, { onchange: onDiversity })),
    ),
  );
}
