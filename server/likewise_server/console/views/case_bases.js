// The front page: the case bases, and the place to drop a file.

import * as api from "../api.js";
import { may } from "../caller.js";
import { fetched, writes, written } from "../data.js";
import { h } from "../dom.js";
import { counted } from "../format.js";
import { button, heading } from "../parts/controls.js";
import { ask, toast } from "../parts/dialogs.js";
import { dropZone } from "../parts/files.js";
import { shown } from "../parts/states.js";
import { lastProfile, link } from "../place.js";
import { beginImport, importView, isImporting } from "./import/import.js";

export function caseBasesView(parameters) {
  if (parameters.has("import") && isImporting()) return h("div.narrow", {}, importView());
  const drop = may("ImportFile") && dropZone(beginImport);
  const list = fetched("case bases", { after: writes.cases }, () =>
    api.all("case-bases", "case_bases"),
  );
  return shown(list, (bases) =>
    h(
      "div.stack.narrow",
      {},
      bases.length ? [heading("Case bases"), h("ul.bases", {}, bases.map(baseCard))] : welcome(),
      drop,
      drop && !bases.length && steps(),
    ),
  );
}

function baseCard({ name, schema, case_count, answer_count, model_version }) {
  const attributes = Object.keys(schema.attributes ?? {});
  const profile = lastProfile(name);
  const to = (view) => ({ href: link(name, view, { profile }) });
  const facts = [
    counted(case_count, "case"),
    counted(attributes.length, "attribute"),
    counted(answer_count, "answer"),
    model_version && `model\u00a0${model_version}`,
    profile && `you are in the profile ${profile}`,
  ];
  const remove = async () => {
    const loss = `Its ${facts[0]}, ${facts[2]} and models are deleted. This cannot be undone.`;
    if (!(await ask(`Delete ${name}?`, "Delete", h("p", {}, loss), { isDangerous: true }))) return;
    await written("cases", api.remove(`case-bases/${name}`));
    toast(`Deleted ${name}.`);
  };
  return h(
    "li.card",
    { key: name },
    h("h2", {}, h("a", to("search"), name)),
    h("p.muted", {}, facts.filter(Boolean).join(" · ")),
    h(
      "div.row",
      {},
      h("a.button.primary", to("search"), "Search"),
      may("NextQuestion") && h("a.button", to("teach"), "Teach"),
      h("a.button", to("cases"), "Browse"),
      may("DeleteCaseBase") &&
        button("button.quiet.last", "Delete", remove, { "aria-label": `Delete ${name}` }),
    ),
  );
}

const welcome = () =>
  h(
    "div.welcome",
    {},
    h("h1", {}, "Find the cases most like yours"),
    h(
      "p.muted",
      {},
      may("ImportFile")
        ? "This server has no case bases yet. Begin with a table of past cases."
        : "There are no case bases yet that you may see.",
    ),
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
