// Work that repeats.

/** Runs `work` one at a time. Calls that come meanwhile become one more run after it. */
export function inTurn(work) {
  let isRunning = false;
  let isDue = false;
  return async () => {
    isDue = true;
    if (isRunning) return;
    isRunning = true;
    try {
      while (isDue) {
        isDue = false;
        await work(() => isDue);
      }
    } finally {
      isRunning = false;
    }
  };
}

/** Runs `work` every so often while the page is seen, until it returns true or `signal` aborts. */
export async function poll(signal, work, seconds = 1) {
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, seconds * 1000));
    if (signal.aborted) return;
    try {
      if (!document.hidden && (await work())) return;
    } catch (error) {
      if (error.status !== "UNAVAILABLE") return; // the user's next action will say why
    }
  }
}
