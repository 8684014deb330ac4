// Work that repeats.

import { isSignedOut } from "./api.js";

/**
 * Runs `work` one at a time. Calls that come meanwhile become one more run after it.
 * `done()` waits for those that are under way.
 */
export function inTurn(work) {
  let running = null;
  let isDue = false;
  const drain = async () => {
    while (isDue) {
      isDue = false;
      await work(() => isDue);
    }
  };
  const run = () => {
    isDue = true;
    return (running ??= drain().finally(() => {
      running = null;
      if (isDue) run();
    }));
  };
  return Object.assign(run, { done: () => running });
}

/** Runs `work` every so often while the page is seen, until it returns true or `signal` aborts. */
export async function poll(signal, work, seconds = 1) {
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, seconds * 1000));
    if (signal.aborted) return;
    try {
      if (!document.hidden && !isSignedOut() && (await work())) return;
    } catch (error) {
      if (error.status === "NOT_FOUND") return; // the user's next action will say so
    }
  }
}
