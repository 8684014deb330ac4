// The form for a case's values.

import { valueIn } from "../../case_base.js";
import { h, show } from "../../dom.js";
import { cut, valueText } from "../../format.js";
import { button, form } from "../../parts/controls.js";
import { titleOf, valueInput } from "../../parts/value_input.js";

const drafts = new Map(); // by address: what was typed there, and neither saved nor cancelled

/** `save` gets what was changed, and gives the case's id once it is stored. */
export function caseForm(base, values, save, leave, { isNew, predicted = null } = {}) {
  const address = location.hash;
  const changes = drafts.get(address) ?? drafts.set(address, new Map()).get(address);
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
    render(changes.has(name) ? changes.get(name) : valueIn(values, name));
    return element;
  }

  const id = { name: base.idColumn, type: "category", least: null, common: [] };
  const fields = [
    isNew && fieldFor(id, { placeholder: "automatic" }),
    base.attributes.map((attribute) => fieldFor(attribute)),
  ];
  const submit = async () => {
    const saved = await save(Object.fromEntries(changes));
    if (!saved) return;
    drafts.delete(address);
    if (location.hash === address) location.replace(base.link("case", { id: saved }));
  };
  const cancel = button("button", "Cancel", () => drafts.delete(address) && leave());
  return form(
    "form.stack",
    status,
    submit,
    changes.size > 0 &&
      h("p.notice", {}, "This has what you typed before, which is not saved yet."),
    h("section.card.fields.roomy", {}, fields),
    h("div.dock", {}, status, cancel, h("button.primary", {}, "Save")),
  );
}
