// Answers, picks and outcomes on their way to the server. Each keeps one request id, so it is
// stored once however often it is sent. Sent ones stay for a while, for their marks and for Undo.

import { connection, get, isInDoubt, parse, post, QUICK, requestId } from "./api.js";
import { caller } from "./caller.js";
import { writes, written } from "./data.js";
import { redraw } from "./dom.js";

const STORAGE = `outbox ${location.pathname}`;
const RETRY_MILLISECONDS = 2000;
const MOST_SENT = 100;

// An entry has the `ids` of its item once that is stored, and a `refusal` if the server said no.
let entries = parse(sessionStorage.getItem(STORAGE)) ?? [];
let sending = null;

const isDue = (entry) => !entry.ids || entry.isWithdrawn;
const sourceName = () => caller.name || "console";

/** Those that failed at least once. One whose first try is under way is no news. */
export const unsent = () => entries.filter((entry) => isDue(entry) && entry.hasFailed);

/** What this user has said in the profile and not taken back, the oldest first. */
export const saidIn = ({ uid, profile }) =>
  entries.filter(
    (entry) =>
      entry.uid === uid &&
      entry.profile === profile &&
      entry.source === sourceName() &&
      !entry.isWithdrawn,
  );

/**
 * `shown` are the item's cases as the user saw them, which may since have changed or gone. A view
 * finds the entry again by what it is `about`. It resolves once the item has had its first try.
 */
export async function say(base, item, shown, about) {
  const seen = Object.fromEntries(shown.map(({ [base.idColumn]: id, ...values }) => [id, values]));
  const { name, uid, profile } = base;
  const entry = {
    name,
    uid,
    profile,
    source: sourceName(),
    id: requestId(),
    item: { ...item, seen },
    about,
  };
  entries.push(entry);
  await flush();
  return entry;
}

export function withdraw(entry) {
  Object.assign(entry, { isWithdrawn: true, hasFailed: false });
  if (entry.refusal && !entry.ids) discard((each) => each === entry);
  return flush();
}

export function discard(which) {
  entries = entries.filter((entry) => !which(entry));
  save();
}

export function retryRefused() {
  for (const entry of entries) delete entry.refusal;
  return flush();
}

/** Sends what is due, in order. */
export function flush() {
  save();
  sending = (sending ?? Promise.resolve()).then(sendAll);
  return sending;
}

let timer = null;

async function sendAll() {
  clearTimeout(timer);
  const due = () => entries.filter((entry) => isDue(entry) && !entry.refusal);
  for (const entry of connection.isSignedOut ? [] : due()) {
    try {
      await send(entry);
    } catch (error) {
      entry.hasFailed = true;
      const mayPass =
        isInDoubt(error) || ["UNAUTHENTICATED", "RESOURCE_EXHAUSTED"].includes(error.status);
      if (mayPass) break;
      entry.refusal = error.message;
    }
  }
  for (const entry of due()) entry.hasFailed = true;
  if (due().length) timer = setTimeout(flush, RETRY_MILLISECONDS);
  save();
}

/** An item whose reply was lost is sent again even to be withdrawn, since only that gives its id. */
async function send(entry) {
  const { name, uid, profile, source, id, item } = entry;
  const basePath = `case-bases/${encodeURIComponent(name)}`;
  const path = `${basePath}/feedback`;
  if (!entry.ids) {
    const body = { profile, items: [{ ...item, source }], request_id: id };
    entry.ids = (await post(path, body, QUICK)).ids;
    delete entry.item;
    writes.feedback++;
  }
  if (!entry.isWithdrawn) return;
  // In a new case base of the same name, these ids would be someone else's answers.
  if ((await get(basePath, {}, QUICK)).case_base.uid === uid)
    await written("feedback", post(`${path}/delete`, { profile, ids: entry.ids, source }, QUICK));
  discard((each) => each === entry);
}

function save() {
  const old = new Set(entries.filter((entry) => !isDue(entry)).slice(0, -MOST_SENT));
  entries = entries.filter((entry) => !old.has(entry));
  redraw();
  for (const some of [entries, entries.filter(isDue)]) {
    try {
      return sessionStorage.setItem(STORAGE, JSON.stringify(some));
    } catch {
      // The storage is full. What is unsent comes first, and is sent even if it cannot be kept.
    }
  }
}
