"""Measures on the spelling of short text, such as names and codes."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field
from rapidfuzz import process
from rapidfuzz.distance import JaroWinkler as _JaroWinkler
from rapidfuzz.distance import Levenshtein as _Levenshtein

from likewise_server.cases.scalars import caseless
from likewise_server.cases.types import LABELS
from likewise_server.cases.words import Wording
from likewise_server.kernels.arrays import Floats
from likewise_server.measures.measure import Aligning, measure
from likewise_server.measures.scales import Scaled
from likewise_server.measures.sets import Jaccard

# A query of up to this many items needs no check of steps, because no stored value is long enough
# to pass the limit with it.
_ANY_VALUE_UP_TO = 1000


class _Fuzzy(Aligning):
    scorer: ClassVar[Callable[..., Any]]
    # The limit is high because rapidfuzz computes 64 steps at once.
    most_steps: ClassVar[int] = 150_000**2

    ignore_case: bool = False

    def distances(self, query: Any, values: Sequence[Any]) -> Floats:
        if len(query) > _ANY_VALUE_UP_TO:
            self.check_steps(len(query), max(map(len, values)))
        return self._scores(process.cdist, [query], values)[0]  # type: ignore[no-any-return]

    def paired(self, queries: Sequence[Any], values: Sequence[Any]) -> Floats:
        for query, value in zip(queries, values, strict=True):
            self.check_steps(len(query), len(value))
        return self._scores(process.cpdist, queries, values)

    def _scores(self, run: Any, queries: Sequence[Any], values: Sequence[Any]) -> Floats:
        # Number the items of sequences. Otherwise rapidfuzz compares their hashes, which can
        # collide.
        if not isinstance(queries[0], str):
            queries, values = self._numbered(queries, values)
        elif self.ignore_case:
            queries, values = (list(map(caseless, side)) for side in (queries, values))
        scores: Floats = run(queries, values, scorer=type(self).scorer, dtype=np.float64)
        return scores / (self.unit or 1)

    def _numbered(self, *sides: Sequence[Sequence[str]]) -> list[list[list[int]]]:
        codes: dict[str, int] = {}
        fold = caseless if self.ignore_case else str
        return [
            [[codes.setdefault(fold(i), len(codes)) for i in v] for v in side] for side in sides
        ]


@measure("edit", types=[*LABELS, "sequence"])
class Edit(_Fuzzy, Scaled):
    """The fewest insertions, deletions and substitutions, over the scale.

    >>> Edit(scale=2).distances("kitten", ["sitting"])
    array([1.5])
    """

    scorer = _Levenshtein.distance


@measure("levenshtein", types=[*LABELS, "sequence"])
class Levenshtein(_Fuzzy):
    """The fewest insertions, deletions and substitutions, over the greater length.

    >>> Levenshtein().distances("audi", ["aldi"])
    array([0.25])
    """

    scorer = _Levenshtein.normalized_distance


@measure("jaro_winkler", types=LABELS)
class JaroWinkler(_Fuzzy):
    """1 - the Jaro-Winkler similarity, which favours a common beginning.

    >>> JaroWinkler().distances("martha", ["marhta"]).round(3)
    array([0.039])
    """

    scorer = _JaroWinkler.normalized_distance


@measure("ngram", types=LABELS)
class Ngram(Jaccard):
    """The Jaccard distance of the runs of n characters. Shorter text is its own one run.

    >>> Ngram(n=2).distances("audi", ["aldi"])
    array([0.8])
    """

    n: Annotated[int, Field(ge=1, le=20, strict=True)] = 3
    ignore_case: bool = False

    @property
    def tokenisation(self) -> Hashable:
        return self.wording, self.n, self.ignore_case

    def tokens(self, value: str) -> Iterable[str]:
        text = caseless(value) if self.ignore_case else value
        if self.wording != Wording():
            text = " ".join(self.wording.words(text))
        return [text[i : i + self.n] for i in range(max(len(text) - self.n, 0) + 1)]
