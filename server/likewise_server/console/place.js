// Where the user is. The address has what can be bookmarked or shared, as in
// #/houses/search?profile=dealers&like=17. The rest is remembered for each entry of the history.

import { ApiError, parse, requestId } from "./api.js";
import { afterDrawing, redraw } from "./dom.js";

const EMPTY = ["null", "false", "{}", "[]"];
const MOST_VISITS = 100;
// Browsers refuse to change the address much more often than this, as a dragged slider would.
const [MOST_CHANGES, WITHIN_MILLISECONDS] = [80, 10_000];

const visits = new Map();
let visit = null;
let recentChanges = 0;

/** How often the user has come to a page, a return included. */
export let arrivals = 0;

history.scrollRestoration = "manual";

// Following a link takes the focus away before the page hears of it.
let lastFocused = null;
addEventListener("focusin", ({ target }) => (lastFocused = target));

/** Notices that the user has gone to another entry of the history. Back restores its place. */
export function followHistory() {
  if (visit && history.state?.id === visit.id) return;
  const main = document.querySelector("main");
  if (visit)
    Object.assign(visit, {
      scroll: scrollY,
      focus: elementsIn(main).indexOf(lastFocused),
    });
  const id = history.state?.id ?? requestId();
  visit = visits.get(id) ?? { id, address: location.hash, memory: new Map(), scroll: 0 };
  history.replaceState({ id }, "", visit.address || undefined);
  visits.set(id, visit);
  if (visits.size > MOST_VISITS) visits.delete(visits.keys().next().value);
  arrivals++;
  afterDrawing(() => {
    (elementsIn(main)[visit.focus] ?? main)?.focus({ preventScroll: true });
    scrollTo(0, visit.scroll);
  });
}

const elementsIn = (parent) => [...(parent?.querySelectorAll("*") ?? [])];

export function currentPlace() {
  const [path, query] = visit.address.slice(1).split(/\?(.*)/s);
  const [, name = "", view = ""] = path.split("/");
  const parameters = new URLSearchParams(query);
  return { name, view: view || "search", parameters, address: visit.address };
}

/** Changes some of the address's parameters, and stays on the page. */
export function changePlace(changes) {
  const { name, view, parameters } = currentPlace();
  visit.address = link(name, view, { ...Object.fromEntries(parameters), ...changes });
  writeAddress();
  redraw();
}

function writeAddress() {
  if (recentChanges >= MOST_CHANGES || history.state?.id !== visit.id) return;
  if (location.hash === visit.address) return;
  history.replaceState(history.state, "", visit.address);
  recentChanges++;
  setTimeout(() => {
    recentChanges--;
    writeAddress();
  }, WITHIN_MILLISECONDS);
}

/** An object for what the user has opened or typed on this page. It is still there after Back. */
export function remembered(name, initial = {}) {
  if (!visit.memory.has(name)) visit.memory.set(name, initial);
  return visit.memory.get(name);
}

const drafts = new Map();

/** Like `remembered`, but for a form's unsaved work, which any way back to the form finds. */
export function draftOf(name, initial = {}) {
  if (!drafts.has(name)) drafts.set(name, initial);
  return drafts.get(name);
}

export const dropDraft = (name) => drafts.delete(name);

export function link(name, view, parameters = {}) {
  const given = Object.entries(parameters)
    .map(([key, value]) => [key, typeof value === "string" ? value : JSON.stringify(value)])
    .filter(
      ([key, text]) => text && (typeof parameters[key] === "string" || !EMPTY.includes(text)),
    );
  return `#/${name}/${view}${given.length ? "?" : ""}${new URLSearchParams(given)}`;
}

/** A parameter that holds JSON, or null. */
export function jsonParameter(parameters, name, isSound = () => true) {
  try {
    const value = parse(parameters.get(name));
    if (value === null || isSound(value)) return value;
  } catch {
    // as damaged as a value of the wrong shape
  }
  const message = `This link is damaged: its ${name} cannot be read. Was it cut short?`;
  throw new ApiError("INVALID_ARGUMENT", message);
}

const profileKey = (name) => `profile ${location.pathname} ${name}`;

/** The front page's address has no profile, so its links go by the last one that this tab used. */
export const lastProfile = (name) => sessionStorage.getItem(profileKey(name)) ?? "";

export const rememberProfile = ({ name, profile }) =>
  sessionStorage.setItem(profileKey(name), profile);
