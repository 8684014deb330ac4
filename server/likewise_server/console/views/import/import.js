// From a file to a case base: shows what was inferred, takes corrections, and imports.

import * as api from "../../api.js";
import { h, show } from "../../dom.js";
import { counted } from "../../format.js";
import { button, checkbox, field, heading } from "../../parts/controls.js";
import { toast } from "../../parts/dialogs.js";
import { readingOptions, showProgress } from "../../parts/files.js";
import { NAME_RULE } from "../../parts/header.js";
import { learnOnArrival } from "../../parts/learning.js";
import { loading } from "../../parts/states.js";
import { link } from "../../place.js";
import { inTurn } from "../../timing.js";
import { Corrections, ROW_NUMBERS, schemaEditor } from "./schema_editor.js";

const UNSPLIT =
  "Only one column was found. If there are more, give the delimiter under More options.";
const EXAMPLE = '{"measures": {"price": {"kind": "linear", "scale": 20000}}}';

export function importView(file) {
  const corrections = new Corrections();
  const name = h("input", NAME_RULE);
  const learn = checkbox("Learn the distance from the solution, once it is imported", {
    checked: true,
    "data-key": "learn",
  });
  const top = h("div", {}, heading(file.name));
  const editor = h("div.stack", {}, loading(`Reading ${file.name}…`));
  const status = h("div.status", { role: "status" });
  const submit = h("button.primary", { disabled: true }, "Import");
  const cancel = button("button", "Cancel", () => (location.hash = "#/"));
  let found = null;
  let whyNumbered = "";

  const fields = () => ({
    ...options.settings,
    number_rows: corrections.id === ROW_NUMBERS && "true",
    schema: JSON.stringify(corrections.schema()),
  });

  function report(error) {
    // A refused file shows no columns, so the reader's remedy needs a control of its own.
    const retype = () => {
      corrections.types.set(error.remedy.name, "category");
      return inspect();
    };
    const mayRetype = error.remedy?.name && error.message.includes("category under attributes");
    show(
      status,
      options.refusal(error),
      mayRetype && button("button", "Read it as a category", retype),
    );
  }

  /** A column that was only taken for the id, and repeats, gives way to numbers. */
  async function read() {
    try {
      return await api.upload("inspect", file, fields());
    } catch (error) {
      if (corrections.id || !error.remedy?.options.includes("number_rows")) throw error;
      corrections.id = ROW_NUMBERS;
      whyNumbered = `${error.remedy.cause} So the rows are numbered, unless you choose another id column.`;
      return read();
    }
  }

  const inspect = inTurn(async (isOutdated) => {
    show(status, h("span.muted", {}, "Checking…"));
    try {
      found = await read();
      if (isOutdated()) return;
      name.value ||= found.name;
      const size = [counted(found.case_count, "case"), counted(found.columns.length, "attribute")];
      show(top, heading(file.name, `${size.join(" with ")}. Nothing is stored until you import.`));
      const isUnsplit = found.columns.length === 1 && !found.id_column;
      show(status, isUnsplit && h("p.notice", {}, UNSPLIT));
      options.offerSheets(found.sheets);
      submit.disabled = false;
    } catch (error) {
      if (isOutdated()) return;
      report(error);
      options.element.open ||= !found && !error.remedy;
    }
    show(
      editor,
      corrections.id === ROW_NUMBERS && whyNumbered && h("p.notice", {}, whyNumbered),
      found && schemaEditor(found, corrections, inspect, field("Name", name), learn),
    );
  });

  async function onsubmit(event) {
    event.preventDefault();
    const parts = [editor, options.element, options.sheets];
    const setBusy = (isBusy) => {
      submit.disabled = cancel.disabled = isBusy;
      for (const part of parts) part.inert = isBusy;
    };
    setBusy(true);
    await inspect.done(); // the click may have ended an edit, which is still being checked
    try {
      const path = `case-bases/${name.value}/import`;
      const { case_count } = await api.upload(path, file, fields(), showProgress(status));
      toast(`Imported ${counted(case_count, "case")} as ${name.value}.`);
      if (found.schema.solution && learn.control.checked) learnOnArrival(name.value);
      if (submit.isConnected) location.hash = link(name.value, "search");
    } catch (error) {
      report(error);
    }
    setBusy(false);
  }

  const onSetting = (setting) => {
    if (["sheet", "delimiter", "columns"].includes(setting)) corrections.forgetColumns();
    return inspect();
  };
  const onchange = ({ target }) => {
    corrections.json = target.value;
    inspect();
  };
  const json = h("textarea", { rows: 3, placeholder: EXAMPLE, onchange });
  const options = readingOptions(onSetting, field("More of the schema, as JSON", json));
  inspect();
  const dock = h("div.dock", {}, status, cancel, submit);
  return h("form.stack", { onsubmit }, top, options.sheets, editor, options.element, dock);
}
