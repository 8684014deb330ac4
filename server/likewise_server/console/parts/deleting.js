// Deleting cases, which is always asked about first.

import { h } from "../dom.js";
import { counted } from "../format.js";
import { checkbox } from "./controls.js";
import { ask, toast } from "./dialogs.js";

/** True if they were deleted. */
export async function deleteCases(base, ids) {
  const what = ids.length === 1 ? `case ${ids[0]}` : counted(ids.length, "case");
  const erase = checkbox("Also erase the answers that show this data");
  const listed = ids.length > 1 ? `They are ${ids.join(", ")}. ` : "";
  const content = [h("p", {}, `${listed}This cannot be undone.`), erase];
  if (!(await ask(`Delete ${what}?`, "Delete", content, { isDangerous: true }))) return false;
  await base.delete(ids, erase.control.checked);
  toast(`Deleted ${what}.`);
  return true;
}
