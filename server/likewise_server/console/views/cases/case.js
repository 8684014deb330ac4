// One case, with every value whole.

import { may } from "../../caller.js";
import { breakable, h } from "../../dom.js";
import { deleteCases } from "../../parts/case_writes.js";
import { badge, button, heading } from "../../parts/controls.js";
import { shown } from "../../parts/states.js";
import { titleOf } from "../../parts/value_input.js";
import { attributeView } from "../../parts/value_view.js";
import { lastPageOfCases } from "./cases.js";

export function caseView(base, parameters) {
  const id = parameters.get("id") ?? "";
  return shown(base.case(id), (values) => wholeCase(base, id, values));
}

function wholeCase(base, id, values) {
  const remove = async () =>
    (await deleteCases(base, [values])) && location.replace(lastPageOfCases(base));
  return h(
    "div.stack.narrow",
    {},
    heading(
      base.title(values),
      base.label && `Case ${id}`,
      h("a.button.primary", { href: base.link("search", { like: id }) }, "More like this"),
      may("UpdateCases") && h("a.button", { href: base.link("edit-case", { id }) }, "Edit"),
      may("DeleteCases") && button("button", "Delete", remove),
    ),
    h("section.card", {}, facts(base, values)),
  );
}

function facts(base, values) {
  const rows = base.attributes.map((attribute) =>
    h(
      "div",
      {},
      h(
        "dt",
        {},
        breakable(titleOf(attribute)),
        " ",
        attribute.name === base.solution && badge("solution", "good"),
      ),
      h("dd", {}, attributeView(base, values, attribute.name, { most: Infinity })),
    ),
  );
  return h("dl.facts.case", {}, rows);
}
