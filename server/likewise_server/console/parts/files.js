// What the pages that take a file share: where to drop it, how to read it, and its progress.

import { requestId, upload } from "../api.js";
import { h, listen, redraw } from "../dom.js";
import { percent } from "../format.js";
import { remembered } from "../place.js";
import { button, field, pairs, problem, select } from "./controls.js";
import { foldingCard, foldOf } from "./folding.js";

const MORE = "More options";
const LABELS = {
  delimiter: "Delimiter",
  encoding: "Encoding",
  decimal: "Decimal mark",
  date_order: "Date order",
  missing: "Cells that mean no value",
  separator: "Between a set's items",
  columns: "Names, if it has no header",
  sheet: "Sheet",
};
// The server's messages then name the controls of these pages, and not the fields of its API.
const OPTION_NAMES = JSON.stringify({
  ...Object.fromEntries(Object.entries(LABELS).map(([name, label]) => [name, `"${label}"`])),
  id: 'under "Id column"',
  number_rows: '"number the rows" there',
  schema: `the JSON under "${MORE}"`,
});

/** `progress` is an object that gets the `share` that has been sent. */
export async function sendFile(path, file, fields, { progress, signal } = {}) {
  const onProgress = (share) => {
    progress.share = share;
    redraw();
  };
  try {
    const options = { signal, onProgress: progress && onProgress };
    return await upload(path, file, { ...fields, option_names: OPTION_NAMES }, options);
  } finally {
    delete progress?.share;
  }
}

export const progressOf = ({ share }) =>
  share !== undefined && [
    h("progress", { key: share < 1, "aria-label": "Import", ...(share < 1 && { value: share }) }),
    h("span.muted", {}, share < 1 ? `Sending: ${percent(share)}` : "Reading and indexing…"),
  ];

/** `onFile` gets the file, and an id that tells this choice of it from any other. */
export function fileInput(onFile) {
  const take = ([file]) => file && onFile(file, requestId());
  const drag = remembered("drag");
  // The whole window takes the file, or a near miss would make the browser open it.
  const onDrag = (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    drag.isOver = event.type === "dragover";
    if (event.type === "drop") take(event.dataTransfer.files);
  };
  for (const type of ["dragover", "dragleave", "drop"]) listen(type, onDrag);
  const onchange = ({ target }) => {
    take(target.files);
    target.value = ""; // or choosing the same file again would be no change
  };
  return h("input.unseen", { type: "file", onchange });
}

export const dropZone = (onFile) =>
  h(
    remembered("drag").isOver ? "label.drop.dragging" : "label.drop",
    {},
    fileInput(onFile),
    h("strong", {}, "Drop a table here, or ", h("span.choose", {}, "choose a file")),
    h(
      "span.muted",
      {},
      "CSV, Excel, ODS, JSON, YAML or Parquet with a case in each row, or a myCBR project",
    ),
  );

/** `settings` are the fields of an upload's form. `onChange` is called when one has changed. */
function controlsFor(settings, onChange) {
  const onchange = ({ target }) => {
    settings[target.name] = target.value;
    onChange?.();
  };
  return {
    typed: (name, placeholder, tag = "input") =>
      field(
        LABELS[name],
        h(tag, {
          name,
          placeholder,
          rows: tag === "textarea" && 1,
          value: settings[name],
          onchange,
        }),
      ),
    chosen: (name, choices) =>
      field(
        LABELS[name],
        select([["", "automatic"], ...choices], settings[name] ?? "", { name, onchange }),
      ),
  };
}

export function readingOptions(settings, onChange, ...more) {
  const { typed, chosen } = controlsFor(settings, onChange);
  const orders = { dmy: "dmy: 31/12/20", mdy: "mdy: 12/31/20", ymd: "ymd: 20/12/31" };
  const fields = [
    typed("delimiter", "automatic"),
    typed("encoding", "automatic"),
    chosen("decimal", Object.entries({ point: "point: 1.5", comma: "comma: 1,5" })),
    chosen("date_order", Object.entries(orders)),
    typed("missing", "text, or column=text", "textarea"),
    typed("separator", "; or |"),
    typed("columns", "a,b,…"),
  ];
  return foldingCard(MORE, false, h("div.stack", {}, h("div.fields", {}, fields), more));
}

export const sheetMenu = (sheets, settings, onChange) =>
  sheets?.length > 1 &&
  h("section.card.fields", {}, controlsFor(settings, onChange).chosen("sheet", pairs(sheets)));

/** For a refused file: keeps its sheets in the draft, or opens the options that can mend it. */
export function offerRemedy(draft, { remedy = { options: [] } }) {
  if (remedy.options.includes("sheet")) draft.sheets = remedy.choices;
  else if (remedy.options.some((option) => option in LABELS && option !== "missing"))
    foldOf(MORE).isOpen = true;
}

/** Why the file was refused. `onChange` is called if the user mends that here. */
export function refusal({ message, remedy = { options: [] } }, settings, onChange) {
  const { options, name, cell = "" } = remedy;
  const treatAsMissing = () => {
    const entry = `${name}=${JSON.parse(cell)}`.replace(/\s+/g, " "); // each has one line
    settings.missing = `${settings.missing ?? ""}\n${entry}`.trim();
    foldOf(MORE).isOpen = true; // where it can be taken back
    onChange?.();
  };
  const mayBeMissing = options.includes("missing") && cell && !cell.endsWith("...");
  return [
    problem(mayBeMissing ? remedy.cause : message),
    mayBeMissing && button("button", "Treat as missing", treatAsMissing),
  ];
}
