// Changing a case. Only what was changed is written, so others' changes to the rest are kept.

import { h } from "../../dom.js";
import { updateCase } from "../../parts/case_writes.js";
import { heading } from "../../parts/controls.js";
import { toast } from "../../parts/dialogs.js";
import { caseForm } from "./case_form.js";

export async function editCaseView(base, parameters) {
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

  const form = caseForm(base, await base.case(id), save, leave);
  return h("div.stack.narrow", {}, heading(`Edit case ${id}`), form);
}
