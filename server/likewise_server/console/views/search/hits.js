// Hits, each with a bar of what makes up its distance.

import { valueIn } from "../../case_base.js";
import { breakable, h } from "../../dom.js";
import { counted, number, percent, valueText } from "../../format.js";
import { sharePart, table } from "../../parts/controls.js";
import { foldOf, toggle } from "../../parts/folding.js";
import { marked, wordsToMark } from "../../parts/matches.js";
import { attributeView, caseLink, isProse, valueView } from "../../parts/value_view.js";
import { likesOf, linkTo, withLikes } from "./state.js";

const COLOURS = 6; // as many as plots.css has
const NOTABLE = 0.1; // a part of a hit's distance that is named even without a colour
const OUTCOMES = "$outcomes"; // the part of a distance that a hit has for seldom helping

/** The texts of `asked`, a list of values, are matched. `feedback` draws a hit's buttons for it. */
export function hitList(base, hits, search, asked, feedback) {
  const colours = coloursOf(hits);
  const words = wordsByAttribute(base, asked);
  const farthest = Math.max(...hits.map((hit) => hit.distance)) || 1;
  const isText = (name) =>
    base.types.get(name) === "text" ||
    (name === base.solution && hits.some((hit) => isProse(hit.case[name])));
  const texts = [...base.types.keys()].filter((name) => name !== base.label && isText(name));
  const items = hits.map((hit, place) => {
    const [parts, details] = [partsOf(hit, colours), foldOf(`hit ${hit.id}`)];
    const title = base.title({ ...hit.case, [base.idColumn]: hit.id });
    const solution = base.solution &&
      !texts.includes(base.solution) && [
        base.solution,
        " ",
        h("b", {}, attributeView(base, hit.case, base.solution)),
      ];
    const prose = texts
      .filter((name) => hit.case[name] !== null)
      .map((name) =>
        h(
          "div",
          {},
          h("dt", {}, name),
          h("dd", {}, attributeView(base, hit.case, name, { words: words.get(name) })),
        ),
      );
    return h(
      "li.card.hit",
      { key: hit.id },
      h(
        "div.title",
        {},
        h("span.rank", {}, place + 1),
        h("h2", {}, caseLink(base, hit.id, marked(title, words.get(base.label) ?? new Set()))),
        solution && h("span.solution", {}, solution),
        h("span.similarity", {}, h("b", {}, percent(hit.similarity)), " similar"),
      ),
      distanceBar(hit, parts, farthest),
      h("dl.chips", {}, chips(base, hit, parts, [...texts, base.label])),
      prose.length > 0 && h("dl.texts", {}, prose),
      h(
        "div.row",
        {},
        examples(base, hit.id, search),
        toggle("button.quiet.last", details, "Details"),
      ),
      details.isOpen && wholeCase(base, hit),
      feedback(hit, place),
    );
  });
  const legend = "A bar is a hit's distance, in parts by attribute. The shorter, the more alike.";
  return [h("p.muted.small", {}, legend), h("ol.stack.tight", {}, items)];
}

function wordsByAttribute(base, asked) {
  const textOf = (name) =>
    asked
      .map((values) => values && valueIn(values, name))
      .filter((value) => typeof value === "string")
      .join(" ");
  const texts = base.compared.filter(({ type }) => type === "text");
  return new Map(texts.map(({ name }) => [name, wordsToMark(base, textOf(name))]));
}

function examples(base, id, search) {
  const to = (text, changes, title) =>
    h("a.button", { href: linkTo(base, search, changes), title }, text);
  return [
    to("More like this", { ...withLikes([id]), query: {}, unlike: [], exclude: [] }),
    search.like && to("Like this too", withLikes([...likesOf(search), id]), "Search by both"),
    to(
      "Not like this",
      { unlike: [...search.unlike, id] },
      "Leave out what is nearer to this one than to yours",
    ),
  ];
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
    .map(({ measure, share, colour }) => [nameOf(measure), share, colour])
    .concat([["all others", others, "colour-other"]])
    .filter(([, share]) => share > 0);
  const titleOf = ([name, share]) => `${name}: ${percent(share / hit.distance)} of the distance`;
  const drawn = parts.map(([name, share, colour]) =>
    h(`span.${colour}`, {
      title: titleOf([name, share]),
      style: { width: `${(share / farthest) * 100}%` },
    }),
  );
  const label = parts.map(titleOf).join(", ") || "No distance";
  return h("div.distance", { role: "img", "aria-label": label }, drawn);
}

const nameOf = (measure) => (measure === OUTCOMES ? "outcomes" : measure);

/** The type of a measure's values, unless it reads several attributes. */
function typeOf(base, measure) {
  const [first, ...more] = base.reads.get(measure) ?? [];
  return more.length ? undefined : base.types.get(first);
}

/** The values of the attributes that are `elsewhere` on the card are not repeated. */
function chips(base, hit, { named, rest }, elsewhere) {
  const chip = (colour, name, value) =>
    h(`div.${colour}`, {}, h("dt", {}, name), h("dd", { title: value }, value));
  const shown = (measure, value) =>
    elsewhere.includes(base.reads.get(measure)?.[0]) ? "" : valueText(value, typeOf(base, measure));
  // After a short query, the hit would say nothing but what was asked for.
  const context = unexplained(base, hit)
    .filter((name) => name !== base.solution && !elsewhere.includes(name))
    .slice(0, Math.max(COLOURS - named.length, 0));
  return [
    named.map(({ measure, case_value, colour }) =>
      chip(colour, nameOf(measure), shown(measure, case_value)),
    ),
    rest.length > 0 && chip("colour-other", counted(rest.length, "other difference"), ""),
    context.map((name) => chip("context", name, base.text(hit.case, name))),
  ];
}

function unexplained(base, hit) {
  const explained = new Set(
    hit.explanation.flatMap(({ measure }) => base.reads.get(measure) ?? []),
  );
  return [...base.types.keys()].filter((name) => !explained.has(name));
}

function wholeCase(base, hit) {
  const row = (name, ...cells) =>
    h(
      "tr",
      {},
      h("th", { scope: "row" }, breakable(name)),
      cells.map((cell) => h("td", {}, cell)),
    );
  const shown = (value, type) =>
    valueView(value, type, typeof value === "number" ? { most: Infinity } : {});
  const rows = [
    hit.explanation
      .toSorted((a, b) => b.share - a.share)
      .map(({ measure, query_value, case_value, share }) =>
        row(
          nameOf(measure),
          shown(query_value, typeOf(base, measure)),
          shown(case_value, typeOf(base, measure)),
          share > 0 && sharePart(share / hit.distance),
        ),
      ),
    [base.idColumn, ...unexplained(base, hit)].map((name) =>
      row(name, "", shown(valueIn(hit.case, name), base.types.get(name)), ""),
    ),
  ];
  const titles = ["Attribute", "Yours", "This case", `Part of ${number(+hit.distance.toFixed(4))}`];
  return table("table.whole", `All of case ${hit.id}`, titles, rows);
}
