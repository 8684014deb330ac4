"""Measures on prose, by its words. The fewer cases have a word, the more the word counts."""

import math
import sys
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import repeat
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, field_validator, model_validator

from likewise_server.cases.types import LABELS
from likewise_server.kernels.arrays import Floats, Ints
from likewise_server.measures.measure import NonNegative, Parameters, Share, measure
from likewise_server.measures.postings import Index, Postings
from likewise_server.measures.tokens import OnTokens
from likewise_server.runtime.pacing import paced

_TYPES = [*LABELS, "set", "sequence"]
# Below this distance, BM25's distance leaves the straight line and approaches 0 without reaching
# it.
_KNEE = 0.005


class Corpus(Parameters):
    texts: Annotated[int, Field(ge=0, le=10**15)] = 0
    mean_words: Annotated[float, Field(ge=1e-15, le=1e15)] = 1.0
    frequencies: dict[str, int] = {}  # how many texts have each word

    @field_validator("frequencies")
    @classmethod
    def _shared(cls, frequencies: dict[str, int]) -> dict[str, int]:
        """Interns the words to save memory, since every stored model's fit has nearly the same
        words.
        """
        return {sys.intern(word): count for word, count in frequencies.items()}

    @model_validator(mode="after")
    def _possible(self) -> Self:
        counts = self.frequencies.values()
        if min(counts, default=0) < 0 or max(counts, default=0) > self.texts:
            raise ValueError("a word's count is not between 0 and the number of texts")
        return self


class OnWords(OnTokens):
    """A case's score is the sum, over the words, of the query's factor times the case's weight."""

    corpus: Corpus = Corpus()  # Set by fitting.

    @property
    def needs_fit(self) -> bool:
        return not self.corpus.texts

    def fit(self, values: Sequence[Any]) -> Self:
        if all(value == values[0] for value in values):
            return self
        frequencies: Counter[str] = Counter()
        total = 0
        for tokens in map(list, map(self.tokens, paced(values))):
            frequencies.update(set(tokens))
            total += len(tokens)
        corpus = {"texts": len(values), "mean_words": max(total, 1) / len(values)}
        return self.changed(corpus={**corpus, "frequencies": dict(sorted(frequencies.items()))})

    def without_words(self, words: Collection[str]) -> Self:
        if self.corpus.frequencies.keys().isdisjoint(words):
            return self
        kept = self.corpus.frequencies.copy()
        for word in words:
            kept.pop(word, None)
        corpus = self.corpus.model_copy(update={"frequencies": kept})
        return self.model_copy(update={"corpus": corpus})

    def factors(self, counts: Counter[str]) -> dict[str, float]:
        """Each word's factor for a query with these word counts, scaled so that the query itself
        scores 1.
        """
        raise NotImplementedError

    def of_scores(self, scores: Floats) -> Floats:
        """Converts scores to distances. A higher score never gives a greater distance."""
        # Equal texts must be at exactly 0, even if rounding leaves their score just below 1.
        return np.where(scores > 1 - 1e-14, 0.0, 1 - scores)

    def at(self, query: Any, prepared: Index, places: Ints) -> Floats:
        # The query is an empty list, which is at 0 from other empty lists and at 1 from the rest.
        if not (counts := Counter(self.tokens(query))):
            return np.isin(places, prepared.lists.places).astype(float)
        return self.of_scores(prepared.scores(self.factors(counts), places))


@measure("tfidf", types=_TYPES)
class Tfidf(OnWords):
    """1 - the cosine of word counts, each times ln((1 + texts) / (1 + texts with it)) + 1.

    >>> Tfidf().distances("red car", ["Red car!", "red bus", "tram"]).round(3)
    array([0. , 0.5, 1. ])
    """

    # If set, a count n is taken as 1 + ln n, so that a repeated word, as in a pasted log, does not
    # dominate.
    sublinear: bool = False

    def weighted(self, postings: Postings) -> Index:
        counts = postings.counts
        weights = self._damped(counts.data.astype(float))
        weights *= self._rarities(postings.tokens).repeat(np.diff(counts.indptr))
        return postings.weighted(weights / np.sqrt(postings.sums(weights**2))[counts.indices])

    def factors(self, counts: Counter[str]) -> dict[str, float]:
        weights = self._damped(np.fromiter(counts.values(), float)) * self._rarities(counts)
        return dict(zip(counts, (weights / np.sqrt(weights @ weights)).tolist(), strict=True))

    def _damped(self, counts: Floats) -> Floats:
        return 1 + np.log(counts) if self.sublinear else counts

    def _rarities(self, words: Collection[str]) -> Floats:
        having = np.fromiter(map(self.corpus.frequencies.get, words, repeat(0)), float, len(words))
        return np.log((1 + self.corpus.texts) / (1 + having)) + 1  # type: ignore[no-any-return]


@measure("bm25", types=_TYPES)
class Bm25(OnWords):
    """1 - the case's BM25 score as a share of the query's own.

    A case can outscore the query, so near 0 the line bends into a curve that never reaches it.

    >>> Bm25().distances("red car", ["Red car!", "red bus", "tram"]).round(2)
    array([0. , 0.5, 1. ])
    """

    k1: NonNegative = 1.2
    b: Share = 0.75

    def weighted(self, postings: Postings) -> Index:
        counts = postings.counts.data.astype(float)
        lengths = postings.sums(counts)[postings.counts.indices]
        return postings.weighted(self._saturated(counts, lengths))

    def factors(self, counts: Counter[str]) -> dict[str, float]:
        texts, having, length = self.corpus.texts + 1, self.corpus.frequencies, counts.total()
        rarities = {word: math.log(texts / (having.get(word, 0) + 0.5)) for word in counts}
        saturated = {count: self._saturated(count, length) for count in {*counts.values()}}
        own = sum(rarities[word] * saturated[count] for word, count in counts.items())
        return {word: rarity / own for word, rarity in rarities.items()}

    def of_scores(self, scores: Floats) -> Floats:
        shortfalls = 1 - scores
        curve = _KNEE**2 / (2 * _KNEE - np.minimum(shortfalls, _KNEE))
        return np.where(shortfalls > _KNEE, shortfalls, curve)

    def _saturated(self, counts: Any, lengths: Any) -> Any:
        damping = self.k1 * (1 - self.b + self.b * lengths / self.corpus.mean_words)
        return counts * (self.k1 + 1) / (counts + damping)
