// Adds a file's cases to a case base that exists, after a dry run has shown what that will do.

import { isInDoubt, requestIds, upload } from "../../api.js";
import { h, show } from "../../dom.js";
import { counted } from "../../format.js";
import { checkbox, field, heading, problem, select } from "../../parts/controls.js";
import { ask, toast } from "../../parts/dialogs.js";
import { dropZone, readingOptions, showProgress } from "../../parts/files.js";
import { empty } from "../../parts/states.js";

const MODES = {
  insert: "new cases: store nothing if an id is taken",
  update: "corrections: store nothing if an id is unknown",
  upsert: "new cases and corrections",
  sync: "the whole table: also delete the cases that the file lacks",
};
const MANY = "It may delete more than half of the cases";
const AS_IN_FILE =
  "Retained cases stay. Otherwise the cases become as the file has them, so an empty cell erases the stored value.";

export function addFileView(base, _, signal) {
  const status = h("div.status", { role: "status" });
  const submit = h("button.primary", { disabled: true }, "Add the cases");
  const clearEmpty = checkbox("An empty cell erases the stored value");
  const deleteMany = checkbox(MANY);
  const ofSync = h("p.muted", {}, AS_IN_FILE);
  const onchange = () => {
    clearEmpty.hidden = ["insert", "sync"].includes(mode.value);
    deleteMany.hidden = ofSync.hidden = mode.value !== "sync";
  };
  const mode = select(Object.entries(MODES), "insert", { onchange });
  const ready = () => show(status, file && h("span", {}, file.name));
  const options = readingOptions(ready);
  let [file, idOf] = [null, null];
  let inDoubt = null; // the id of a write that the user confirmed, and that got no reply
  onchange();

  function choose(chosen) {
    [file, idOf] = [chosen, requestIds()];
    submit.disabled = false;
    ready();
  }

  async function onsubmit(event) {
    event.preventDefault();
    submit.disabled = true;
    try {
      await add(file, {
        ...options.settings,
        mode: mode.value,
        clear_empty: isTicked(clearEmpty) && "true",
        max_deleted: isTicked(deleteMany) && "1",
      });
    } catch (error) {
      const advice = adviceOn(error, inDoubt);
      show(status, advice ? problem(`${error.message} ${advice}`) : options.refusal(error));
    }
    submit.disabled = false;
  }

  async function add(file, fields) {
    const request_id = idOf(fields);
    const send = (more) =>
      upload(`${base.path}/cases/import`, file, { ...fields, ...more }, showProgress(status));
    // A dry run would judge the file against itself, if the unanswered write has stored it.
    if (request_id !== inDoubt) {
      const plan = await send({ dry_run: "true" });
      if (plan.notes.some((text) => text.includes("max_deleted"))) throw tooMany(plan);
      ready();
      if (signal.aborted || !(await confirm(plan, file))) return;
    }
    const done = await send({ request_id }).catch((error) => {
      inDoubt = isInDoubt(error) ? request_id : null;
      throw error;
    });
    const browse = h("a.button.primary", { href: base.link("cases") }, "See the cases");
    if (signal.aborted) toast(`Stored ${file.name} in ${base.name}.`);
    const counts = effects(done).map(([title, count]) => `${title}: ${count}.`);
    page.replaceChildren(
      empty(`Stored ${file.name}`, counts.join(" "), browse),
      ...done.notes.map(note),
    );
  }

  const rules = `You see what it will change before anything is stored. A row without ${base.idColumn} is a new case.`;
  const page = h(
    "form.stack.narrow",
    { onsubmit },
    heading(`Add a file to ${base.name}`, rules),
    dropZone(choose, signal),
    options.sheets,
    h("section.card.stack.tight", {}, field("The rows are", mode), clearEmpty, ofSync, deleteMany),
    options.element,
    h("div.dock", {}, status, h("a.button", { href: base.link("cases") }, "Cancel"), submit),
  );
  return page;
}

const isTicked = (box) => !box.hidden && box.control.checked;

const tooMany = ({ deleted }) =>
  new Error(
    `This would delete ${counted(deleted, "case")}, as a file that was cut short would. ` +
      `Nothing was stored. If that is meant, tick "${MANY}".`,
  );

const effects = ({ added, changed, unchanged, deleted, emptied }) =>
  Object.entries({
    "Cases added": added,
    "Cases changed": changed,
    "Cases unchanged": unchanged,
    "Cases deleted": deleted,
    "Values emptied": emptied,
  }).map(([title, count]) => [title, count.toLocaleString("en")]);

function confirm(plan, file) {
  const rows = effects(plan).map(([title, count]) =>
    h("tr", {}, h("th", { scope: "row" }, title), h("td.number", {}, count)),
  );
  const kept = `The file's empty cells leave ${counted(plan.kept, "stored value")} in place.`;
  const content = [
    h("table", {}, h("tbody", {}, rows)),
    plan.kept > 0 && h("p.muted", {}, kept),
    plan.notes.map(note),
  ];
  const isDangerous = plan.deleted > 0 || plan.emptied > 0;
  return ask(`Store ${file.name}?`, "Store", content, { isDangerous });
}

function adviceOn(error, inDoubt) {
  if (inDoubt && isInDoubt(error))
    return "The file may be stored already. Add it again: it counts only once.";
  if (error.status === "ALREADY_EXISTS")
    return "To change those cases, say above what the rows are.";
  const isUnknown = error.message.includes("no such attribute");
  return isUnknown && "Remove that column, or add it to the schema first.";
}

const note = (text) => h("p.notice", {}, text);
