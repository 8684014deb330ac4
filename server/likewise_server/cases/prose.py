"""Detects columns of prose, and chooses the default weights for a case base that has some."""

import math
import re
import statistics
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

from likewise_server.cases.schema import Schema
from likewise_server.cases.table import Column, Columns
from likewise_server.cases.words import whole_words

SAMPLE = 1000  # How many of a column's values are looked at.

_WORDS_IN_PROSE, _WORDS_IN_A_SENTENCE, _WORDS_IN_A_TITLE = 4, 3, 2
_FEWEST_TITLES, _FEWEST_SINGLE = 5, 20
_OFTEN = 0.1
_TITLE_NAME = re.compile(r"(.*[\W_])?(title|subject|summary|headline)", re.IGNORECASE)
# From this mean number of words, repeated words are damped so that they do not drown the rest.
_LONG = 20
_FEWEST_TO_SEE_VARIETY = 20
# An embedding catches nearly all that a short text says, and few of its words match by more than
# chance. So beside an embedding, words weigh less unless a case's prose has this many.
_WORDS_TO_EQUAL_MEANING, _LEAST = 32, 0.05

# Prose gets most of the weight if it has more words than the other attributes are worth together.
# This is each type's worth in words. Dates and categories are worth little, since they usually just
# file a text such as a ticket. Numbers and places are worth much, since they are usually what a
# table is about.
_WORTH = {"datetime": 3, "category": 3, "ordinal": 3, "boolean": 1, "set": 3}
_WORTH_OF_OTHERS = 40
# The weights of the other attributes when prose leads, relative to a total of 1 for the prose. A
# graded attribute, such as a date or a number, ranks all cases and so can settle near ties. A
# differing label is a fixed penalty, which must be small enough for a good match in words to
# outweigh.
_GRADED_WEIGHT = 0.25  # All graded attributes share this weight.
# The measure for dates beside prose. It levels off, so that a gap of years counts little more than
# a gap of months and an old match is still found.
_FADING = {"kind": "curve", "shape": {"kind": "exponential", "width": 0.5}}
# The weight of each label attribute, and the most that they may have together.
_LABEL_WEIGHT, _LABELS_WEIGHT = 0.02, 0.1
_LABELLING = ("category", "ordinal", "boolean", "set")


def is_prose(texts: Sequence[str], least_words: int = _WORDS_IN_PROSE) -> bool:
    """Whether most texts have several words, and a new one would often equal none of them.

    >>> is_prose(["打印机卡纸后无法继续打印"]), is_prose(["hadoop-3.2.1-rc"])
    (True, False)
    """
    wordy = sum(_word_count(text) >= least_words for text in texts)
    counts = Counter(texts)
    # The share of the texts that occur once estimates how often the next one will be new.
    are_often_new = [*counts.values()].count(1) >= max(_FEWEST_SINGLE, _OFTEN * len(texts))
    return 2 * wordy > len(texts) and (2 * len(counts) > len(texts) or are_often_new)


def are_titles(name: str, texts: Sequence[str]) -> bool:
    """Whether a column holds titles.

    Most texts must have at least two words. They must also be mostly distinct, unless the column
    has a name such as "title".
    """
    wordy = sum(_word_count(text, only_lettered=True) >= _WORDS_IN_A_TITLE for text in texts)
    distinct = len(set(texts))
    differ = 2 * distinct > len(texts) and distinct >= _FEWEST_TITLES
    return 2 * wordy > len(texts) and (differ or bool(_TITLE_NAME.fullmatch(name)))


def defaults(
    schema: Schema, column: Columns, places: Mapping[str, Mapping[str, Any]]
) -> dict[str, dict[str, Any]]:
    """Default parameters, by the name of a measure, that suit a case base with prose.

    `places` are the inferred measures that each stand for a latitude and a longitude.
    """
    types = {name: schema.attributes[name] for name in schema.compared}
    samples = {n: column(n).sample(SAMPLE) for n, kind in types.items() if kind in ("text", "set")}
    texts = {name: [*map(_texts, sample)] for name, sample in samples.items()}
    lengths = {
        name: [sum(map(_word_count, items)) for items in each]
        for name, each in texts.items()
        if each and (types[name] == "text" or is_prose([*chain(*each)], _WORDS_IN_A_SENTENCE))
    }
    found: dict[str, dict[str, Any]] = {name: {} for name in [*types, *places]}
    for name in lengths:
        if types[name] != "text":
            found[name]["kind"] = "tfidf"
        if statistics.fmean(lengths[name]) >= _LONG:
            found[name]["sublinear"] = True
    others = {name: kind for name, kind in types.items() if name not in lengths}
    # Short titles are not enough: at least one column must be real prose.
    has_prose = any(is_prose([*chain(*texts[name])]) for name in lengths)
    if has_prose and _prose_leads(schema, lengths, others, column):
        paired = [name for place in places.values() for name in place["attributes"]]
        others = {n: kind for n, kind in others.items() if n not in paired}
        for name, weight in _weights(lengths, others | dict.fromkeys(places, "location")).items():
            if weight != 1:
                found[name]["weight"] = weight
            if types.get(name) == "datetime":
                found[name] |= _FADING
    usual_words = sum(statistics.median(each) for each in lengths.values())
    share = min(usual_words / _WORDS_TO_EQUAL_MEANING, 1) ** 2
    for name in lengths.keys() & _embedded(schema):
        found[name]["weight"] = float(f"{found[name].get('weight', 1) * max(share, _LEAST):.2g}")
    return {name: parameters for name, parameters in found.items() if parameters}


def _embedded(schema: Schema) -> set[str]:
    """The attributes that an embedding reads beside a measure of their own name."""
    return {
        str(attribute)
        for name, given in schema.measures.items()
        if isinstance(given, dict) and given.get("kind") == "embedding"
        for attribute in [given.get("attribute", name)]
        if attribute != name
    }


def _prose_leads(
    schema: Schema, lengths: Mapping[str, list[int]], others: Mapping[str, str], column: Columns
) -> bool:
    """Whether prose has more words than the `others` are worth, and the solution is no number."""
    if schema.attributes.get(schema.solution or "") == "number":
        return False
    worth = sum(
        _WORTH.get(kind, _WORTH_OF_OTHERS) * _variety(column(name)) for name, kind in others.items()
    )
    return sum(statistics.median(each) for each in lengths.values()) > worth


def _weights(lengths: Mapping[str, list[int]], others: Mapping[str, str]) -> dict[str, float]:
    """Each attribute's weight when prose leads. The weights of the prose columns average 1.

    A longer text says more, but not in proportion, so its weight grows with the logarithm of its
    length.
    """
    sizes = {name: math.log(2 + statistics.median(each)) for name, each in lengths.items()}
    labels = [name for name, kind in others.items() if kind in _LABELLING]
    shares = {name: size / sum(sizes.values()) for name, size in sizes.items()}
    for name in others:
        shares[name] = (
            min(_LABEL_WEIGHT, _LABELS_WEIGHT / len(labels))
            if name in labels
            else _GRADED_WEIGHT / (len(others) - len(labels))
        )
    return {name: float(f"{share * len(sizes):.2g}") for name, share in shares.items()}


def _variety(column: Column) -> float:
    """The share of the cases whose value is neither missing nor the column's commonest value."""
    if len(column.cells) < _FEWEST_TO_SEE_VARIETY:
        return 1.0
    counts = column.counts()
    return float(counts.sum() - counts.max(initial=0)) / len(column.cells)


def _texts(value: Any) -> list[str]:
    return [item for item in (value if isinstance(value, list) else [value]) if type(item) is str]


def _word_count(text: str, only_lettered: bool = False) -> int:
    """Counts the words between spaces, so that a code such as hadoop-3.2 is one word.

    In a script without spaces, it counts by Unicode's word boundaries.
    """
    parts = [part for part in text.split() if not only_lettered or any(map(str.isalpha, part))]
    return sum(1 if part.isascii() else _unspaced_words(part) for part in parts)


def _unspaced_words(part: str) -> int:
    return max(len(whole_words(part)) - len(re.findall(r"[!-/:-@]+", part)), 1)
