// Calls to the JSON API, with the token if the server asks for one.

import { h, redraw } from "./dom.js";
import { field, problem } from "./parts/controls.js";
import { ask } from "./parts/dialogs.js";

export class ApiError extends Error {
  constructor(status, message, { field, remedy } = {}) {
    super(message);
    Object.assign(this, { status, field, remedy });
  }
}

// Servers under several paths of one proxy share the storage, but must not share a token.
const TOKEN = `token ${location.pathname}`;

export const hasToken = () => sessionStorage.getItem(TOKEN) !== null;
export const forgetToken = () => sessionStorage.removeItem(TOKEN);

/** After `isSignedOut`, the user has declined to give a token, so no call is made unasked. */
export const connection = { problem: "", backAt: 0, isSignedOut: false, signIns: 0 };
export const BACK_MILLISECONDS = 6000;

function report(problem) {
  if (problem === connection.problem) return;
  connection.problem = problem;
  if (!problem) {
    connection.backAt = Date.now();
    setTimeout(redraw, BACK_MILLISECONDS + 100);
  }
  redraw();
}

let asking = null;

/** True if a token was entered. Calls that fail together share one dialog. */
export function askForToken(fault = "") {
  const rules = { autocomplete: "off", required: true, pattern: "\\s*[!-~]+\\s*" };
  asking ??= ask("This server needs a token", "Continue", [
    h("p.muted", {}, "Whoever runs the server can give you one. It is kept until this tab closes."),
    fault && problem(fault),
    field("Token", h("input", { type: "password", name: "token", ...rules })),
  ]).then((given) => {
    asking = null;
    if (!given) return false;
    sessionStorage.setItem(TOKEN, given.token.trim());
    Object.assign(connection, { isSignedOut: false, signIns: connection.signIns + 1 });
    redraw();
    return true;
  });
  return asking;
}

// A whole number past 2^53 would be rounded, so it is kept as the server wrote it.
const exactly = (_, value, { source } = {}) =>
  typeof value === "number" && /^-?\d{16,}$/.test(source) && JSON.rawJSON
    ? JSON.rawJSON(source)
    : value;

export const parse = (text) => JSON.parse(text, exactly);

export const isSame = (one, other) => JSON.stringify(one) === JSON.stringify(other);

// The last that a reply named. Sent along, it makes any replica show this page its own writes.
let revision = 0;

const GONE = "The server does not answer. Is it still running?";
const HUNG = "The server is taking too long to answer. It may be overloaded, or stuck.";

/** For a call that is always quick, so that a stuck server is noticed. */
export const QUICK = { seconds: 8 };

// XMLHttpRequest, since fetch does not report an upload's progress.
function send(method, path, body, token, { onProgress, seconds = 0, signal }) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open(method, `v1/${path}`);
    request.timeout = seconds * 1000;
    request.setRequestHeader("Likewise-Revision", revision);
    if (token) request.setRequestHeader("Authorization", `Bearer ${token}`);
    if (typeof body === "string") request.setRequestHeader("Content-Type", "application/json");
    if (onProgress) request.upload.onprogress = (event) => onProgress(event.loaded / event.total);
    const fail = (problem) => {
      report(problem);
      reject(new ApiError("UNAVAILABLE", problem));
    };
    request.onload = () => resolve(request);
    request.onerror = () => fail(GONE);
    request.ontimeout = () => fail(HUNG);
    request.onabort = () => reject(new ApiError("CANCELLED", "The call was cancelled."));
    const abort = () => request.abort();
    signal?.addEventListener("abort", abort);
    request.onloadend = () => signal?.removeEventListener("abort", abort);
    request.send(body);
  });
}

async function call(method, path, body, options = {}) {
  const token = sessionStorage.getItem(TOKEN);
  const demanded = revision;
  const { status, responseText } = await send(method, path, body, token, options);
  const error = status !== 200 && errorOf(status, responseText);
  report(error.status === "UNAVAILABLE" ? error.message : "");
  if (!error) {
    const reply = parse(responseText);
    // Less than was sent means that the store was replaced by an older one.
    if (reply.revision > revision || reply.revision < demanded) revision = reply.revision;
    return reply;
  }
  if (status === 401) {
    const isNewer = sessionStorage.getItem(TOKEN) !== token;
    if (isNewer || (!connection.isSignedOut && (await askForToken(token ? error.message : "")))) {
      return call(method, path, body, options);
    }
    connection.isSignedOut = true;
    redraw();
    error.message = "This server needs a token.";
  }
  throw error;
}

function errorOf(code, text) {
  try {
    const { status, message, ...details } = JSON.parse(text).error;
    return new ApiError(status, message, details);
  } catch {
    return new ApiError("UNAVAILABLE", `The server, or a proxy before it, answered ${code}.`);
  }
}

/** After such an error, a write may or may not have been made. */
export const isInDoubt = ({ status }) =>
  ["UNAVAILABLE", "DEADLINE_EXCEEDED", "INTERNAL"].includes(status);

/** The write was refused, because what is stored is no longer what it `expected`. */
export const isConflict = ({ status, field }) =>
  status === "FAILED_PRECONDITION" && field === "expected";

export function get(path, parameters = {}, options) {
  const given = Object.entries(parameters).filter(([, value]) => value);
  const texts = given.map(([name, value]) => [
    name,
    typeof value === "string" ? value : JSON.stringify(value),
  ]);
  return call("GET", `${path}?${new URLSearchParams(texts)}`, undefined, options);
}

export const post = (path, body, options) => call("POST", path, JSON.stringify(body), options);
export const patch = (path, body) => call("PATCH", path, JSON.stringify(body));
export const remove = (path) => call("DELETE", path);

export async function upload(path, file, fields, options) {
  // A browser refuses to send a file that has changed on disk, just as if the server were gone.
  await file
    .slice(0, 1)
    .arrayBuffer()
    .catch(() => {
      const message = `${file.name} has changed or moved since you chose it. Choose it again.`;
      throw new ApiError("INVALID_ARGUMENT", message);
    });
  const form = new FormData();
  for (const [name, text] of Object.entries(fields)) if (text) form.append(name, text);
  form.append("file", file);
  return call("POST", path, form, options);
}

/** Every entry of a paged list. */
export async function all(path, member, parameters = {}) {
  const entries = [];
  let page_token = "";
  do {
    const page = await get(path, { ...parameters, page_token });
    entries.push(...page[member]);
    page_token = page.next_page_token;
  } while (page_token);
  return entries;
}

/** Gives the same id whenever the `draft` tries the same write again, and another for any other. */
export function requestIdIn(draft, write) {
  draft.requestIds ??= {};
  return (draft.requestIds[JSON.stringify(write)] ??= requestId());
}

/** An id for a write, so that sending it again takes effect once. */
export const requestId = () => crypto.getRandomValues(new Uint32Array(4)).join("-");
