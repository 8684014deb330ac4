// Search: the query, filters and weights beside the hits, which follow every change.

import { h, show } from "../dom.js";
import { counted } from "../format.js";
import { button, select, sideCard } from "../parts/controls.js";
import { ask, toast } from "../parts/dialogs.js";
import { filterEditor, filtersIn, whereOf } from "../parts/filters.js";
import { empty, failed } from "../parts/states.js";
import { jsonParameter } from "../place.js";
import { inTurn, poll } from "../timing.js";
import { hitList, prediction } from "./hits.js";
import { likeCard, queryForm } from "./query_form.js";
import { weightSliders } from "./sliders.js";

const HIT_COUNTS = [5, 10, 25, 50];
const TRAINING_MILLISECONDS = 20_000; // for which a new model is awaited after feedback

export async function searchView(base, parameters, signal) {
  const search = {
    like: parameters.get("like"),
    query: jsonParameter(parameters, "query") ?? {},
    filters: filtersIn(parameters),
    weights: jsonParameter(parameters, "weights"),
    k: jsonParameter(parameters, "k"),
  };
  const [anchor, model] = await Promise.all([search.like && base.case(search.like), base.model()]);
  const results = h("section.stack.results", { "aria-label": "Results" });
  const sliders = weightSliders(model, search.weights, (weights) => change({ weights }), makeLive);

  const run = inTurn(async () => {
    if (!search.like && !Object.keys(search.query).length) {
      sliders.limitTo(null);
      return show(results, invitation(base));
    }
    const { like, query, filters, weights, k } = search;
    const request = { ...(like ? { like } : { query }), where: whereOf(filters), weights, k };
    results.ariaBusy = "true";
    try {
      const [found, predicted] = await Promise.all([
        base.post("retrieve", { ...request, explain: true }),
        base.solution && base.post("predict", request),
      ]);
      if (found.model_version !== sliders.version()) sliders.follow(await base.model());
      if (found.hits.length) sliders.limitTo(found.hits[0].explanation.map((part) => part.measure));
      const onBetter = (chosen) => pick(like ? { anchor: like } : { query }, chosen, found);
      show(
        results,
        toolbar(found),
        predicted?.hits.length > 0 && prediction(base, predicted, anchor),
        found.hits.length
          ? hitList(base, found.hits, search, onBetter)
          : empty("No case passes the filters", "Loosen one, or remove it."),
      );
    } catch (error) {
      show(results, failed(error, run, h("a.button", { href: base.link("search") }, "New search")));
    }
    results.ariaBusy = null;
  });

  function change(changes) {
    Object.assign(search, changes);
    if (!signal.aborted) history.replaceState(null, "", base.link("search", search));
    return run();
  }

  function toolbar({ hits, model_version }) {
    const by = search.weights ? "your weights" : `model ${model_version}`;
    const counts = [...new Set([...HIT_COUNTS, search.k ?? 10])].map((k) => [k, `Top ${k}`]);
    const onchange = ({ target }) => change({ k: Number(target.value) });
    const { like, query, filters } = search;
    return h(
      "div.heading",
      {},
      h(
        "h1",
        { "aria-live": "polite" },
        `${counted(hits.length, "hit")} `,
        h("small", {}, `by ${by}`),
      ),
      h(
        "div.row",
        {},
        select(counts, search.k ?? 10, { onchange, "aria-label": "Hits", "data-key": "k" }),
        h("a.button", { href: base.link("models", { like, query, filters }) }, "Compare models"),
        button("button", "Copy link", copyLink, { "data-key": "link" }),
      ),
    );
  }

  async function pick(subject, chosen, { hits, model_version }) {
    const shown = hits.map((hit) => hit.id);
    const { ids, pinned } = await base.teach({ pick: { ...subject, chosen, shown } });
    const undo = async () => {
      await base.forget(ids);
      toast("Taken back.");
      awaitModelAfter(sliders.version());
    };
    const effect = pinned
      ? "The model is pinned, so it stays for now."
      : "Likewise learns from it.";
    toast(`Noted: case ${chosen} is better. ${effect}`, button("button", "Undo", undo));
    if (!pinned) awaitModelAfter(model_version);
  }

  function awaitModelAfter(version) {
    poll(AbortSignal.any([signal, AbortSignal.timeout(TRAINING_MILLISECONDS)]), async () => {
      const isNew = (await base.model()).version !== version;
      if (isNew) await run();
      return isNew;
    });
  }

  async function makeLive() {
    const effect =
      "Everyone who uses this profile gets these weights. They are pinned: answers change " +
      "nothing until you resume learning under Models.";
    if (!(await ask("Make these weights live?", "Make live", h("p", {}, effect)))) return;
    const reply = await base.post("weights", { weights: search.weights });
    toast(`Model ${reply.model.version} is live.`);
    sliders.follow(reply.model);
    sliders.reset();
  }

  await run();
  return h(
    "div.split",
    {},
    h(
      "div.stack.side",
      {},
      search.like
        ? likeCard(base, search, anchor)
        : queryForm(base, search.query, model, (query) => change({ query })),
      sideCard(
        "Filters",
        search.filters.length > 0,
        filterEditor(base, search.filters, () => change({})),
      ),
      sliders.element,
      button("button.primary.to-hits", "See the hits", () => results.scrollIntoView()),
    ),
    results,
  );
}

function invitation(base) {
  const tryOne = () => {
    const like = base.firstIds[Math.floor(Math.random() * base.firstIds.length)];
    location.hash = base.link("search", { like });
  };
  return empty(
    `Search ${counted(base.caseCount, "case")}`,
    "Fill in what you know of your case. The most similar ones appear as you type.",
    button("button.primary", "Try an example", tryOne),
    h("a.button", { href: base.link("cases") }, "Browse the cases"),
  );
}

async function copyLink() {
  try {
    await navigator.clipboard.writeText(location.href);
    toast("The link to this search is copied.");
  } catch {
    // Browsers keep the clipboard from pages that came by plain HTTP from another machine.
    const link = h("input", { value: location.href, readonly: true, "aria-label": "Link" });
    const asked = ask("Copy this link", "Done", link);
    link.select();
    await asked;
  }
}
