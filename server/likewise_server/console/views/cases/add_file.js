// Adds a file's cases to a case base that exists.

import { isInDoubt, requestIds, upload } from "../../api.js";
import { h, show } from "../../dom.js";
import { counted } from "../../format.js";
import { field, heading, problem, select } from "../../parts/controls.js";
import { toast } from "../../parts/dialogs.js";
import { dropZone, readingOptions, showProgress } from "../../parts/files.js";
import { empty } from "../../parts/states.js";

const MODES = {
  insert: "new cases: store nothing if an id is taken",
  update: "corrections: change only the file's columns, of cases that exist",
  upsert: "whole cases: replace any with the same id, and empty the columns that the file lacks",
};

export function addFileView(base, _, signal) {
  const status = h("div.status", { role: "status" });
  const submit = h("button.primary", { disabled: true }, "Add the cases");
  const mode = select(Object.entries(MODES), "insert");
  const ready = () => show(status, file && h("span", {}, file.name));
  const options = readingOptions(ready);
  let [file, idOf] = [null, null];

  function choose(chosen) {
    [file, idOf] = [chosen, requestIds()];
    submit.disabled = false;
    ready();
  }

  async function onsubmit(event) {
    event.preventDefault();
    submit.disabled = true;
    try {
      const fields = { ...options.settings, mode: mode.value };
      fields.request_id = idOf(fields);
      const path = `${base.path}/cases/import`;
      const { case_count, notes } = await upload(path, file, fields, showProgress(status));
      const stored = `Stored ${counted(case_count, "case")}`;
      const browse = h("a.button.primary", { href: base.link("cases") }, "See the cases");
      if (signal.aborted) toast(`${stored} in ${base.name}.`);
      page.replaceChildren(
        empty(stored, `They are from ${file.name}.`, browse),
        ...notes.map(note),
      );
    } catch (error) {
      const advice = adviceOn(error);
      show(status, advice ? problem(`${error.message} ${advice}`) : options.refusal(error));
    }
    submit.disabled = false;
  }

  const rules = `All of the file is stored, or none. A row without ${base.idColumn} is always a new case.`;
  const page = h(
    "form.stack.narrow",
    { onsubmit },
    heading(`Add a file to ${base.name}`, rules),
    dropZone(choose, signal),
    options.sheets,
    h("section.card", {}, field("The rows are", mode)),
    options.element,
    h("div.dock", {}, status, h("a.button", { href: base.link("cases") }, "Cancel"), submit),
  );
  return page;
}

function adviceOn(error) {
  if (isInDoubt(error)) return "The file may be stored already. Add it again: it counts only once.";
  if (error.status === "ALREADY_EXISTS")
    return "To change those cases, say above what the rows are.";
  const isUnknown = error.message.includes("no such attribute");
  return isUnknown && "Remove that column, or add it to the schema first.";
}

const note = (text) => h("p.notice", {}, text);
