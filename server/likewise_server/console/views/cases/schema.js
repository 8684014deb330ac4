// The schema of a live case base. Its cases and answers stay through any change.

import { patch } from "../../api.js";
import { h } from "../../dom.js";
import { badge, card, field, form, heading, select, table } from "../../parts/controls.js";
import { toast } from "../../parts/dialogs.js";
import { ordinalMeasure, parsedSchema, TYPES } from "../../parts/schemas.js";
import { reload } from "../../place.js";

// Stored values can be read as another type only within such a group.
const INTERCHANGEABLE = [
  ["category", "ordinal", "text"],
  ["set", "sequence"],
];
const EXAMPLE = '{"measures": {"make": "levenshtein"}}';

const pairs = (names) => names.map((name) => [name, name]);

export function schemaView(base) {
  const rows = base.attributes.map((attribute) => attributeRow(base, attribute));
  const solution = select([["", "none"], ...pairs([...base.types.keys()])], base.solution ?? "");
  const newName = h("input", { placeholder: "its name" });
  const newType = select(pairs(TYPES.filter((type) => type !== "ordinal")), "number");
  const json = h("textarea", { rows: 3, placeholder: EXAMPLE });
  const status = h("div.status");

  async function apply() {
    const changes = changesOf(
      base,
      rows.map((row) => row.state()),
      solution.value,
    );
    const [added, more] = [newName.value.trim(), parsedSchema(json.value)];
    if (base.types.has(added)) throw new Error(`There is an attribute "${added}" already.`);
    if (added) changes.attributes.push([added, newType.value]);
    if (!changes.attributes.length && !Object.keys(more).length)
      return toast("Nothing was changed.");
    const { notes, case_base } = await patch(base.path, {
      schema: {
        ...changes,
        ...more,
        attributes: { ...Object.fromEntries(changes.attributes), ...more.attributes },
        measures: { ...Object.fromEntries(changes.measures), ...more.measures },
      },
    });
    toast(
      [`The schema is changed, and model ${case_base.model_version} is live.`, ...notes].join(" "),
    );
    reload();
  }

  const titles = ["Attribute", "Type", "Compare", "Measure"];
  const whole = h("pre", { tabindex: 0 }, JSON.stringify(base.schema, null, 2));
  return form(
    "form.stack.narrow",
    status,
    apply,
    heading(
      "Schema",
      "A change holds for every profile. Cases and answers stay, and models learn again.",
    ),
    h(
      "section.card.fields",
      {},
      field("Solution to predict", solution),
      field("New attribute", newName),
      field("Its type", newType),
    ),
    card(
      "Attributes, and which to compare",
      table(
        "table.schema",
        "Attributes",
        titles,
        rows.map((row) => row.element),
      ),
    ),
    h(
      "details.card",
      {},
      h("summary", {}, "More options"),
      h(
        "div.stack",
        {},
        field("More changes, as JSON", json),
        h("h3", {}, "The schema now"),
        whole,
      ),
    ),
    h(
      "div.dock",
      {},
      status,
      h("a.button", { href: base.link("cases") }, "Cancel"),
      h("button.primary", {}, "Apply"),
    ),
  );
}

function attributeRow(base, attribute) {
  const { name, type } = attribute;
  const measures = [...base.reads]
    .filter(([, read]) => read.includes(name))
    .map(([title]) => title);
  const types =
    type === "unknown" ? [type, ...TYPES] : INTERCHANGEABLE.find((group) => group.includes(type));
  const typedOrder = base.choices(attribute).join(", ");
  const order = h("input", { value: typedOrder, "aria-label": `Order of ${name}` });
  const orderField = field("From lowest to highest", order);
  const onchange = () => (orderField.hidden = menu.value !== "ordinal");
  const menu = select(pairs(types ?? [type]), type, {
    onchange,
    disabled: !types,
    "aria-label": `Type of ${name}`,
  });
  const wasCompared = measures.length > 0;
  const compare = h("input", {
    type: "checkbox",
    checked: wasCompared,
    "aria-label": `Compare ${name}`,
  });
  const kinds = measures.map((title) => base.schema.measures[title].kind).join(", ");
  onchange();
  return {
    element: h(
      "tr",
      {},
      h("th", { scope: "row" }, name),
      h("td", {}, menu),
      h("td", {}, name === base.solution ? badge("solution", "good") : type !== "json" && compare),
      h("td.values", {}, h("span.muted", {}, kinds), orderField),
    ),
    state: () => ({
      name,
      measures,
      type: menu.value,
      order: order.value,
      isCompared: compare.checked,
      isChanged:
        menu.value !== type || order.value !== typedOrder || compare.checked !== wasCompared,
    }),
  };
}

/** Attributes and measures are lists of entries. A measure that is null is removed. */
function changesOf(base, rows, solution) {
  const [attributes, measures] = [[], []];
  const ignore = new Set(base.schema.ignore);
  for (const { name, type, order, isCompared, isChanged, measures: titles } of rows) {
    const isSolution = name === solution;
    if (!isChanged && isSolution === (name === base.solution)) continue;
    attributes.push([name, type]);
    measures.push(...titles.map((title) => [title, null]));
    if (isCompared || isSolution) ignore.delete(name);
    else ignore.add(name);
    if (isCompared && !isSolution && type === "ordinal")
      measures.push([name, ordinalMeasure(name, order)]);
  }
  return { solution: solution || null, ignore: [...ignore], attributes, measures };
}
