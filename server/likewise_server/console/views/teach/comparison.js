// A question's three cases side by side, with the anchor in the middle.

import { isSame } from "../../api.js";
import { breakable, h } from "../../dom.js";
import { number } from "../../format.js";
import { foldOf, toggle } from "../../parts/folding.js";
import { wordsToMark } from "../../parts/matches.js";
import { attributeView, isProse } from "../../parts/value_view.js";

const MOST_UNFOLDED = 12;
const LONGEST_UNFOLDED = 1200; // characters

/** In a wide case, what can decide the answer comes first, and the rest is folded away. */
export function comparison(base, { cases: [anchor, left, right], weights }) {
  // Text that is compared needs a row of its own, where its words can be marked.
  const isProseLabel = base.compared.some(
    ({ name, type }) => name === base.label && type === "text",
  );
  const label = isProseLabel ? null : base.label;
  const compared = base.compared.map(({ name }) => name).filter((name) => name !== label);
  const others = [...base.types.keys()].filter(
    (name) => !compared.includes(name) && name !== label,
  );
  const isWide = compared.length > MOST_UNFOLDED;
  const decides = (name) => !isSame(left[name], right[name]);
  const alike = isWide ? compared.filter((name) => !decides(name)) : [];
  const first = isWide ? byWeight(base, weights, compared.filter(decides)) : compared;

  const shown = (values, name, words) =>
    attributeView(base, values, name, { most: LONGEST_UNFOLDED, words });
  const candidate = (values, name, isMarked) => {
    if (base.types.get(name) === "text") {
      return h("td", {}, shown(values, name, wordsToMark(base, String(anchor[name] ?? ""))));
    }
    if (!isMarked || isSame(values[name], anchor[name])) return h("td", {}, shown(values, name));
    const areNumbers =
      base.types.get(name) === "number" && [values[name], anchor[name]].every(Number.isFinite);
    const gap = areNumbers && +(values[name] - anchor[name]).toPrecision(6);
    const by = areNumbers && h("small", {}, `${gap > 0 ? "+" : "−"}${number(Math.abs(gap))}`);
    return h("td", {}, h("mark", {}, shown(values, name)), " ", by);
  };
  const row = (name, isMarked) =>
    h(
      base.types.get(name) === "text" ||
        [left, anchor, right].some((values) => isProse(values[name]))
        ? "tr.prose"
        : "tr",
      {},
      h("th", { scope: "row" }, breakable(name)),
      candidate(left, name, isMarked),
      h("td.anchor", {}, shown(anchor, name)),
      candidate(right, name, isMarked),
    );
  const folded = (title, names, isMarked) => {
    const fold = foldOf(title);
    const opener = toggle("button.link", fold, `${title} (${names.length})`);
    return (
      names.length > 0 && [
        h("tbody.fold", {}, h("tr", {}, h("td", { colspan: 4 }, opener))),
        fold.isOpen &&
          h(
            "tbody",
            {},
            names.map((name) => row(name, isMarked)),
          ),
      ]
    );
  };
  const title = (selector, role, values) =>
    h(
      selector,
      { scope: "col" },
      h("small", {}, role),
      label ? base.title(values) : `Case ${values[base.idColumn]}`,
    );

  return h(
    isWide ? "table.comparison.wide" : "table.comparison",
    {},
    h(
      "thead",
      {},
      h(
        "tr",
        {},
        h("td"),
        title("th", "Left", left),
        title("th.anchor", "The case", anchor),
        title("th", "Right", right),
      ),
    ),
    h(
      "tbody",
      {},
      first.map((name) => row(name, true)),
    ),
    folded("Alike on the left and the right", alike, true),
    folded("Not compared", others, false),
  );
}

function byWeight(base, weights, names) {
  const weightOf = new Map(
    weights.flatMap(({ measure, weight }) =>
      (base.reads.get(measure) ?? []).map((name) => [name, weight]),
    ),
  );
  return names.toSorted((a, b) => weightOf.get(b) - weightOf.get(a));
}
