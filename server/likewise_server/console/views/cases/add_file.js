// Adds a file's cases to a case base that exists, after a dry run has shown what that will do.

import { isInDoubt, requestIdIn } from "../../api.js";
import { written } from "../../data.js";
import { h } from "../../dom.js";
import { counted } from "../../format.js";
import {
  checkbox,
  dock,
  field,
  form,
  heading,
  notice,
  problem,
  select,
  ticked,
} from "../../parts/controls.js";
import { ask, toast } from "../../parts/dialogs.js";
import {
  dropZone,
  offerRemedy,
  progressOf,
  readingOptions,
  refusal,
  sendFile,
  sheetMenu,
} from "../../parts/files.js";
import { empty } from "../../parts/states.js";
import { currentPlace, remembered } from "../../place.js";

const MODES = {
  insert: "new cases: store nothing if an id is taken",
  update: "corrections: store nothing if an id is unknown",
  upsert: "new cases and corrections",
  sync: "the whole table: also delete the cases that the file lacks",
};
const MANY = "It may delete more than half of the cases";
const AS_IN_FILE =
  "Retained cases stay. Otherwise the cases become as the file has them, so an empty cell erases the stored value.";

export function addFileView(base) {
  const draft = remembered("file", { settings: {}, mode: "insert" });
  const { file, settings, mode, error, done } = draft;
  if (done) {
    const counts = effects(done).map(([title, count]) => `${title}: ${count}.`);
    const browse = h("a.button.primary", { href: base.link("cases") }, "See the cases");
    return h(
      "div.stack.narrow",
      {},
      empty(`Stored ${file.name}`, counts.join(" "), browse),
      done.notes.map(note),
    );
  }
  const forgetError = () => (draft.error = null);
  const choose = (chosen, fileId) =>
    Object.assign(draft, { file: chosen, fileId, sheets: null, error: null });
  const onchange = ({ target }) => (draft.mode = target.value);
  const advice = error && adviceOn(error, draft.inDoubt);
  const status = error
    ? advice
      ? problem(`${error.message} ${advice}`)
      : refusal(error, settings, forgetError)
    : progressOf(draft) || (file && h("span", {}, file.name));
  const rules = `You see what it will change before anything is stored. A row without ${base.idColumn} is a new case.`;
  const submit = () =>
    add(base, draft).catch((refused) => {
      offerRemedy(draft, refused);
      throw refused;
    });
  return form(
    "form.stack.narrow",
    draft,
    submit,
    heading(`Add a file to ${base.name}`, rules),
    dropZone(choose),
    sheetMenu(draft.sheets, settings, forgetError),
    h(
      "section.card.stack.tight",
      {},
      field("The rows are", select(Object.entries(MODES), mode, { onchange })),
      mayClear(mode) &&
        checkbox("An empty cell erases the stored value", ticked(draft, "clearsEmpty")),
      mode === "sync" && [
        h("p.muted", {}, AS_IN_FILE),
        checkbox(MANY, ticked(draft, "deletesMany")),
      ],
    ),
    readingOptions(settings, forgetError),
    dock(
      status,
      h("a.button", { href: base.link("cases") }, "Cancel"),
      h("button.primary", { disabled: !file || draft.isBusy }, "Add the cases"),
    ),
  );
}

const mayClear = (mode) => !["insert", "sync"].includes(mode);

async function add(base, draft) {
  const { file, fileId, mode } = draft;
  const fields = {
    ...draft.settings,
    mode,
    clear_empty: mayClear(mode) && draft.clearsEmpty && "true",
    max_deleted: mode === "sync" && draft.deletesMany && "1",
  };
  const [request_id, { address }] = [requestIdIn(draft, [fileId, fields]), currentPlace()];
  const hasLeft = () => currentPlace().address !== address;
  const send = (more) =>
    sendFile(`${base.path}/cases/import`, file, { ...fields, ...more }, { progress: draft });
  // A dry run would judge the file against itself, if the unanswered write has stored it.
  if (request_id !== draft.inDoubt) {
    const plan = await send({ dry_run: "true" });
    if (plan.notes.some((text) => text.includes("max_deleted"))) throw tooMany(plan);
    if (hasLeft() || !(await confirm(plan, file))) return;
  }
  draft.done = await written("cases", send({ request_id })).catch((error) => {
    draft.inDoubt = isInDoubt(error) ? request_id : null;
    throw error;
  });
  if (hasLeft()) toast(`Stored ${file.name} in ${base.name}.`);
}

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

const note = (text) => notice(text);
