"""Measures on prose, by its words. A word counts the more, the fewer cases have it."""

import math
import sys
from collections import Counter
from collections.abc import Collection, Sequence, Set
from typing import Self

import numpy as np
from pydantic import field_validator

from likewise_server.arrays import Floats, Ints
from likewise_server.cases.types import LABELS
from likewise_server.measures.bags import Bags, words
from likewise_server.measures.measure import (
    NonNegative,
    Parameters,
    Prepared,
    Share,
    measure,
)
from likewise_server.pacing import paced


class Corpus(Parameters):
    texts: int = 0
    mean_words: float = 1.0
    frequencies: dict[str, int] = {}  # how many texts have each word

    @field_validator("frequencies")
    @classmethod
    def _shared(cls, frequencies: dict[str, int]) -> dict[str, int]:
        """Every stored model's fit has nearly the same words."""
        return {sys.intern(word): count for word, count in frequencies.items()}


class _OnWords(Prepared):
    corpus: Corpus = Corpus()  # fitted

    @property
    def needs_fit(self) -> bool:
        return not self.corpus.texts

    def fit(self, values: Sequence[str]) -> Self:
        if all(value == values[0] for value in values):
            return self
        frequencies: Counter[str] = Counter()
        total = 0
        for tokens in map(words, paced(values)):
            frequencies.update(set(tokens))
            total += len(tokens)
        corpus = {"texts": len(values), "mean_words": total / len(values)}
        return self.changed(corpus={**corpus, "frequencies": dict(sorted(frequencies.items()))})

    @property
    def known_words(self) -> Set[str]:
        return self.corpus.frequencies.keys()

    def without_words(self, words: Collection[str]) -> Self:
        if self.known_words.isdisjoint(words):
            return self
        kept = self.corpus.frequencies.copy()
        for word in words:
            kept.pop(word, None)
        corpus = self.corpus.model_copy(update={"frequencies": kept})
        return self.model_copy(update={"corpus": corpus})


@measure("tfidf", types=LABELS)
class Tfidf(_OnWords):
    """1 - the cosine of word counts, each times ln((1 + texts) / (1 + texts with it)) + 1.

    >>> Tfidf().distances("red car", ["Red car!", "red bus", "tram"]).round(3)
    array([0. , 0.5, 1. ])
    """

    def prepare(self, values: Sequence[str]) -> Bags:
        bags = Bags.of(map(words, values))
        bags.matrix.data *= np.array(
            [self._rarity(w) for w in paced(bags.columns, to_the_end=True)]
        )[bags.matrix.indices]
        bags.matrix.data /= bags.per_entry(np.sqrt(bags.matrix.power(2).sum(axis=1)))
        return bags

    def at(self, query: str, prepared: Bags, places: Ints) -> Floats:
        weights = {word: n * self._rarity(word) for word, n in Counter(words(query)).items()}
        return _shortfall(prepared.products(weights, places) / math.hypot(*weights.values()))

    def _rarity(self, word: str) -> float:
        return math.log((1 + self.corpus.texts) / (1 + self.corpus.frequencies.get(word, 0))) + 1


@measure("bm25", types=LABELS)
class Bm25(_OnWords):
    """1 - the case's BM25 score as a share of the query's own, and never under 0.

    >>> Bm25().distances("red car", ["Red car!", "red bus", "tram"]).round(3)
    array([0. , 0.5, 1. ])
    """

    k1: NonNegative = 1.2
    b: Share = 0.75

    def prepare(self, values: Sequence[str]) -> Bags:
        bags = Bags.of(map(words, values))
        lengths = bags.per_entry(bags.matrix.sum(axis=1))
        bags.matrix.data = self._saturated(bags.matrix.data, lengths)
        return bags

    def at(self, query: str, prepared: Bags, places: Ints) -> Floats:
        counts = Counter(words(query))
        rarities = {word: self._rarity(word) for word in counts}
        own = self._saturated(np.array(list(counts.values()), float), counts.total())
        return _shortfall(prepared.products(rarities, places) / (own @ list(rarities.values())))

    def _saturated(self, counts: Floats, lengths: Floats | int) -> Floats:
        damping = self.k1 * (1 - self.b + self.b * lengths / self.corpus.mean_words)
        return counts * (self.k1 + 1) / (counts + damping)

    def _rarity(self, word: str) -> float:
        having = self.corpus.frequencies.get(word, 0)
        return math.log(1 + (self.corpus.texts - having + 0.5) / (having + 0.5))


def _shortfall(similarities: Floats) -> Floats:
    """Equal texts are at exactly 0, whatever the rounding."""
    return np.where(similarities > 1 - 1e-14, 0.0, 1 - similarities)
