// Hits, each with a bar of what makes up its distance, and the solution that they suggest.

import { breakable, h } from "../dom.js";
import { counted, number, percent, text, valueText } from "../format.js";
import { button, sharePart, table } from "../parts/controls.js";

const COLOURS = 6; // as many as plots.css has
const NOTABLE = 0.1; // a part of a hit's distance that is named even without a colour

export function hitList(base, hits, { filters, weights, k }, onBetter) {
  const colours = coloursOf(hits);
  const farthest = Math.max(...hits.map((hit) => hit.distance)) || 1;
  const items = hits.map((hit, place) => {
    const keyed = (what) => ({ "data-key": `${what} ${hit.id}` });
    const more = base.link("search", { like: hit.id, filters, weights, k });
    const solution = base.solution && [
      base.solution,
      " ",
      h("b", {}, base.text(hit.case, base.solution)),
    ];
    const parts = partsOf(hit, colours);
    const isBetter = () => onBetter(hit.id);
    return h(
      "li.card.hit",
      {},
      h(
        "div.title",
        {},
        h("span.rank", {}, place + 1),
        h("h2", {}, base.title(hit.case)),
        solution && h("span.solution", {}, solution),
        h("span.similarity", {}, h("b", {}, percent(hit.similarity)), " similar"),
      ),
      distanceBar(hit, parts, farthest),
      h("dl.chips", {}, chips(base, hit, parts)),
      details(base, hit, [
        h("a.button", { href: more, ...keyed("more") }, "More like this"),
        place > 0 && button("button", "This one is better", isBetter, keyed("better")),
      ]),
    );
  });
  const legend = "A bar is a hit's distance, in parts by attribute. The shorter, the more alike.";
  return [h("p.muted.small", {}, legend), h("ol.stack.tight", {}, items)];
}

/** The measures that add most to the hits' distances get a colour each, in the model's order. */
function coloursOf(hits) {
  const measures = hits[0].explanation.map(({ measure }, place) => ({
    measure,
    total: hits.reduce((sum, hit) => sum + hit.explanation[place].share, 0),
  }));
  const greatest = measures.toSorted((a, b) => b.total - a.total).slice(0, COLOURS);
  const coloured = measures.filter((each) => greatest.includes(each));
  return new Map(coloured.map(({ measure }, place) => [measure, `colour-${place + 1}`]));
}

/** The parts that are named, each with its colour, and the small ones that are only counted. */
function partsOf(hit, colours) {
  const coloured = hit.explanation.filter(({ measure }) => colours.has(measure));
  const others = hit.explanation.filter((part) => part.share > 0 && !coloured.includes(part));
  const isNotable = ({ share }) => share >= hit.distance * NOTABLE;
  const named = [...coloured, ...others.filter(isNotable).sort((a, b) => b.share - a.share)];
  return {
    named: named.map((part) => ({
      ...part,
      colour: colours.get(part.measure) ?? "colour-notable",
    })),
    rest: others.filter((part) => !isNotable(part)),
  };
}

function distanceBar(hit, { named, rest }, farthest) {
  const others = rest.reduce((sum, { share }) => sum + share, 0);
  const parts = named
    .map(({ measure, share, colour }) => [measure, share, colour])
    .concat([["all others", others, "colour-other"]])
    .filter(([, share]) => share > 0)
    .map(([name, share, colour]) =>
      h(`span.${colour}`, {
        title: `${name}: ${percent(share / hit.distance)} of the distance`,
        style: { width: `${(share / farthest) * 100}%` },
      }),
    );
  const label = parts.map((part) => part.title).join(", ") || "No distance";
  return h("div.distance", { role: "img", "aria-label": label }, parts);
}

function measureText(base, measure, value) {
  const [first, ...more] = base.reads.get(measure) ?? [];
  return more.length ? text(value) : valueText(value, base.types.get(first));
}

function chips(base, hit, { named, rest }) {
  const chip = (colour, name, value) =>
    h(`div.${colour}`, {}, h("dt", {}, name), h("dd", { title: value }, value));
  // After a short query, the hit would say nothing but what was asked for.
  const context = unexplained(base, hit)
    .filter((name) => name !== base.solution && name !== base.label)
    .slice(0, Math.max(COLOURS - named.length, 0));
  return [
    named.map(({ measure, case_value, colour }) =>
      chip(colour, measure, measureText(base, measure, case_value)),
    ),
    rest.length > 0 && chip("colour-other", counted(rest.length, "other difference"), ""),
    context.map((name) => chip("context", name, base.text(hit.case, name))),
  ];
}

function unexplained(base, hit) {
  const explained = new Set(hit.explanation.flatMap(({ measure }) => base.reads.get(measure)));
  return [...base.types.keys()].filter((name) => !explained.has(name));
}

/** The row of actions, and below it the whole case once that is asked for. */
function details(base, hit, actions) {
  const element = h("div.stack.tight");
  const onclick = () => {
    const isOpen = toggle.ariaExpanded === "true";
    toggle.ariaExpanded = String(!isOpen);
    if (isOpen) element.lastChild.remove();
    else element.append(wholeCase(base, hit));
  };
  const toggle = h("button.quiet.last", { onclick, "aria-expanded": "false" }, "Details");
  element.append(h("div.row", {}, actions, toggle));
  return element;
}

function wholeCase(base, hit) {
  const row = (name, ...cells) =>
    h(
      "tr",
      {},
      h("th", { scope: "row" }, breakable(name)),
      cells.map((cell) => h("td", {}, typeof cell === "string" ? breakable(cell) : cell)),
    );
  const rows = [
    hit.explanation
      .toSorted((a, b) => b.share - a.share)
      .map(({ measure, query_value, case_value, share }) =>
        row(
          measure,
          measureText(base, measure, query_value),
          measureText(base, measure, case_value),
          share > 0 && sharePart(share / hit.distance),
        ),
      ),
    [base.idColumn, ...unexplained(base, hit)].map((name) =>
      row(name, "", base.text(hit.case, name), ""),
    ),
  ];
  const titles = ["Attribute", "Yours", "This case", `Part of ${number(+hit.distance.toFixed(4))}`];
  return table("table.whole", `All of case ${hit.id}`, titles, rows);
}

function basisOf(method, value, votes, hits) {
  if (value === null) return "No solved case has anything in common with yours.";
  const counting = hits.filter((hit) => hit.weight > 0);
  const cases = counted(counting.length, "nearest solved case");
  const exact = counting.every((hit) => hit.distance === 0) ? ", matching exactly" : "";
  if (method !== "learned") return `The ${method} of the ${cases}${exact}.`;
  const isAdjusted = counting.some((hit) => Object.keys(hit.adjustments ?? {}).length);
  const adjusted = isAdjusted ? ", adjusted for their differences from yours" : exact;
  return `The weighted ${votes.length ? "vote" : "mean"} of the ${cases}${adjusted}.`;
}

export function prediction(base, { value, method, votes, spread, hits }, anchor) {
  const shown = (each) => valueText(each, base.types.get(base.solution));
  const rounded = (each) => number(+each.toPrecision(4));
  const isComputed = spread !== null && typeof value === "number";
  const known = anchor && anchor[base.solution] !== null;
  const basis = basisOf(method, value, votes, hits);
  return h(
    "section.card.prediction",
    { "aria-label": "Prediction" },
    h(
      "div",
      {},
      h("h2", {}, `Predicted ${base.solution}`),
      h(
        "p.value",
        {},
        isComputed ? [rounded(value), h("small", {}, ` ± ${rounded(spread)}`)] : shown(value),
      ),
      h("p.muted.small", {}, basis, known && ` Its own is ${shown(anchor[base.solution])}.`),
    ),
    votes.length > 1 &&
      h(
        "ul.votes",
        {},
        votes
          .slice(0, 4)
          .map((vote) => h("li", {}, h("span.name", {}, shown(vote.value)), sharePart(vote.share))),
      ),
  );
}
