"""Answers which values and words are still in use among the cases that an erasure leaves."""

import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from likewise_server.cases.scalars import unpack_label
from likewise_server.cases.strings import Strings
from likewise_server.cases.structures import unpack_numbers
from likewise_server.cases.table import Column
from likewise_server.cases.words import Wording
from likewise_server.engine.state import CaseBase, Fit
from likewise_server.kernels.arrays import Ints
from likewise_server.measures.text import OnWords
from likewise_server.runtime.pacing import paced

_NONE = np.zeros(0, np.int64)


class RemainingCases:
    """A case base's cases, except at the positions `without`. Columns are read on first use."""

    def __init__(self, base: CaseBase, without: Ints = _NONE) -> None:
        self._cases, self._without, self._types = base.cases, without, base.schema.types
        self._columns: dict[str, Column] = {}
        self._words: dict[tuple[str, Wording], set[str]] = {}

    def has_label(self, attribute: str, label: str) -> bool:
        """Whether a remaining case has this label. Always true for a numeric attribute."""
        if attribute not in self._types:  # an imported model may have learned another solution
            return False
        if not self._types[attribute].unpack:
            return True
        return self._column(attribute).pool.find(label.encode()) >= 0

    def words_in(self, attribute: str, wording: Wording) -> set[str]:
        if (key := (attribute, wording)) not in self._words:
            texts = paced(self._texts(attribute))
            self._words[key] = {word for text in texts for word in wording.words(text)}
        return self._words[key]

    def lost_words(self, fits: Iterable[Fit]) -> dict[str, list[str]]:
        """For each attribute, the words that a fit has counted and no remaining case has."""
        measures = [m for fit in fits for m in fit.measures.values() if isinstance(m, OnWords)]
        lost: dict[str, set[str]] = {}
        for measure in paced(measures):
            lost.setdefault(measure.attributes[0], set()).update(measure.corpus.frequencies)
        for name, wording in {(m.attributes[0], m.wording) for m in measures}:
            lost[name] -= self.words_in(name, wording)
        return {name: sorted(words) for name, words in lost.items() if words}

    def has_word(self, word: str) -> bool:
        return any(word in self.words_in(attribute, Wording()) for attribute in self._types)

    def has_case_with(self, values: Mapping[str, Any]) -> bool:
        matches: Any = True
        for name, value in values.items():
            column, attribute_type = self._column(name), self._types[name]
            if attribute_type.unpack:
                wanted = column.pool.find(attribute_type.compared(value))
            else:
                wanted = attribute_type.comparable(value)
            matches &= column.numbers() == wanted
        return bool(np.any(matches))

    def _column(self, attribute: str) -> Column:
        """Returns the remaining cases' column, whose string pool has only the values in use."""
        if attribute not in self._columns:
            left = self._cases.select(np.setdiff1d(self._cases.matching(), self._without, True))
            self._columns[attribute] = Column.concat([left.column(attribute)]).composed()
        return self._columns[attribute]

    def _texts(self, attribute: str) -> Iterator[str]:
        unpack = self._types[attribute].unpack
        pool = Strings.of([]) if unpack in (None, unpack_numbers) else self._column(attribute).pool
        for item in pool.items():
            yield from [item.decode()] if unpack is unpack_label else texts_in(json.loads(item))


def texts_in(value: Any) -> Iterator[str]:
    """
    >>> list(texts_in({"tags": ["a", 1], "note": "b c"}))
    ['a', 'b c']
    """
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for part in value.values() if isinstance(value, dict) else value:
            yield from texts_in(part)
