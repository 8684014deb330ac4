// The words that a text shares with the query.

import { h } from "../dom.js";

const SHORT_QUERY = 3; // words, all of which were meant
const COMMON = 0.15; // of the cases, a share whose words tell nothing
const FEWEST_TO_TELL = 20;
const SAMPLED_CHARACTERS = 3000;

const segmenter = new Intl.Segmenter(undefined, { granularity: "word" });
const folded = (word) =>
  word
    .normalize("NFD")
    .replace(/[\u0300-\u036f]/g, "")
    .toLowerCase();

const wordsOf = (text) =>
  new Set(
    Array.from(segmenter.segment(text))
      .filter(({ isWordLike }) => isWordLike)
      .map(({ segment }) => folded(segment)),
  );

const samples = new WeakMap();

/** The words of each of the first cases, over all its texts. */
function sampleOf(base) {
  const names = base.attributes.filter(({ type }) => type === "text").map(({ name }) => name);
  const textOf = (values) =>
    names
      .map((name) => values[name])
      .join(" ")
      .slice(0, SAMPLED_CHARACTERS);
  if (!samples.has(base)) samples.set(base, base.firstCases.map(textOf).map(wordsOf));
  return samples.get(base);
}

/** The query's words, but for those that many cases have, unless it has no others. */
export function wordsToMark(base, query) {
  const [words, sample] = [wordsOf(query), sampleOf(base)];
  const isRare = (word) => sample.filter((text) => text.has(word)).length <= COMMON * sample.length;
  const rare = [...words].filter(isRare);
  return rare.length && sample.length >= FEWEST_TO_TELL && words.size > SHORT_QUERY
    ? new Set(rare)
    : words;
}

export const marked = (text, words) =>
  Array.from(segmenter.segment(text), ({ segment }) =>
    words.has(folded(segment)) ? h("mark.match", {}, segment) : segment,
  );

/** Where an excerpt of that length should start, so that it has the first match. */
export function startOfMatches(text, words, length) {
  const segments = segmenter.segment(text);
  for (const { segment, index } of segments) {
    if (!words.has(folded(segment))) continue;
    return index < length / 2 ? 0 : segments.containing(Math.floor(index - length / 5)).index;
  }
  return 0;
}
