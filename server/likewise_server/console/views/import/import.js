// From a file to a case base: shows what was inferred, takes corrections, and imports.

import { ApiError, isSame } from "../../api.js";
import { fetched, written } from "../../data.js";
import { h } from "../../dom.js";
import { counted } from "../../format.js";
import {
  bound,
  button,
  checkbox,
  dock,
  field,
  form,
  heading,
  notice,
  ticked,
} from "../../parts/controls.js";
import { toast } from "../../parts/dialogs.js";
import {
  fileInput,
  offerRemedy,
  progressOf,
  readingOptions,
  refusal,
  sendFile,
  sheetMenu,
} from "../../parts/files.js";
import { NAME_RULE } from "../../parts/header.js";
import { learnOnArrival } from "../../parts/learning.js";
import { loading } from "../../parts/states.js";
import { draftOf, dropDraft, link } from "../../place.js";
import { Corrections, ROW_NUMBERS } from "./corrections.js";
import { schemaEditor } from "./schema_editor.js";

// An address of its own, so that Back leads to the list and not out of the console.
const ADDRESS = "#/?import";
const DRAFT = "import";
const LAYOUT = ["sheet", "delimiter", "columns"]; // the settings that decide what the columns are
const UNSPLIT =
  "Only one column was found. If there are more, give the delimiter under More options.";
const EXAMPLE = '{"measures": {"price": {"kind": "linear", "scale": 20000}}}';

export const isImporting = () => Boolean(draftOf(DRAFT).file);

/** A mended version of the file on the page keeps the user's corrections. */
export function beginImport(file, fileId) {
  if (location.hash !== ADDRESS || draftOf(DRAFT).file?.name !== file.name) dropDraft(DRAFT);
  const fresh = { settings: {}, correctionsByLayout: {}, learns: true };
  Object.assign(draftOf(DRAFT, fresh), { file, fileId, error: null });
  if (location.hash !== ADDRESS) location.hash = ADDRESS;
}

export function importView() {
  const draft = draftOf(DRAFT);
  draft.corrections = correctionsOf(draft);
  const { file, settings, corrections } = draft;
  const inspection = inspected(draft);
  const isOutdated = Boolean(inspection.isStale || inspection.error);
  if (!isOutdated) takeIn(inspection.value, draft);
  // A file that is refused for a correction keeps its columns, so that the correction can be undone.
  const found = isSame(draft.last?.source, sourceOf(draft)) && draft.last.found;
  const error = inspection.error ?? draft.error;
  const size =
    found &&
    `${counted(found.case_count, "case")} with ${counted(found.columns.length, "attribute")}`;
  const name = h("input", {
    ...NAME_RULE,
    ...bound(draft, "name"),
    value: draft.name ?? found?.name,
  });
  const learn = checkbox(
    "Learn the distance from the solution, once it is imported",
    ticked(draft, "learns"),
  );
  const json = h("textarea", {
    rows: 3,
    placeholder: EXAMPLE,
    ...bound(corrections, "json", "onchange"),
  });
  const isUnsplit = found && found.columns.length === 1 && !found.id_column;
  const status =
    progressOf(draft) ||
    (inspection.isStale && h("span.muted", {}, "Checking…")) ||
    (error ? remedies(error, draft) : isUnsplit && notice(UNSPLIT));
  const cancel = () => {
    dropDraft(DRAFT);
    location.hash = "#/";
  };
  return form(
    "form.stack",
    draft,
    () => store(draft, found),
    heading(
      file.name,
      found && `${size}. Nothing is stored until you import.`,
      h("label.button", {}, fileInput(beginImport), "Choose a file"),
    ),
    h(
      "div.stack",
      { inert: draft.isBusy },
      sheetMenu(draft.sheets, settings),
      corrections.id === ROW_NUMBERS && draft.whyNumbered && notice(draft.whyNumbered),
      found
        ? schemaEditor(found, isOutdated, corrections, field("Name", name), learn)
        : !error && loading(`Reading ${file.name}…`),
      readingOptions(settings, null, field("More of the schema, as JSON", json)),
    ),
    dock(
      status,
      button("button", "Cancel", cancel, { disabled: draft.isBusy }),
      h("button.primary", { disabled: !found || draft.isBusy }, "Import"),
    ),
  );
}

const layoutOf = (settings) => JSON.stringify(LAYOUT.map((name) => settings[name] ?? ""));

/** Another layout has other columns. Its corrections are kept apart, for when the user goes back. */
function correctionsOf({ settings, correctionsByLayout, corrections }) {
  const own = (correctionsByLayout[layoutOf(settings)] ??= new Corrections());
  return Object.assign(own, { json: corrections?.json ?? "" });
}

const sourceOf = ({ fileId, settings }) => [fileId, layoutOf(settings)];

const fieldsOf = ({ settings, corrections }) => ({
  ...settings,
  number_rows: corrections.id === ROW_NUMBERS && "true",
  schema: JSON.stringify(corrections.schema()),
});

function inspected(draft) {
  const { file, fileId, corrections } = draft;
  let fields;
  try {
    fields = fieldsOf(draft);
  } catch (error) {
    return { error: new ApiError("INVALID_ARGUMENT", error.message) };
  }
  const inputs = (draft.inputs = [fileId, fields]);
  return fetched("inspection", { inputs }, async (signal) => {
    try {
      return await sendFile("inspect", file, fields, { signal });
    } catch (error) {
      // The user may have undone what was refused while the call was under way.
      if (!isSame(inputs, draft.inputs)) throw error;
      offerRemedy(draft, error);
      // A column that was only taken for the id, and repeats, gives way to numbers.
      if (!corrections.id && error.remedy?.options.includes("number_rows")) {
        corrections.id = ROW_NUMBERS;
        corrections.formerId = error.remedy.name;
        draft.whyNumbered = `${error.remedy.cause} So the rows are numbered, unless you choose another id column.`;
      }
      throw error;
    }
  });
}

/** Keeps the answer to the present corrections, which may be older than the last one to arrive. */
function takeIn(found, draft) {
  if (found === draft.last?.found) return;
  const last = { source: sourceOf(draft), found };
  Object.assign(draft, { last, sheets: found.sheets, error: null });
}

function remedies(error, { settings, corrections }) {
  // A refused file may show no columns, so the reader's remedy needs a control of its own.
  const mayRetype = error.remedy?.name && error.message.includes("category under attributes");
  const retype = () => corrections.types.set(error.remedy.name, "category");
  return [refusal(error, settings), mayRetype && button("button", "Read it as a category", retype)];
}

async function store(draft, found) {
  const [name, fields] = [draft.name ?? found.name, fieldsOf(draft)];
  const sending = sendFile(`case-bases/${name}/import`, draft.file, fields, { progress: draft });
  const { case_count } = await written("cases", sending);
  toast(`Imported ${counted(case_count, "case")} as ${name}.`);
  if (draft.learns) learnOnArrival(name);
  if (draftOf(DRAFT) !== draft) return;
  dropDraft(DRAFT);
  if (location.hash === ADDRESS) location.hash = link(name, "search");
}
