// What is searched for: values in a form that is made from the schema, or a stored case.

import { breakable, h } from "../dom.js";
import { card, field } from "../parts/controls.js";
import { folding } from "../parts/folding.js";
import { valueInput } from "../parts/value_input.js";

const FIELDS_SHOWN = 8;

export function queryForm(base, query, model, onChange) {
  const values = new Map(Object.entries(query));
  const isWide = base.compared.length > FIELDS_SHOWN + 2;
  const attributes = isWide ? byImportance(base, model, values) : base.compared;
  const fields = attributes.map((attribute) => {
    const onValue = (value) => {
      if (value === undefined) values.delete(attribute.name);
      else values.set(attribute.name, value);
      onChange(Object.fromEntries(values));
    };
    const title = attribute.unit ? `${attribute.name} (${attribute.unit})` : attribute.name;
    return field(title, valueInput(base, attribute, values.get(attribute.name), onValue));
  });
  const list = h("div.fields", {}, fields);
  const folded = folding(list, Math.max(FIELDS_SHOWN, values.size), "attributes");
  const narrow = ({ target }) => {
    const sought = target.value.trim().toLowerCase();
    const found = byImportance(base, model, values).filter(({ name }) =>
      name.toLowerCase().includes(sought),
    );
    list.replaceChildren(...found.map((attribute) => fields[attributes.indexOf(attribute)]));
    folded.update();
  };
  const placeholder = "Find an attribute";
  const finder = h("input", {
    type: "search",
    placeholder,
    "aria-label": placeholder,
    oninput: narrow,
  });
  return card("Your case", h("div.stack.tight", {}, isWide && finder, folded.element));
}

/** Those that the query has, and then those with the most weight. */
function byImportance(base, model, values) {
  const weights = new Map(base.compared.map(({ name }) => [name, values.has(name) ? 1 : 0]));
  for (const { measure, weight } of model.weights) {
    for (const name of base.reads.get(measure) ?? []) weights.set(name, weights.get(name) + weight);
  }
  return base.compared.toSorted((a, b) => weights.get(b.name) - weights.get(a.name));
}

export function likeCard(base, { like, filters, weights, k }, values) {
  const anew = h("a.button", { href: base.link("search") }, "New search");
  if (!values) return card(`Like case ${like}`, anew);
  const entries = base.compared.map(({ name }) => [name, values[name]]);
  const query = Object.fromEntries(entries.filter(([, value]) => value !== null));
  const facts = base.attributes.map(({ name }) =>
    h("div", {}, h("dt", {}, name), h("dd", {}, breakable(base.text(values, name)))),
  );
  const edit = h("a.button", { href: base.link("search", { query, filters, weights, k }) }, "Edit");
  return card(
    `Like: ${base.title(values)}`,
    h(
      "div.stack.tight",
      {},
      folding(h("dl.facts", {}, facts), FIELDS_SHOWN, "attributes").element,
      h("div.row", {}, edit, anew),
    ),
  );
}
