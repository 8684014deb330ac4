// Where the user is. It is all in the address, so any view can be bookmarked or shared:
// #/houses/search?profile=dealers&like=17

import { ApiError, parse } from "./api.js";

export function currentPlace() {
  const [path, query] = location.hash.slice(1).split(/\?(.*)/s);
  const [, name = "", view = ""] = path.split("/");
  return { name, view: view || "search", parameters: new URLSearchParams(query) };
}

export function link(name, view, parameters = {}) {
  const given = Object.entries(parameters)
    .map(([key, value]) => [key, typeof value === "string" ? value : JSON.stringify(value)])
    .filter(([, text]) => text && !["null", "{}", "[]"].includes(text));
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

/** Builds the view anew, from what the server has now. */
export const reload = () => dispatchEvent(new Event("hashchange"));
