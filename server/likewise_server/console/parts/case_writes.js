// Changing and deleting stored cases. Each write says what the user saw, and the server refuses it
// if someone else has changed that since. The user then sees the new values, and decides again.

import { ApiError, isConflict, isSame } from "../api.js";
import { valueIn } from "../case_base.js";
import { h } from "../dom.js";
import { counted } from "../format.js";
import { checkbox, table } from "./controls.js";
import { ask, toast } from "./dialogs.js";
import { attributeView } from "./value_view.js";

/**
 * Stores `values` in the case that the user has `seen`. Gives the server's `notes` and the values
 * that were `replaced`, or null if the user leaves someone else's in place.
 */
export async function updateCase(base, seen, values) {
  const [id, names] = [seen[base.idColumn], Object.keys(values)];
  const replaced = Object.fromEntries(names.map((name) => [name, valueIn(seen, name)]));
  try {
    return { ...(await base.update(values, { ...replaced, [base.idColumn]: id })), replaced };
  } catch (error) {
    if (!isConflict(error)) throw error;
    const now = (await base.casesById([id])).get(id);
    if (!now) throw deletedMeanwhile(id, "Nothing was saved.");
    const changed = differing(names, seen, now);
    if (!changed.length) throw error;
    // A stored value that is the user's own needs no decision. It may be from a lost reply.
    const disputed = differing(changed, values, now);
    const content = [
      h("p", {}, "Nothing is saved yet."),
      comparison(base, disputed, { "You saw": seen, Theirs: now, Yours: values }),
    ];
    const title = `Someone else has changed case ${id}`;
    const isAgreed =
      !disputed.length || (await ask(title, "Replace theirs", content, { isDangerous: true }));
    return isAgreed ? updateCase(base, now, values) : null;
  }
}

/** Asks first. The cases are as the user saw them, and each of the `kept` must still exist. */
export async function deleteCases(base, cases, kept = []) {
  const idOf = (values) => values[base.idColumn];
  const ids = cases.map(idOf);
  const what = ids.length === 1 ? `case ${ids[0]}` : counted(ids.length, "case");
  const erase = checkbox("Also erase the answers that show this data", { name: "erase" });
  const listed = ids.length > 1 ? `They are ${ids.join(", ")}. ` : "";
  const content = [h("p", {}, `${listed}This cannot be undone.`), erase];
  const agreed = await ask(`Delete ${what}?`, "Delete", content, { isDangerous: true });
  if (!agreed) return false;
  for (let expected = [...kept, ...cases]; ;) {
    try {
      await base.delete(ids, expected, "erase" in agreed);
      toast(`Deleted ${what}.`);
      return true;
    } catch (error) {
      if (!isConflict(error)) throw error;
      const now = await base.casesById(expected.map(idOf));
      const lost = kept.map(idOf).find((id) => !now.has(id));
      if (lost) throw deletedMeanwhile(lost, "So nothing more was deleted.");
      const remaining = expected.filter((seen) => now.has(idOf(seen)));
      const changes = remaining.flatMap((seen) => changesIn(base, seen, now.get(idOf(seen))));
      if (!changes.length && remaining.length === expected.length) throw error;
      const title = `Delete ${what} all the same?`;
      if (changes.length && !(await ask(title, "Delete", changes, { isDangerous: true })))
        return false;
      expected = remaining.map((seen) => now.get(idOf(seen)));
    }
  }
}

const deletedMeanwhile = (id, consequence) =>
  new ApiError("NOT_FOUND", `Someone else has deleted case ${id}. ${consequence}`);

const differing = (names, one, other) =>
  names.filter((name) => !isSame(valueIn(one, name), valueIn(other, name)));

function changesIn(base, seen, now) {
  const names = differing(Object.keys(seen), seen, now);
  if (!names.length) return [];
  return [
    h("p", {}, `Someone else has changed case ${seen[base.idColumn]}.`),
    comparison(base, names, { "You saw": seen, Now: now }),
  ];
}

/** `versions` are a case's values, by the title of their column. */
function comparison(base, names, versions) {
  const cell = (name) => (values) => h("td", {}, attributeView(base, values, name, { most: 120 }));
  const rows = names.map((name) =>
    h("tr", {}, h("th", { scope: "row" }, name), Object.values(versions).map(cell(name))),
  );
  return table("table", "What has changed", [h("td"), ...Object.keys(versions)], rows);
}
