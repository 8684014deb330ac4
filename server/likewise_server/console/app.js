// Draws the view that the address names. A view is a function of the address (place.js), the
// server's data (data.js) and the user's drafts, and keeps nothing of its own.

import { ApiError } from "./api.js";
import { demand, identify } from "./caller.js";
import { caseBaseOf } from "./case_base.js";
import { cancelUnasked } from "./data.js";
import { h, mount, redraw } from "./dom.js";
import { flush } from "./outbox.js";
import { dialogs, toasts } from "./parts/dialogs.js";
import { header } from "./parts/header.js";
import { resumeLearning } from "./parts/learning.js";
import { notices } from "./parts/notices.js";
import { failed, shown } from "./parts/states.js";
import { arrivals, currentPlace, followHistory, rememberProfile } from "./place.js";
import { caseBasesView } from "./views/case_bases.js";
import { addFileView } from "./views/cases/add_file.js";
import { caseView } from "./views/cases/case.js";
import { casesView, noCases } from "./views/cases/cases.js";
import { editCaseView } from "./views/cases/edit_case.js";
import { newCaseView } from "./views/cases/new_case.js";
import { schemaView } from "./views/cases/schema.js";
import { modelsView } from "./views/models/models.js";
import { qualityView } from "./views/quality/quality.js";
import { searchView } from "./views/search/search.js";
import { teachView } from "./views/teach/teach.js";

// A view is offered only to a role that may make its `call`. A form works in an empty case base too.
const VIEWS = new Map([
  ["search", { view: searchView }],
  ["teach", { view: teachView, call: "NextQuestion" }],
  ["models", { view: modelsView }],
  ["quality", { view: qualityView }],
  ["cases", { view: casesView }],
  ["case", { view: caseView }],
  ["edit-case", { view: editCaseView, call: "UpdateCases", isForm: true }],
  ["new-case", { view: newCaseView, call: "RetainCase", isForm: true }],
  ["add-file", { view: addFileView, call: "AddFile", isForm: true }],
  ["schema", { view: schemaView, call: "UpdateCaseBase", isForm: true }],
]);

let hasBegun = false;

function page() {
  followHistory();
  const place = currentPlace();
  document.title = place.name ? `${place.name}: ${place.view} · Likewise` : "Likewise";
  const who = identify();
  if (who.value && !hasBegun) {
    hasBegun = true;
    flush();
  }
  const base =
    who.value && place.name && caseBaseOf(place.name, place.parameters.get("profile") ?? "");
  const home = place.name && h("a.button", { href: "#/" }, "All case bases");
  const content = shown(base || who, () => viewOf(place, base?.value, home), { wayOut: home });
  cancelUnasked();
  return [
    header(place, base?.value),
    notices(),
    h("main", { id: "view", tabindex: -1 }, h("div", { key: arrivals }, content)),
    toasts(),
    dialogs(),
  ];
}

function viewOf(place, base, home) {
  try {
    if (!base) return caseBasesView(place.parameters);
    const { view, call, isForm } = VIEWS.get(place.view) ?? {};
    if (!view) throw new ApiError("INVALID_ARGUMENT", `There is no page "${place.view}".`);
    if (call) demand(call);
    rememberProfile(base);
    resumeLearning(base);
    return (base.caseCount && base.model) || isForm ? view(base, place.parameters) : noCases(base);
  } catch (error) {
    if (!(error instanceof ApiError)) reportError(error);
    return failed(error, null, home);
  }
}

addEventListener("hashchange", redraw);
addEventListener("popstate", redraw);
mount(page);
