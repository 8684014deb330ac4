// The server's data. A view asks for what it needs whenever it is drawn, and gets what is known.
// Whatever is missing or outdated is fetched, and the page is then drawn again.

import { connection, isSame } from "./api.js";
import { redraw } from "./dom.js";
import { arrivals } from "./place.js";

const MOST_KEPT = 150;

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

const results = new Map(); // by name and inputs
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
  const isStale = known?.stamp !== stamp;
  const isRetried = known?.missedAt < connection.recoveries;
  request.isBehind = isStale || isRetried;
  if (request.isBehind && !request.isLoading) start(request, key, stamp, load, every);
  if (known && !(known.error && isStale)) request.shown = known;
  const retry = () => {
    results.delete(key);
    request.shown = null;
  };
  return { value: request.shown?.value, error: isStale ? undefined : known.error, isStale, retry };
}

async function start(request, key, stamp, load, every) {
  const [{ signal }, before] = [request.leaving, results.get(key)];
  clearTimeout(request.timer);
  request.isLoading = true;
  const result = await load(signal).then(
    (value) => ({ value }),
    (error) => failure(error, before),
  );
  request.isLoading = false;
  if (signal.aborted) return;
  results.delete(key);
  results.set(key, (request.shown = { ...result, stamp }));
  if (results.size > MOST_KEPT) results.delete(results.keys().next().value);
  const poll = () => {
    if (signal.aborted) return;
    if (document.hidden || connection.isSignedOut) request.timer = setTimeout(poll, every * 1000);
    else start(request, key, stamp, load, every);
  };
  if (every && !result.error) request.timer = setTimeout(poll, every * 1000);
  if (!every || request.isBehind || !isSame(before, request.shown)) redraw();
}

/** A bar says that the server is out of reach, so the page keeps what it has until that ends. */
function failure(error, before) {
  if (!error.status) reportError(error);
  if (error.status !== "UNAVAILABLE" && error.status !== "UNAUTHENTICATED") return { error };
  const known = before?.value === undefined ? { error } : { value: before.value };
  return { ...known, missedAt: connection.recoveries };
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
