// An audit searches once for every case, so a large case base has one only on request.

import { fetched, writes } from "../../data.js";
import { h } from "../../dom.js";
import { button } from "../../parts/controls.js";
import { shown } from "../../parts/states.js";
import { remembered } from "../../place.js";

const MOST_AUDITED_UNASKED = 20_000;

/** What `draw` makes of the reply to that call. */
export function audited(base, call, request, draw) {
  const isLarge = base.caseCount > MOST_AUDITED_UNASKED;
  const asked = remembered(`audit ${call}`, { times: 0 });
  const start = (text) =>
    h(
      "div.row",
      {},
      button("button", text, () => asked.times++),
      h("span.muted", {}, "It may take minutes."),
    );
  if (isLarge && !asked.times) return start("Look for them");
  const after = isLarge ? asked.times : [writes, base.schema, base.model.version];
  // With a name for each request, a slow search is cancelled when another is asked for.
  const name = `${call} ${JSON.stringify(request)}`;
  const found = fetched(name, { inputs: [base.name, base.profile], after }, (signal) =>
    base.post(call, request, { signal }),
  );
  return [
    shown(found, draw, { text: `Looking for ${call}…` }),
    isLarge && !found.isStale && start("Look again"),
  ];
}

/** What `draw` makes of those of the cases that still exist, by id, as they are now. */
export const withCases = (base, name, ids, draw) =>
  shown(
    base.fetched(name, { inputs: ids }, () => base.casesById(ids)),
    draw,
  );
