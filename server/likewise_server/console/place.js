// Where the user is. It is all in the address, so any view can be bookmarked or shared:
// #/houses/search?profile=dealers&like=17

import { parse } from "./api.js";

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
export function jsonParameter(parameters, name) {
  try {
    return parse(parameters.get(name));
  } catch {
    throw new Error(`This link is damaged: its ${name} cannot be read. Was it cut short?`);
  }
}
