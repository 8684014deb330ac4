// The form for a case's values.

import { valueIn } from "../../case_base.js";
import { h, show } from "../../dom.js";
import { cut, valueText } from "../../format.js";
import { button, form } from "../../parts/controls.js";
import { titleOf, valueInput } from "../../parts/value_input.js";

/** `save` gets only what was changed, so that others' changes to the rest are kept. */
export function caseForm(base, values, save, cancel, { isNew, predicted = null } = {}) {
  const changes = new Map();
  const status = h("div.status");

  function fieldFor(attribute, more) {
    const { name } = attribute;
    const element = h("div.field");
    const render = (value) => {
      const onChange = (entered) => changes.set(name, entered ?? null);
      const properties = {
        isStored: true,
        "aria-label": titleOf(attribute),
        "data-key": name,
        ...more,
      };
      const adopt = () => {
        onChange(predicted);
        render(predicted);
      };
      const offer = `Use the predicted: ${cut(valueText(predicted, attribute.type), 30)}`;
      show(
        element,
        h("span", {}, titleOf(attribute), name === base.solution && " (the solution)"),
        valueInput(base, attribute, value, onChange, properties),
        name === base.solution &&
          predicted !== null &&
          button("button.link", offer, adopt, { "data-key": name }),
      );
    };
    render(valueIn(values, name));
    return element;
  }

  const id = { name: base.idColumn, type: "category", least: null, common: [] };
  const fields = [
    isNew && fieldFor(id, { placeholder: "automatic" }),
    base.attributes.map((attribute) => fieldFor(attribute)),
  ];
  return form(
    "form.stack",
    status,
    () => save(Object.fromEntries(changes)),
    h("section.card.fields.roomy", {}, fields),
    h("div.dock", {}, status, cancel, h("button.primary", {}, "Save")),
  );
}
