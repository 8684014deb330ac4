// The stored cases that the hits should be like, or unlike.

import { breakable, h } from "../../dom.js";
import { card } from "../../parts/controls.js";
import { foldingList } from "../../parts/folding.js";
import { attributeView, caseLink } from "../../parts/value_view.js";
import { likesOf, linkTo, valuesOf, withLikes } from "./state.js";

const FACTS_SHOWN = 8;

export function examplesCard(base, search, examples) {
  const [likes, { unlike }] = [likesOf(search), search];
  if (!likes.length && !unlike.length) return null;
  const changed = (changes) => linkTo(base, search, changes);
  const titleOf = (id) => (examples.has(id) ? base.title(examples.get(id)) : `Case ${id}`);
  const row = (role, id, without) =>
    h(
      "li.inline",
      {},
      h("span.muted", {}, role),
      h("span.name", {}, caseLink(base, id, titleOf(id))),
      h("a.button.quiet", { href: changed(without), "aria-label": `Remove case ${id}` }, "×"),
    );
  const others = (ids, id) => ids.filter((each) => each !== id);
  const only = likes.length === 1 && examples.get(likes[0]);
  const asValues = { ...withLikes([]), query: valuesOf(base, search, examples) };
  return card(
    "Examples",
    h(
      "div.stack.tight",
      {},
      h(
        "ul.examples",
        {},
        likes.map((id) => row("Like", id, withLikes(others(likes, id)))),
        unlike.map((id) => row("Unlike", id, { unlike: others(unlike, id) })),
      ),
      only && facts(base, only),
      h(
        "div.row",
        {},
        only && h("a.button", { href: changed(asValues) }, "Use its values"),
        h("a.button", { href: base.link("search") }, "New search"),
      ),
    ),
  );
}

function facts(base, values) {
  const rows = base.attributes.map(({ name }) =>
    h(
      "div",
      {},
      h("dt", {}, breakable(name)),
      h("dd", {}, attributeView(base, values, name, { most: 120 })),
    ),
  );
  return foldingList("dl.facts", rows, FACTS_SHOWN, "attributes");
}
