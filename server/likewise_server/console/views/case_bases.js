// The front page: the case bases, and the place to drop a file.

import * as api from "../api.js";
import { h, show } from "../dom.js";
import { counted } from "../format.js";
import { button, heading } from "../parts/controls.js";
import { ask, toast } from "../parts/dialogs.js";
import { showHeader } from "../parts/header.js";
import { currentPlace, link } from "../place.js";
import { importView } from "./import.js";

const IMPORTING = "#/?import";

export async function caseBasesView(signal) {
  const page = h("div.stack.narrow");
  const begin = (file) => {
    if (!file) return;
    // An address of its own, so that Back leads to the list and not out of the console.
    if (location.hash !== IMPORTING) history.pushState(null, "", IMPORTING);
    show(page, importView(file));
  };

  async function list() {
    const bases = await api.all("case-bases", "case_bases");
    if (!bases.length) return show(page, welcome(), dropZone(begin), steps());
    const cards = h(
      "ul.bases",
      {},
      bases.map((base) => baseCard(base, list)),
    );
    show(page, heading("Case bases"), cards, dropZone(begin));
  }

  // The whole window takes the file, or a near miss would make the browser open it.
  const onDrag = (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    page.classList.toggle("dragging", event.type === "dragover");
    if (event.type === "drop") begin(event.dataTransfer.files[0]);
  };
  for (const type of ["dragover", "dragleave", "drop"]) addEventListener(type, onDrag, { signal });

  await list();
  if (!signal.aborted) showHeader(currentPlace()); // a token may have been entered
  return page;
}

function baseCard({ name, schema, case_count, answer_count, model_version }, onDeleted) {
  const attributes = Object.keys(schema.attributes ?? {});
  const facts = [
    counted(case_count, "case"),
    counted(attributes.length, "attribute"),
    counted(answer_count, "answer"),
    model_version && `model\u00a0${model_version}`,
  ];
  const remove = async () => {
    const loss = `Its ${facts[0]}, ${facts[2]} and models are deleted. This cannot be undone.`;
    if (!(await ask(`Delete ${name}?`, "Delete", h("p", {}, loss), { isDangerous: true }))) return;
    await api.remove(`case-bases/${name}`);
    toast(`Deleted ${name}.`);
    await onDeleted();
  };
  return h(
    "li.card",
    {},
    h("h2", {}, h("a", { href: link(name, "search") }, name)),
    h("p.muted", {}, facts.filter(Boolean).join(" · ")),
    h(
      "div.row",
      {},
      h("a.button.primary", { href: link(name, "search") }, "Search"),
      h("a.button", { href: link(name, "teach") }, "Teach"),
      h("a.button", { href: link(name, "cases") }, "Browse"),
      button("button.quiet.last", "Delete", remove, { "aria-label": `Delete ${name}` }),
    ),
  );
}

function dropZone(onFile) {
  const onchange = ({ target }) => onFile(target.files[0]);
  return h(
    "label.drop",
    {},
    h("input.unseen", { type: "file", onchange }),
    h("strong", {}, "Drop a table here, or ", h("span.choose", {}, "choose a file")),
    h(
      "span.muted",
      {},
      "CSV, Excel, ODS, JSON, YAML or Parquet with a case in each row, or a myCBR project",
    ),
  );
}

const welcome = () =>
  h(
    "div.welcome",
    {},
    h("h1", {}, "Find the cases most like yours"),
    h("p.muted", {}, "This server has no case bases yet. Begin with a table of past cases."),
  );

function steps() {
  const step = (title, text) => h("li", {}, h("h2", {}, title), h("p.muted", {}, text));
  return h(
    "ol.steps",
    {},
    step("Import", "Likewise works out what each column is. You check it before it is stored."),
    step("Search", "Describe a new case, and see the nearest past ones and why they are near."),
    step("Teach", "Say which of two cases is more like a third. It learns what similar means."),
  );
}
