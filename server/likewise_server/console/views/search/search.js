// Search: the query, filters and weights beside the answer and the hits, which follow every change.

import { may } from "../../caller.js";
import { h, show } from "../../dom.js";
import { counted } from "../../format.js";
import { button, select, sideCard } from "../../parts/controls.js";
import { ask, toast } from "../../parts/dialogs.js";
import { filterEditor } from "../../parts/filters.js";
import { empty, failed } from "../../parts/states.js";
import { inTurn, poll } from "../../timing.js";
import { answerCard } from "./answer.js";
import { examplesCard } from "./examples.js";
import { hitList, isNothingSimilar } from "./hits.js";
import { picking } from "./picks.js";
import { queryForm } from "./query_form.js";
import { weightSliders } from "./sliders.js";
import { isEmpty, likesOf, requestOf, searchIn, singleValues, valuesOf } from "./state.js";
import { varietyCard } from "./variety.js";

const HIT_COUNTS = [5, 10, 25, 50];
const TRAINING_MILLISECONDS = 20_000; // for which a new model is awaited after feedback
const NOTHING_SIMILAR =
  "Nothing is similar. Even the nearest case has next to nothing in common with yours, so do not " +
  "rely on what follows.";

export async function searchView(base, parameters, signal) {
  const search = searchIn(parameters);
  const [examples, model] = await Promise.all([
    base.casesById([...likesOf(search), ...search.unlike]),
    base.model(),
  ]);
  const results = h("section.stack.results", { "aria-label": "Results" });
  const sliders = weightSliders(model, search.weights, (weights) => change({ weights }), makeLive);
  const form = queryForm(base, search, (query) => change({ query }));
  const answer = answerCard(base, signal);
  const pick = picking(base, search, examples, awaitNewModel);

  const run = inTurn(async () => {
    form.suggestNext();
    if (isEmpty(base, search)) {
      sliders.limitTo(null);
      return show(results, invitation(base));
    }
    const [request, asked] = [requestOf(base, search), { ...search }];
    const { k, distinct, diversity } = search;
    const retrieval = { ...request, k, distinct, diversity, explain: true };
    results.ariaBusy = "true";
    try {
      const [found, predicted] = await Promise.all([
        base.post("retrieve", retrieval),
        base.solution && base.post("predict", request),
      ]);
      if (found.model_version !== sliders.version()) sliders.follow(await base.model());
      if (found.hits.length) sliders.limitTo(found.hits[0].explanation.map((part) => part.measure));
      const values = valuesOf(base, asked, examples);
      const own = !asked.also.length && examples.get(asked.like);
      const isBaseless = isNothingSimilar(found.hits);
      if (predicted) answer.update(predicted, { request, asked, values, own, isBaseless });
      present(found, { asked, values, retrieval, predicted });
    } catch (error) {
      show(results, failed(error, run, h("a.button", { href: base.link("search") }, "New search")));
    }
    results.ariaBusy = null;
  });

  function present(found, shown) {
    const { asked, values, retrieval, predicted } = shown;
    const more = async () => {
      const next = await base.post("retrieve", { ...retrieval, after: found.cursor });
      if (moreButton.isConnected) present({ ...next, hits: [...found.hits, ...next.hits] }, shown);
    };
    const moreButton = button("button", "More hits", more, { "data-key": "more hits" });
    const better = may("Feedback") && pick(asked, found);
    show(
      results,
      toolbar(found, values, predicted),
      isNothingSimilar(found.hits) && h("p.notice", {}, NOTHING_SIMILAR),
      predicted?.hits.length > 0 && answer.element,
      found.hits.length
        ? hitList(
            base,
            found.hits,
            asked,
            [values, ...likesOf(asked).map((id) => examples.get(id))],
            better,
          )
        : empty(
            "No case is left",
            "Loosen or remove a filter, or a case that it should be unlike.",
          ),
      found.cursor && moreButton,
    );
  }

  function change(changes) {
    Object.assign(search, changes);
    if (!signal.aborted) history.replaceState(null, "", base.link("search", search));
    return run();
  }

  function toolbar({ hits, model_version }, values, predicted) {
    const by = search.weights ? "your weights" : `model ${model_version}`;
    const counts = [...new Set([...HIT_COUNTS, search.k ?? 10])].map((k) => [k, `Top ${k}`]);
    const onchange = ({ target }) => change({ k: Number(target.value) });
    const { like, query, filters } = search;
    const toKeep = singleValues(base, values);
    const mayKeep = may("RetainCase") && Object.keys(singleValues(base, query)).length > 0;
    const keep = base.link("new-case", {
      values: toKeep,
      predicted: predicted && JSON.stringify(answer.value()),
    });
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
        mayKeep && h("a.button", { href: keep }, "Keep this as a new case"),
        h("a.button", { href: base.link("models", { like, query, filters }) }, "Compare models"),
        button("button", "Copy link", copyLink, { "data-key": "link" }),
      ),
    );
  }

  function awaitNewModel() {
    const version = sliders.version();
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

  addEventListener("learned", run, { signal });
  await run();
  return h(
    "div.split",
    {},
    h(
      "div.stack.side",
      {},
      examplesCard(base, search, examples),
      form.element,
      sideCard(
        "Filters",
        search.filters.length > 0,
        filterEditor(base, search.filters, () => change({})),
      ),
      varietyCard(base, search, change),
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
