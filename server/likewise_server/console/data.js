// The server's data. A view asks for what it needs whenever it is drawn, and gets what is known.
// Whatever is missing or outdated is fetched, and the page is then drawn again.

import { connection, isSame } from "./api.js";
import { redraw } from "./dom.js";
import { arrivals } from "./place.js";

const MOST_KEPT = 150;
const RETRY_SECONDS = 2;

/** How often this page has written to each. Data that lists one as `after` follows those writes. */
export const writes = { cases: 0, feedback: 0, models: 0 };

/** Waits for a write. A refused or unanswered one counts too, since the page may then be behind. */
export async function written(topic, call) {
  try {
    return await call;
  } finally {
    writes[topic]++;
    redraw();
  }
}

const results = new Map(); // by name and inputs, the one that was read last at the end
const requests = new Map(); // by name, those that the page shows
const asked = new Set();

/**
 * Gives the `value` of `load` or its `error`; neither before the first reply. It is loaded again
 * when its `inputs` or `after` change, when the user comes to the page, and `every` so many seconds.
 * Until then the earlier result is given with `isStale`. Each name has one call under way at most.
 */
export function fetched(name, { inputs, after, every }, load) {
  if (requests.get(name)?.arrivals !== arrivals) {
    requests.get(name)?.leaving.abort();
    requests.set(name, { arrivals, leaving: new AbortController() });
  }
  asked.add(name);
  const [request, key] = [requests.get(name), JSON.stringify([name, inputs])];
  const stamp = JSON.stringify([after, arrivals, connection.signIns]);
  const known = results.get(key);
  Object.assign(request, { key, isStale: known?.stamp !== stamp });
  if (known) keep(key, known);
  if (request.isStale && !request.isLoading) start(request, { key, stamp, every, load });
  if (known && !(known.error && request.isStale)) request.value = known.value;
  const retry = () => results.delete(key);
  const { value, isStale } = request;
  return { value, error: isStale ? undefined : known.error, isStale, retry };
}

function keep(key, result) {
  results.delete(key);
  results.set(key, result);
  if (results.size > MOST_KEPT) results.delete(results.keys().next().value);
}

async function start(request, wanted) {
  const [{ key, stamp, every, load }, { signal }] = [wanted, request.leaving];
  const before = results.get(key);
  clearTimeout(request.timer);
  request.isLoading = true;
  let [result, pause] = [null, every];
  try {
    result = { value: await load(signal), stamp };
  } catch (error) {
    if (!error.status) reportError(error);
    // A bar says that the server is out of reach, so the page keeps what it has meanwhile.
    const isOutOfReach = ["UNAVAILABLE", "UNAUTHENTICATED"].includes(error.status);
    result = isOutOfReach && before?.value ? { value: before.value, stamp } : { error, stamp };
    if (isOutOfReach || every) pause = RETRY_SECONDS;
  }
  request.isLoading = false;
  if (signal.aborted) return;
  keep(key, result);
  request.value = result.value;
  const again = () => {
    if (signal.aborted || request.key !== key) return;
    if (document.hidden || connection.isSignedOut) request.timer = setTimeout(again, pause * 1000);
    else start(request, wanted);
  };
  if (pause) request.timer = setTimeout(again, pause * 1000);
  // Most polls bring no news.
  if (request.isStale || request.key !== key || result.error || !every || !isSame(before, result))
    redraw();
}

/** For the end of a drawing: cancels the calls whose data is no longer on the page. */
export function cancelUnasked() {
  for (const [name, request] of requests) {
    if (asked.has(name)) continue;
    request.leaving.abort();
    requests.delete(name);
  }
  asked.clear();
}
