// The schema of a live case base. Its cases and answers stay through any change.

import { h } from "../../dom.js";
import { badge, card, field, form, heading, select, table } from "../../parts/controls.js";
import { toast } from "../../parts/dialogs.js";
import { parsedSchema, TYPES } from "../../parts/schemas.js";
import { reload } from "../../place.js";
import { updateSchema } from "./schema_changes.js";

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
    const edits = {
      rows: rows.map((row) => row.edits()).filter((row) => Object.keys(row).length > 1),
      more: parsedSchema(json.value),
    };
    const added = newName.value.trim();
    if (base.types.has(added)) throw new Error(`There is an attribute "${added}" already.`);
    if (added) edits.rows.push({ name: added, type: newType.value });
    if (solution.value !== (base.solution ?? "")) edits.solution = solution.value || null;
    if (!edits.rows.length && !("solution" in edits) && !Object.keys(edits.more).length)
      return toast("Nothing was changed.");
    const updated = await updateSchema(base, edits);
    if (!updated) return;
    const { notes, case_base } = updated;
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
  const storedOrder = base.orderOf(name);
  // The alphabet is only offered for an attribute that is about to become an ordinal.
  const typedOrder = (storedOrder ?? (type === "ordinal" ? [] : base.choices(attribute))).join(
    ", ",
  );
  const order = h("input", { value: typedOrder, "aria-label": `Order of ${name}` });
  const orderField = field("From lowest to highest", order);
  const onchange = () => (orderField.hidden = menu.value !== "ordinal");
  const menu = select(pairs(types ?? [type]), type, {
    onchange,
    disabled: !types,
    "aria-label": `Type of ${name}`,
  });
  const wasCompared = base.compared.includes(attribute);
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
    /** The name, and only what the user has changed. */
    edits() {
      const isRetyped = menu.value !== type;
      const isCompared = compare.checked && name !== base.solution;
      const lacksOrder = !storedOrder && isCompared && !wasCompared;
      const isOrdered = isRetyped || lacksOrder || order.value !== typedOrder;
      return {
        name,
        ...(isRetyped && { type: menu.value }),
        ...(menu.value === "ordinal" && isOrdered && { order: order.value }),
        ...(compare.checked !== wasCompared && { isCompared }),
      };
    },
  };
}
