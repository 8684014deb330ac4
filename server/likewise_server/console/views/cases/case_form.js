// The form for a case's values.

import { isSame } from "../../api.js";
import { valueIn } from "../../case_base.js";
import { h } from "../../dom.js";
import { cut, valueText } from "../../format.js";
import { button, dock, form, notice, problem, warnOfUnsaved } from "../../parts/controls.js";
import { titleOf, valueInput, written } from "../../parts/value_input.js";
import { arrivals, currentPlace, draftOf, dropDraft, remembered } from "../../place.js";

const AS_SOLVED =
  "A case with a solution counts as solved, and later predictions go by it. Leave it empty until it is known.";

/** `save` gets the changed values and what they were, and gives the case's id once it is stored. */
export function caseForm(base, values, save, leave, { isNew, predicted = null } = {}) {
  const { address } = currentPlace();
  // Each edit has the `text` in the control, its `value` if that can be read, and the value that
  // the user had `seen` there before.
  const edits = draftOf(address, new Map());
  const status = remembered("form");
  if (status.arrivals !== arrivals) {
    // A date control gives no text for half a date, which must not come back as an emptied value.
    for (const [name, { text }] of edits) if (text === null) edits.delete(name);
    Object.assign(status, { arrivals, wasBegun: edits.size > 0 });
  }

  if (edits.size) warnOfUnsaved();

  function fieldFor(attribute, more) {
    const { name, type } = attribute;
    const [stored, edit] = [valueIn(values, name), edits.get(name)];
    const onChange = (value, text) => {
      const isAsStored =
        text === written(stored, type) || (value !== undefined && isSame(value, stored));
      if (isAsStored) edits.delete(name);
      else edits.set(name, { text, value: value ?? null, seen: edit ? edit.seen : stored });
    };
    const options = {
      name,
      isStored: true,
      typed: edit?.text,
      "aria-label": titleOf(attribute),
      ...more,
    };
    const adopt = () => onChange(predicted, written(predicted, type));
    return h(
      "div.field",
      { key: name },
      h("span", {}, titleOf(attribute), name === base.solution && " (the solution)"),
      valueInput(base, attribute, edit ? edit.value : stored, onChange, options),
      name === base.solution &&
        predicted !== null && [
          button("button.link", `Use the predicted: ${cut(valueText(predicted, type), 30)}`, adopt),
          h("span", {}, AS_SOLVED),
        ],
    );
  }

  const submit = async () => {
    const edited = (member) =>
      Object.fromEntries([...edits].map(([name, edit]) => [name, edit[member]]));
    const saved = await save(edited("value"), edited("seen"));
    if (!saved) return;
    dropDraft(address);
    if (currentPlace().address === address) location.replace(base.link("case", { id: saved }));
  };
  const id = { name: base.idColumn, type: "category", least: null, common: [] };
  return form(
    "form.stack",
    status,
    submit,
    status.wasBegun && notice("This has what you typed before, which is not saved yet."),
    h(
      "section.card.fields.roomy",
      {},
      isNew && fieldFor(id, { placeholder: "automatic" }),
      base.attributes.map((attribute) => fieldFor(attribute)),
    ),
    dock(
      status.error && problem(status.error.message),
      button("button", "Cancel", () => dropDraft(address) && leave()),
      h("button.primary", {}, "Save"),
    ),
  );
}
