// Search: the query, filters and weights beside the answer and the hits, which follow every change.

import { h } from "../../dom.js";
import { button } from "../../parts/controls.js";
import { filterEditor } from "../../parts/filters.js";
import { foldingCard, isWide } from "../../parts/folding.js";
import { shown } from "../../parts/states.js";
import { changePlace } from "../../place.js";
import { examplesCard } from "./examples.js";
import { queryForm } from "./query_form.js";
import { resultsOf } from "./results.js";
import { rulesCard } from "./rules.js";
import { weightSliders } from "./sliders.js";
import { likesOf, searchIn, valuesOf } from "./state.js";
import { varietyCard } from "./variety.js";

export function searchView(base, parameters) {
  const search = searchIn(base, parameters);
  const ids = [...likesOf(search), ...search.unlike];
  const named = base.fetched("examples", { inputs: ids }, () => base.casesById(ids));
  return shown(named, (examples) => {
    const values = valuesOf(base, search, examples);
    const { element, measures } = resultsOf(base, search, values, examples);
    const filters = filterEditor(base, search.filters, (changed) =>
      changePlace({ filters: changed }),
    );
    const toHits = () => document.querySelector(".results").scrollIntoView();
    return h(
      "div.split",
      {},
      h(
        "div.stack.side",
        {},
        examplesCard(base, search, examples),
        queryForm(base, search),
        rulesCard(base, search, values),
        foldingCard("Filters", search.filters.length > 0 || isWide(), filters),
        varietyCard(base, search),
        weightSliders(base, search.weights, measures),
        button("button.primary.to-hits", "See the hits", toHits),
      ),
      element,
    );
  });
}
