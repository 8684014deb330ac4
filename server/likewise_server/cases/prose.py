"""Detects columns of prose, and chooses the default weights for a case base that has some."""

import math
import re
import statistics
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from likewise_server.cases.schema import Schema
from likewise_server.cases.words import words

Sample = Sequence[Any]  # Some values of one column, with None for a missing value.

_WORDS_IN_PROSE, _WORDS_IN_A_SENTENCE, _WORDS_IN_A_TITLE = 4, 3, 2
_FEWEST_TITLES = 5
_TITLE_NAME = re.compile(r"(.*[\W_])?(title|subject|summary|headline)", re.IGNORECASE)
# From this mean number of words, repeated words are damped so that they do not drown the rest.
_LONG = 20
_FEWEST_TO_SEE_VARIETY = 20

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
    """Whether most of the texts are distinct and have several words, so that equality is useless.

    >>> is_prose(["打印机卡纸后无法继续打印"]), is_prose(["hadoop-3.2.1-rc"])
    (True, False)
    """
    wordy = sum(_word_count(text) >= least_words for text in texts)
    return 2 * wordy > len(texts) and 2 * len(set(texts)) > len(texts)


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
    schema: Schema, samples: Mapping[str, Sample], free: Collection[str]
) -> dict[str, dict[str, Any]]:
    """Default parameters for the measures of the `free` attributes, which the user left open.

    `samples` has a sample of every compared attribute.
    """
    lengths = {
        name: [sum(map(_word_count, _texts(value))) for value in sample]
        for name, sample in samples.items()
        if schema.attributes[name] == "text"
        or (name in free and _lists_sentences(schema, name, sample))
    }
    found: dict[str, dict[str, Any]] = {name: {} for name in free}
    for name in lengths.keys() & free:
        if schema.attributes[name] != "text":
            found[name]["kind"] = "tfidf"
        if statistics.fmean(lengths[name]) >= _LONG:
            found[name]["sublinear"] = True
    others = {name: sample for name, sample in samples.items() if name not in lengths}
    texts = ([text for value in samples[name] for text in _texts(value)] for name in lengths)
    # Short titles are not enough: at least one column must be real prose.
    if any(map(is_prose, texts)) and _prose_leads(schema, lengths, others):
        for name, weight in _weights(schema, lengths, others).items():
            if name in free and weight != 1:
                found[name]["weight"] = weight
            if name in free and schema.attributes[name] == "datetime":
                found[name] |= _FADING
    return {name: parameters for name, parameters in found.items() if parameters}


def _prose_leads(
    schema: Schema, lengths: Mapping[str, list[int]], others: Mapping[str, Sample]
) -> bool:
    """Whether prose should get most of the weight, because it has more words than the rest is
    worth.

    It never does if the solution is a number, or if the schema sets weights or an aggregation
    itself.
    """
    weighs = any(
        isinstance(given, dict) and "weight" in given for given in schema.measures.values()
    )
    if weighs or schema.aggregation or schema.attributes.get(schema.solution or "") == "number":
        return False
    worth = sum(
        _WORTH.get(schema.attributes[name], _WORTH_OF_OTHERS) * _variety(sample)
        for name, sample in others.items()
    )
    return sum(statistics.median(each) for each in lengths.values()) > worth


def _weights(
    schema: Schema, lengths: Mapping[str, list[int]], others: Collection[str]
) -> dict[str, float]:
    """Each attribute's weight when prose leads. The weights of the prose columns average 1.

    A longer text says more, but not in proportion, so its weight grows with the logarithm of its
    length.
    """
    sizes = {name: math.log(2 + statistics.median(each)) for name, each in lengths.items()}
    labels = [name for name in others if schema.attributes[name] in _LABELLING]
    shares = {name: size / sum(sizes.values()) for name, size in sizes.items()}
    for name in others:
        shares[name] = (
            min(_LABEL_WEIGHT, _LABELS_WEIGHT / len(labels))
            if name in labels
            else _GRADED_WEIGHT / (len(others) - len(labels))
        )
    return {name: float(f"{share * len(sizes):.2g}") for name, share in shares.items()}


def _variety(sample: Sample) -> float:
    """The share of the cases whose value is neither missing nor the column's commonest value."""
    if len(sample) < _FEWEST_TO_SEE_VARIETY:
        return 1.0
    counts = Counter(repr(value) for value in sample if value is not None)
    return (counts.total() - max(counts.values(), default=0)) / len(sample)


def _lists_sentences(schema: Schema, name: str, sample: Sample) -> bool:
    if schema.attributes[name] != "set":
        return False
    return is_prose([text for value in sample for text in _texts(value)], _WORDS_IN_A_SENTENCE)


def _texts(value: Any) -> list[str]:
    return [item for item in (value if isinstance(value, list) else [value]) if type(item) is str]


def _word_count(text: str, only_lettered: bool = False) -> int:
    """Counts the words between spaces, so that a code such as hadoop-3.2 is one word.

    In a script without spaces, it counts by Unicode's word boundaries.
    """
    parts = [part for part in text.split() if not only_lettered or any(map(str.isalpha, part))]
    return sum(1 if part.isascii() else _unspaced_words(part) for part in parts)


def _unspaced_words(part: str) -> int:
    return max(len(words(part)) - len(re.findall(r"[!-/:-@]+", part)), 1)
