// The form for a case's values.

import { isSame, valueIn } from "../../case_base.js";
import { h, show } from "../../dom.js";
import { cut, valueText } from "../../format.js";
import { button, form } from "../../parts/controls.js";
import { titleOf, valueInput, written } from "../../parts/value_input.js";

// By address, the edits that were neither saved nor cancelled. Each has the `text` in the control,
// its `value` if it can be read, and the value that the user had `seen` there before.
const drafts = new Map();

/** `save` gets the changed values and what they were, and gives the case's id once it is stored. */
export function caseForm(base, values, save, leave, { isNew, predicted = null } = {}) {
  const address = location.hash;
  // A date control gives no text for half a date, which must not come back as an emptied value.
  const edits = new Map([...(drafts.get(address) ?? [])].filter(([, { text }]) => text !== null));
  drafts.set(address, edits);
  const status = h("div.status");

  function fieldFor(attribute, more) {
    const { name } = attribute;
    const element = h("div.field");
    const stored = valueIn(values, name);
    const seen = edits.has(name) ? edits.get(name).seen : stored;
    const onChange = (value, text) => {
      const isAsStored =
        text === written(stored, attribute.type) || (value !== undefined && isSame(value, stored));
      if (isAsStored) edits.delete(name);
      else edits.set(name, { text, value: value ?? null, seen });
    };
    const render = () => {
      const properties = {
        isStored: true,
        typed: edits.get(name)?.text,
        "aria-label": titleOf(attribute),
        "data-key": name,
        ...more,
      };
      const adopt = () => {
        onChange(predicted, written(predicted, attribute.type));
        render();
      };
      const offer = `Use the predicted: ${cut(valueText(predicted, attribute.type), 30)}`;
      show(
        element,
        h("span", {}, titleOf(attribute), name === base.solution && " (the solution)"),
        valueInput(base, attribute, stored, onChange, properties),
        name === base.solution &&
          predicted !== null &&
          button("button.link", offer, adopt, { "data-key": name }),
      );
    };
    render();
    return element;
  }

  const id = { name: base.idColumn, type: "category", least: null, common: [] };
  const fields = [
    isNew && fieldFor(id, { placeholder: "automatic" }),
    base.attributes.map((attribute) => fieldFor(attribute)),
  ];
  const submit = async () => {
    const edited = (key) => Object.fromEntries([...edits].map(([name, edit]) => [name, edit[key]]));
    const saved = await save(edited("value"), edited("seen"));
    if (!saved) return;
    drafts.delete(address);
    if (location.hash === address) location.replace(base.link("case", { id: saved }));
  };
  const cancel = button("button", "Cancel", () => drafts.delete(address) && leave());
  return form(
    "form.stack",
    status,
    submit,
    edits.size > 0 && h("p.notice", {}, "This has what you typed before, which is not saved yet."),
    h("section.card.fields.roomy", {}, fields),
    h("div.dock", {}, status, cancel, h("button.primary", {}, "Save")),
  );
}
