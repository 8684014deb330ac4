// Changing a case. Only what was changed is written, so others' changes to the rest are kept.

import { h } from "../../dom.js";
import { updateCase } from "../../parts/case_writes.js";
import { heading } from "../../parts/controls.js";
import { toast } from "../../parts/dialogs.js";
import { shown } from "../../parts/states.js";
import { remembered } from "../../place.js";
import { caseForm } from "./case_form.js";

export function editCaseView(base, parameters) {
  const id = parameters.get("id") ?? "";
  const leave = () => location.replace(base.link("case", { id }));

  async function save(changes, seen) {
    if (!Object.keys(changes).length) {
      toast("Nothing was changed.");
      return id;
    }
    const saved = await updateCase(base, { ...seen, [base.idColumn]: id }, changes);
    if (saved) toast([`Saved case ${id}.`, ...saved.notes].join(" "));
    return saved && id;
  }

  // If someone deletes the case, what the user has typed stays on the page.
  const stored = base.case(id);
  const last = remembered("edited case");
  last.values = stored.value ?? last.values;
  const known = last.values ? { value: last.values } : stored;
  const form = shown(known, (values) => caseForm(base, values, save, leave));
  return h("div.stack.narrow", {}, heading(`Edit case ${id}`), form);
}
