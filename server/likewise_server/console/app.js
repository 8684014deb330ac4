// Shows the view that the address names.

import { CaseBase } from "./case_base.js";
import { h, show } from "./dom.js";
import { toast } from "./parts/dialogs.js";
import { showHeader } from "./parts/header.js";
import { empty, failed, loading } from "./parts/states.js";
import { currentPlace } from "./place.js";
import { poll } from "./timing.js";
import { caseBasesView } from "./views/case_bases.js";
import { casesView } from "./views/cases.js";
import { modelsView } from "./views/models.js";
import { searchView } from "./views/search.js";
import { teachView } from "./views/teach.js";

const VIEWS = new Map([
  ["search", searchView],
  ["teach", teachView],
  ["models", modelsView],
  ["cases", casesView],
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
  const view = VIEWS.get(place.view);
  if (!view) throw new Error(`There is no page "${place.view}".`);
  const base = await CaseBase.load(place.name, place.parameters.get("profile") ?? "");
  if (signal.aborted) return null;
  showHeader(place, base);
  poll(signal, () => followSchema(base, signal), SCHEMA_SECONDS);
  if (!base.caseCount) {
    const advice = `Add some through the API, or with: likewise import FILE --name ${base.name}`;
    return empty("This case base has no cases yet", advice);
  }
  return view(base, place.parameters, signal);
}

/** Every view is built from the schema, so it is built anew when that changes. */
async function followSchema(base, signal) {
  if (!(await base.isOutdated()) || signal.aborted) return;
  toast("This case base has changed, and the page with it.");
  navigate();
}

addEventListener("hashchange", navigate);
navigate();
