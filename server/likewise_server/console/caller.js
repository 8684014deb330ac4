// Who is signed in, and what their role allows. The server decides; this only hides what it would refuse.

import { ApiError, get } from "./api.js";
import { fetched } from "./data.js";

export let caller = { name: "", role: "", refused: null };

export function identify() {
  const found = fetched("caller", {}, () => get("case-bases", { page_size: 1 }));
  caller = found.value?.caller ?? caller;
  return found;
}

/** `call` is a name from the API's contract, such as "Train". */
export const may = (call) => Boolean(caller.refused) && !(call in caller.refused);

/** For a page that is of no use without that call. */
export function demand(call) {
  if (may(call)) return;
  const message = `This page needs the role ${caller.refused[call]}, but the token "${caller.name}" has ${caller.role}.`;
  throw new ApiError("PERMISSION_DENIED", message);
}
