// Shows the view that the address names.

import { caller, demand, identify } from "./caller.js";
import { CaseBase } from "./case_base.js";
import { h, show } from "./dom.js";
import { toast } from "./parts/dialogs.js";
import { showHeader } from "./parts/header.js";
import { followLearning } from "./parts/learning.js";
import { failed, loading } from "./parts/states.js";
import { currentPlace, rememberProfile } from "./place.js";
import { poll } from "./timing.js";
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

// `call` is what a view is of no use without. A form is not built anew while someone may be typing.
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

const SCHEMA_SECONDS = 3;

const main = document.getElementById("view");
let leaving = null;

async function navigate() {
  const isFirst = !leaving;
  leaving?.abort();
  const { signal } = (leaving = new AbortController());
  const place = currentPlace();
  document.title = place.name ? `${place.name}: ${place.view} · Likewise` : "Likewise";
  showHeader(place);
  show(main, loading());
  let content;
  try {
    await identify();
    if (signal.aborted) return;
    showHeader(place);
    content = await (place.name ? viewOf(place, signal) : caseBasesView(signal));
  } catch (error) {
    content = failed(
      error,
      navigate,
      place.name && h("a.button", { href: "#/" }, "All case bases"),
    );
  }
  if (signal.aborted) return;
  show(main, content);
  scrollTo(0, 0);
  if (!isFirst && document.activeElement === document.body) main.focus({ preventScroll: true });
}

async function viewOf(place, signal) {
  const { view, call, isForm } = VIEWS.get(place.view) ?? {};
  if (!view) throw new Error(`There is no page "${place.view}".`);
  if (call) demand(call);
  const base = await CaseBase.load(place.name, place.parameters.get("profile") ?? "");
  if (signal.aborted) return null;
  rememberProfile(base);
  showHeader(place, base);
  followLearning(base);
  poll(signal, () => followSchema(base, signal, isForm), SCHEMA_SECONDS);
  return base.caseCount || isForm ? view(base, place.parameters, signal) : noCases(base);
}

/** Every view is built from the schema, so it is built anew when that changes. */
async function followSchema(base, signal, isForm) {
  if (!(await base.isOutdated()) || signal.aborted || isForm) return;
  toast("This case base has changed, and the page with it.");
  navigate();
}

async function followCaller() {
  const before = JSON.stringify(caller);
  await identify().catch(() => {}); // the call that needed the token will say why
  if (JSON.stringify(caller) !== before) navigate();
}

addEventListener("hashchange", navigate);
addEventListener("token", followCaller);
navigate();
