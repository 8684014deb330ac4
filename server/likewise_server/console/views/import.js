// From a file to a case base: shows what was inferred, takes corrections, and imports.

import * as api from "../api.js";
import { h, show } from "../dom.js";
import { counted, percent } from "../format.js";
import { button, field, heading, select } from "../parts/controls.js";
import { toast } from "../parts/dialogs.js";
import { NAME_RULE } from "../parts/header.js";
import { loading } from "../parts/states.js";
import { link } from "../place.js";
import { inTurn } from "../timing.js";
import { Corrections, schemaEditor } from "./schema_editor.js";

const UNSPLIT =
  "Only one column was found. If there are more, give the delimiter under More options.";

export function importView(file) {
  const corrections = new Corrections();
  const settings = {};
  const name = h("input", NAME_RULE);
  const top = h("div", {}, heading(file.name));
  const editor = h("div.stack", {}, loading(`Reading ${file.name}…`));
  const status = h("div.status", { role: "status" });
  const submit = h("button.primary", { disabled: true }, "Import");
  const cancel = button("button", "Cancel", () => (location.hash = "#/"));
  let found = null;

  const fields = () => ({ ...settings, schema: JSON.stringify(corrections.schema()) });

  function report({ message }) {
    // A refused file shows no columns, so the reader's remedy needs a control of its own.
    const [, column] = message.match(/Fix the cell, or set (.+): category under attributes/) ?? [];
    const retype = () => {
      corrections.types.set(column, "category");
      return inspect();
    };
    show(
      status,
      h("p.problem", { role: "alert" }, message),
      column && button("button", "Read it as a category", retype),
    );
  }

  const inspect = inTurn(async (isOutdated) => {
    submit.disabled = true;
    show(status, h("span.muted", {}, "Checking…"));
    try {
      found = await api.upload("inspect", file, fields());
      if (isOutdated()) return;
      name.value ||= found.name;
      const size = [counted(found.case_count, "case"), counted(found.columns.length, "attribute")];
      show(top, heading(file.name, `${size.join(" with ")}. Nothing is stored until you import.`));
      const isUnsplit = found.columns.length === 1 && !found.id_column;
      show(status, isUnsplit && h("p.notice", {}, UNSPLIT));
      submit.disabled = false;
    } catch (error) {
      if (isOutdated()) return;
      report(error);
      options.open ||= !found;
    }
    show(editor, found && schemaEditor(found, corrections, inspect, field("Name", name)));
  });

  async function onsubmit(event) {
    event.preventDefault();
    const bar = h("progress", { "aria-label": "Import", max: 1, value: 0 });
    const stage = h("span.muted");
    const onProgress = (share) => {
      stage.textContent = share < 1 ? `Sending: ${percent(share)}` : "Reading and indexing…";
      if (share < 1) bar.value = share;
      else bar.removeAttribute("value");
    };
    show(status, bar, stage);
    submit.disabled = cancel.disabled = editor.inert = options.inert = true;
    try {
      const path = `case-bases/${name.value}/import`;
      const { case_count } = await api.upload(path, file, fields(), onProgress);
      toast(`Imported ${counted(case_count, "case")} as ${name.value}.`);
      if (submit.isConnected) location.hash = link(name.value, "search");
    } catch (error) {
      report(error);
    }
    submit.disabled = cancel.disabled = editor.inert = options.inert = false;
  }

  const options = moreOptions(settings, corrections, inspect);
  inspect();
  return h(
    "form.stack",
    { onsubmit },
    top,
    editor,
    options,
    h("div.dock", {}, status, cancel, submit),
  );
}

function moreOptions(settings, corrections, onChange) {
  const onchange = ({ target }) => {
    settings[target.name] = target.value;
    if (["sheet", "delimiter"].includes(target.name)) corrections.forgetColumns();
    onChange();
  };
  const typed = (name, placeholder) => h("input", { name, placeholder, onchange });
  const chosen = (name, choices) =>
    select([["", "automatic"], ...Object.entries(choices)], "", { name, onchange });
  const onJson = ({ target }) => {
    corrections.json = target.value;
    onChange();
  };
  const example = '{"measures": {"price": {"kind": "linear", "scale": 20000}}}';
  const reading = h(
    "div.fields",
    {},
    field("Sheet", typed("sheet", "name or number")),
    field("Delimiter", typed("delimiter", "automatic")),
    field("Encoding", typed("encoding", "automatic")),
    field("Decimal mark", chosen("decimal", { point: "point: 1.5", comma: "comma: 1,5" })),
    field(
      "Date order",
      chosen("date_order", { dmy: "dmy: 31/12/20", mdy: "mdy: 12/31/20", ymd: "ymd: 20/12/31" }),
    ),
  );
  const more = h("textarea", { rows: 3, placeholder: example, onchange: onJson });
  return h(
    "details.card",
    {},
    h("summary", {}, "More options"),
    h("div.stack", {}, reading, field("More of the schema, as JSON", more)),
  );
}
