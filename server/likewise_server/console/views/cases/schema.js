// The schema of a live case base. Its cases and answers stay through any change.

import { h } from "../../dom.js";
import {
  badge,
  bound,
  button,
  card,
  dock,
  field,
  form,
  heading,
  pairs,
  problem,
  select,
  table,
  warnOfUnsaved,
} from "../../parts/controls.js";
import { toast } from "../../parts/dialogs.js";
import { foldingCard } from "../../parts/folding.js";
import { parsedSchema, TYPES } from "../../parts/schemas.js";
import { loading } from "../../parts/states.js";
import { draftOf, dropDraft, remembered } from "../../place.js";
import { updateSchema } from "./schema_changes.js";

// Stored values can be read as another type only within such a group.
const INTERCHANGEABLE = [
  ["category", "ordinal", "text"],
  ["set", "sequence"],
];
const EXAMPLE = '{"measures": {"make": "levenshtein"}}';

export function schemaView(base) {
  const key = `schema ${base.name}`;
  // `rows` has only what the user has changed, so all else follows the server's schema.
  const draft = draftOf(key, { rows: new Map(), newName: "", newType: "number", json: "" });
  // Until the schema that was just applied has come back, an edit would start from the old one.
  const status = remembered("schema");
  status.isBehind &&= base.isStale;
  const isBegun = draft.rows.size || "solution" in draft || draft.newName || draft.json;
  if (isBegun) warnOfUnsaved();
  else draft.seen = base.schema;
  if (status.isBehind) return loading();
  const rows = base.attributes.map((attribute) => attributeRow(base, attribute, draft.rows));

  async function apply() {
    const edits = {
      rows: rows.map((row) => row.edits).filter((row) => Object.keys(row).length > 1),
      more: parsedSchema(draft.json),
    };
    const added = draft.newName.trim();
    if (added === base.idColumn)
      throw new Error(`"${added}" holds the cases' ids. Choose another name.`);
    if (base.types.has(added)) throw new Error(`There is an attribute "${added}" already.`);
    if (added) edits.rows.push({ name: added, type: draft.newType });
    if ("solution" in draft && draft.solution !== (draft.seen.solution ?? ""))
      edits.solution = draft.solution || null;
    if (!edits.rows.length && !("solution" in edits) && !Object.keys(edits.more).length)
      return toast("Nothing was changed.");
    const updated = await updateSchema(base, draft.seen, edits);
    if (!updated) return;
    dropDraft(key);
    status.isBehind = true;
    const live = `The schema is changed, and model ${updated.case_base.model_version} is live.`;
    toast([live, ...updated.notes].join(" "));
  }

  const menu = (choices, member, usual) =>
    select(choices, draft[member] ?? usual, {
      onchange: ({ target }) => (draft[member] = target.value),
    });
  const cancel = () => {
    dropDraft(key);
    location.hash = base.link("cases");
  };
  const titles = ["Attribute", "Type", "Compare", "Measure"];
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
      field(
        "Solution to predict",
        menu([["", "none"], ...pairs([...base.types.keys()])], "solution", base.solution ?? ""),
      ),
      field("New attribute", h("input", { placeholder: "its name", ...bound(draft, "newName") })),
      field("Its type", menu(pairs(TYPES.filter((type) => type !== "ordinal")), "newType")),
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
    foldingCard(
      "More options",
      false,
      h(
        "div.stack",
        {},
        field(
          "More changes, as JSON",
          h("textarea", { rows: 3, placeholder: EXAMPLE, ...bound(draft, "json") }),
        ),
        h("h3", {}, "The schema now"),
        h("pre", { tabindex: 0 }, JSON.stringify(base.schema, null, 2)),
      ),
    ),
    dock(
      status.error && problem(status.error.message),
      button("button", "Cancel", cancel),
      h("button.primary", {}, "Apply"),
    ),
  );
}

/** Gives the row's `element`, and as `edits` the name with only what the user has changed. */
function attributeRow(base, attribute, changes) {
  const { name } = attribute;
  const measures = [...base.reads]
    .filter(([, read]) => read.includes(name))
    .map(([title]) => title);
  const storedOrder = base.orderOf(name);
  const stored = {
    type: attribute.type,
    isCompared: base.compared.includes(attribute),
    // The alphabet is only offered for an attribute that is about to become an ordinal.
    order: (storedOrder ?? (attribute.type === "ordinal" ? [] : base.choices(attribute))).join(
      ", ",
    ),
  };
  const { type, isCompared, order } = { ...stored, ...changes.get(name) };
  const set =
    (member, property) =>
    ({ target }) =>
      changes.set(name, { ...changes.get(name), [member]: target[property] });
  const types =
    stored.type === "unknown"
      ? [stored.type, ...TYPES]
      : INTERCHANGEABLE.find((group) => group.includes(stored.type));
  const menu = select(pairs(types ?? [type]), type, {
    onchange: set("type", "value"),
    disabled: !types,
    "aria-label": `Type of ${name}`,
  });
  const compare = h("input", {
    type: "checkbox",
    checked: isCompared,
    onchange: set("isCompared", "checked"),
    "aria-label": `Compare ${name}`,
  });
  const orderInput = h("input", {
    value: order,
    oninput: set("order", "value"),
    "aria-label": `Order of ${name}`,
  });
  const kinds = measures.map((title) => base.schema.measures[title].kind).join(", ");
  const lacksOrder = !storedOrder && isCompared && !stored.isCompared;
  const isOrdered = type !== stored.type || lacksOrder || order !== stored.order;
  return {
    element: h(
      "tr",
      { key: name },
      h("th", { scope: "row" }, name),
      h("td", {}, menu),
      h("td", {}, name === base.solution ? badge("solution", "good") : type !== "json" && compare),
      h(
        "td.values",
        {},
        h("span.muted", {}, kinds),
        type === "ordinal" && field("From lowest to highest", orderInput),
      ),
    ),
    edits: {
      name,
      ...(type !== stored.type && { type }),
      ...(type === "ordinal" && isOrdered && { order }),
      ...(isCompared !== stored.isCompared && { isCompared }),
    },
  };
}
