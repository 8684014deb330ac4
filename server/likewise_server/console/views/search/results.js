// What a search has found: the answer, and the hits.

import { may } from "../../caller.js";
import { h } from "../../dom.js";
import { counted } from "../../format.js";
import { button, notice, select } from "../../parts/controls.js";
import { ask, toast } from "../../parts/dialogs.js";
import { empty, shown } from "../../parts/states.js";
import { changePlace, currentPlace, remembered } from "../../place.js";
import { answerCard, roundedValue } from "./answer.js";
import { feedbackOn } from "./feedback.js";
import { hitList } from "./hits.js";
import { isEmpty, likesOf, requestOf, singleValues } from "./state.js";

const HIT_COUNTS = [5, 10, 25, 50];
// Where many cases are equal, even a close match is novel. So a close one is never warned of.
const [UNUSUAL_NOVELTY, CLOSE] = [0.99, 0.9];
const NOTHING_SIMILAR = "Nothing is similar enough";

/** Gives the `element`, and the `measures` that the search goes by once they are known. */
export function resultsOf(base, search, values, examples) {
  const section = (content, isBusy) =>
    h("section.stack.results", { "aria-label": "Results", "aria-busy": isBusy && "true" }, content);
  if (isEmpty(base, search)) return { element: section(invitation(base)) };
  const request = requestOf(base, search, values);
  const { k, distinct, diversity, max_novelty } = search;
  const options = { k, distinct, diversity, max_novelty, explain: true };
  const pages = remembered(`pages ${currentPlace().address}`, { count: 1 });
  const wanted = {
    inputs: [request, options, pages.count],
    follows: ["count", "model", "feedback"],
  };
  const result = base.fetched("hits", wanted, async (signal) => ({
    ...(await find(base, request, options, pages.count, signal)),
    search,
    values,
    request,
  }));
  const draw = (found) => {
    const { hits, predicted, cursor } = found;
    const texts = [found.values, ...likesOf(search).map((id) => examples.get(id))];
    const isUnlike = isUnlikeAll(base, found);
    return [
      toolbar(base, search, found),
      isUnlike &&
        notice(
          h("b", {}, `${NOTHING_SIMILAR}. `),
          "Even the nearest case is far from yours, so do not rely on what follows.",
        ),
      hits.length > 0 && predicted?.hits.length > 0 && answerCard(base, found, examples),
      hits.length
        ? hitList(base, hits, search, texts, feedbackOn(base, found, examples))
        : noHits(found.search),
      cursor && button("button", "More hits", () => (pages.count = found.pageCount + 1)),
    ];
  };
  const wayOut = h("a.button", { href: base.link("search") }, "New search");
  return {
    element: section(shown(result, draw, { wayOut }), result.isStale),
    measures: result.value?.hits[0]?.explanation.map(({ measure }) => measure),
  };
}

async function find(base, request, options, pageCount, signal) {
  const predicted =
    base.solution && (await base.post("predict", { ...request, with_report: true }, { signal }));
  // The hits are for the same time as the answer, which is the latest case's if none is given.
  const isDated = predicted?.time != null && !request.like;
  const query = { ...(isDated && { [base.schema.time]: predicted.time }), ...request.query };
  const found = { hits: [], predicted, query, pageCount };
  for (let page = 0; page < pageCount && found.cursor !== null; page++) {
    const asked = { ...request, ...options, query, after: found.cursor };
    const { hits, cursor, model_version } = await base.post("retrieve", asked, { signal });
    Object.assign(found, { hits: [...found.hits, ...hits], cursor, model_version });
  }
  return found;
}

/** Novelty takes a while for each new set of attributes, so the hits do not wait for it. */
function isUnlikeAll(base, { hits: [nearest], request: { like, where }, query }) {
  if (!nearest || nearest.similarity >= CLOSE) return false;
  const request = { like, query, where, k: 1, fields: [], max_novelty: UNUSUAL_NOVELTY };
  const { value, isStale } = base.fetched(
    "novelty",
    { inputs: request, follows: ["model"] },
    (signal) => base.post("retrieve", request, { signal }),
  );
  return nearest.similarity === 0 || (!isStale && value?.hits.length === 0);
}

function noHits({ max_novelty }) {
  if (!max_novelty)
    return empty(
      "No case is left",
      "Loosen a filter or a limit, or put back a case that is left out.",
    );
  const showAll = button("button", "Show the nearest all the same", () =>
    changePlace({ max_novelty: null }),
  );
  return empty(NOTHING_SIMILAR, "No case is as near to yours as you asked for.", showAll);
}

function toolbar(base, search, { hits, model_version, values, predicted, request }) {
  const by = request.weights
    ? "your weights alone"
    : `model ${model_version}${request.boost ? ", with your weights" : ""}`;
  const counts = [...new Set([...HIT_COUNTS, search.k ?? 10])].map((k) => [k, `Top ${k}`]);
  const onchange = ({ target }) => changePlace({ k: Number(target.value) });
  const { like, query, filters } = search;
  const mayKeep = may("RetainCase") && Object.keys(singleValues(base, query)).length > 0;
  const keep = base.link("new-case", {
    values: singleValues(base, values),
    predicted: predicted && JSON.stringify(roundedValue(predicted)),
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
      select(counts, search.k ?? 10, { onchange, "aria-label": "Hits" }),
      mayKeep && h("a.button", { href: keep }, "Keep this as a new case"),
      h("a.button", { href: base.link("models", { like, query, filters }) }, "Compare models"),
      button("button", "Copy link", copyLink),
    ),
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
  const { href } = new URL(currentPlace().address, location.href);
  try {
    await navigator.clipboard.writeText(href);
    toast("The link to this search is copied.");
  } catch {
    // Browsers keep the clipboard from pages that came by plain HTTP from another machine.
    const onfocus = ({ target }) => target.select();
    await ask(
      "Copy this link",
      "Done",
      h("input", { value: href, readonly: true, "aria-label": "Link", onfocus }),
    );
  }
}
