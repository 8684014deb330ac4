// Changing a case. Only what was changed is written, so others' changes to the rest are kept.

import { h } from "../../dom.js";
import { heading } from "../../parts/controls.js";
import { toast } from "../../parts/dialogs.js";
import { caseForm } from "./case_form.js";

export async function editCaseView(base, parameters) {
  const id = parameters.get("id") ?? "";
  const leave = () => location.replace(base.link("case", { id }));

  async function save(changes) {
    const isChanged = Object.keys(changes).length > 0;
    const notes = isChanged ? (await base.update(id, changes)).notes : [];
    toast([isChanged ? `Saved case ${id}.` : "Nothing was changed.", ...notes].join(" "));
    return id;
  }

  const form = caseForm(base, await base.case(id), save, leave);
  return h("div.stack.narrow", {}, heading(`Edit case ${id}`), form);
}
