// Adds a file's cases to a case base that exists.

import { upload } from "../../api.js";
import { demand } from "../../caller.js";
import { h, show } from "../../dom.js";
import { counted } from "../../format.js";
import { checkbox, heading, problem } from "../../parts/controls.js";
import { toast } from "../../parts/dialogs.js";
import { dropZone, readingOptions, showProgress } from "../../parts/files.js";
import { empty } from "../../parts/states.js";

export function addFileView(base, _, signal) {
  demand("AddFile");
  const status = h("div.status", { role: "status" });
  const submit = h("button.primary", { disabled: true }, "Add the cases");
  const replace = checkbox("Let a row replace the case that has its id");
  const ready = () => show(status, file && h("span", {}, file.name));
  const options = readingOptions(ready);
  let file = null;

  function choose(chosen) {
    file = chosen;
    submit.disabled = false;
    ready();
  }

  async function onsubmit(event) {
    event.preventDefault();
    submit.disabled = true;
    try {
      const fields = { ...options.settings, replace: String(replace.control.checked) };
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
      const isTaken = error.status === "ALREADY_EXISTS";
      const advice = `${error.message} To replace those cases, tick the box above.`;
      show(status, isTaken ? problem(advice) : options.refusal(error));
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
    h("section.card", {}, replace),
    options.element,
    h("div.dock", {}, status, h("a.button", { href: base.link("cases") }, "Cancel"), submit),
  );
  return page;
}

const note = (text) => h("p.notice", {}, text);
