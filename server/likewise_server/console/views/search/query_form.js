// The values that are searched for, always in the schema's order, and which to fill in next.

import { h, show } from "../../dom.js";
import { button, card } from "../../parts/controls.js";
import { whereOf } from "../../parts/filters.js";
import { folding } from "../../parts/folding.js";
import { inTurn } from "../../timing.js";
import { queryOf } from "./state.js";
import { wishField } from "./wish_field.js";

const FIELDS_SHOWN = 8;
const SUGGESTED = 3;

export function queryForm(base, search, onChange) {
  const values = new Map(Object.entries(search.query));
  const inUse = new Set(values.keys()); // these are never folded away
  const fields = new Map(base.compared.map((attribute) => [attribute.name, fieldFor(attribute)]));
  const list = h("div.fields", {}, [...fields.values()]);
  const stays = (row) => [...inUse].some((name) => fields.get(name) === row);
  const folded = folding(list, FIELDS_SHOWN, "attributes", stays);
  const next = h("div.row.next");

  function fieldFor(attribute) {
    return wishField(base, attribute, values.get(attribute.name), (value) => {
      inUse.add(attribute.name);
      if (value === undefined) values.delete(attribute.name);
      else values.set(attribute.name, value);
      onChange(Object.fromEntries(values));
    });
  }

  function narrow() {
    const sought = finder.value.trim().toLowerCase();
    const found = [...fields].filter(([name]) => name.toLowerCase().includes(sought));
    list.replaceChildren(...found.map(([, field]) => field));
    folded.update();
  }

  function goTo(name) {
    inUse.add(name);
    finder.value = "";
    narrow();
    fields.get(name).querySelector("input, select, textarea").focus();
  }

  const suggestNext = inTurn(async () => {
    if (search.like || fields.size < 3) return;
    const request = { query: queryOf(base, search), where: whereOf(base, search.filters) };
    // It is only advice, and the search itself says what is wrong with a query.
    const { attributes = [] } = await base.post("next-attributes", request).catch(() => ({}));
    const names = attributes.filter((name) => fields.has(name)).slice(0, SUGGESTED);
    const links = names.map((name) =>
      button("button.link", name, () => goTo(name), { "data-key": name }),
    );
    show(next, names.length > 0 && [h("span.muted", {}, "Most useful next:"), links]);
  });

  const placeholder = "Find an attribute";
  const finder = h("input", {
    type: "search",
    placeholder,
    "aria-label": placeholder,
    oninput: narrow,
  });
  const content = h(
    "div.stack.tight",
    {},
    fields.size > FIELDS_SHOWN + 2 && finder,
    folded.element,
    next,
  );
  const element = search.like
    ? h(
        "details.card",
        { open: values.size > 0 },
        h("summary", {}, "But with other values"),
        content,
      )
    : card("Your case", content);
  return { element, suggestNext };
}
