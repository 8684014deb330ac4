// The values that are searched for, always in the schema's order, and which to fill in next.

import { afterDrawing, h } from "../../dom.js";
import { bound, button, card, notice } from "../../parts/controls.js";
import { whereOf } from "../../parts/filters.js";
import { foldingCard, foldingList } from "../../parts/folding.js";
import { changePlace, remembered } from "../../place.js";
import { askable, queryOf } from "./state.js";
import { wishField } from "./wish_field.js";

const FIELDS_SHOWN = 8;
const SUGGESTED = 3;

export function queryForm(base, search) {
  const { query, idle } = search;
  // A field that has been used is never folded away, even while it is empty.
  const form = remembered("query", { sought: "", used: new Set(Object.keys(query)) });
  const attributes = askable(base);
  const fields = attributes
    .filter(({ name }) => name.toLowerCase().includes(form.sought.trim().toLowerCase()))
    .map((attribute) =>
      wishField(base, attribute, query, (value) => {
        form.used.add(attribute.name);
        changePlace({ query: { ...query, [attribute.name]: value } });
      }),
    );
  const placeholder = "Find an attribute";
  const remove = button("button.link", "Remove", () => changePlace({ query }));
  const content = h(
    "div.stack.tight",
    {},
    idle.length > 0 && notice(`Not compared, so it plays no part: ${idle.join(", ")}. `, remove),
    attributes.length > FIELDS_SHOWN + 2 &&
      h("input", {
        type: "search",
        placeholder,
        "aria-label": placeholder,
        ...bound(form, "sought"),
      }),
    foldingList("div.fields.query", fields, FIELDS_SHOWN, "attributes", (name) =>
      form.used.has(name),
    ),
    !search.like && attributes.length >= 3 && suggestions(base, search, form),
  );
  const isInUse = Object.keys(query).length + idle.length > 0;
  return search.like
    ? foldingCard("But with other values", isInUse, content)
    : card("Your case", content);
}

/** It is only advice, so a failure is left to the search itself to explain. */
function suggestions(base, search, form) {
  const request = { query: queryOf(base, search), where: whereOf(base, search.filters) };
  const { value } = base.fetched("next attributes", { inputs: request, follows: ["model"] }, () =>
    base.post("next-attributes", request),
  );
  const goTo = (name) => () => {
    form.used.add(name);
    form.sought = "";
    const field = `.query > [data-attribute="${CSS.escape(name)}"] :is(input, select, textarea)`;
    afterDrawing(() => document.querySelector(field)?.focus());
  };
  const links = value?.attributes
    .slice(0, SUGGESTED)
    .map((name) => button("button.link", name, goTo(name), { key: name }));
  return (
    links?.length > 0 && h("div.row.next", {}, h("span.muted", {}, "Most useful next:"), links)
  );
}
