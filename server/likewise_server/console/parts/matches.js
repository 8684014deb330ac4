// The words that a text shares with the query.

import { h } from "../dom.js";

const SHORT_QUERY = 5; // words, all of which were meant
const COMMON = 0.2; // of the cases, a share whose words tell nothing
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

/** The query's words, but for those that many of the sample's texts have. */
export function wordsToMark(query, sample) {
  const words = wordsOf(query);
  if (words.size <= SHORT_QUERY || sample.length < FEWEST_TO_TELL) return words;
  const texts = sample.map((text) => wordsOf(text.slice(0, SAMPLED_CHARACTERS)));
  const isRare = (word) => texts.filter((text) => text.has(word)).length <= COMMON * texts.length;
  return new Set([...words].filter(isRare));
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
