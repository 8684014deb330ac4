"""A sample of a case base's solved cases, as a learner is given it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from likewise_server.arrays import Ints
from likewise_server.cases import twins
from likewise_server.cases.schema import Schema
from likewise_server.cases.table import Table
from likewise_server.measures.declared import Measures, attributes_of
from likewise_server.models.model import Model


@dataclass(frozen=True)
class SolvedCases:
    """The cases are in a random order, so the first few are a sample too."""

    schema: Schema
    measures: Measures
    start: Model  # the schema's own, which has learned from no case
    solution: str
    arrays: Mapping[str, Any]  # of their table, in a form that can go to another process

    @cached_property
    def table(self) -> Table:
        return Table.from_arrays(self.arrays)

    @cached_property
    def fingerprints(self) -> twins.Fingerprints:
        return twins.fingerprints(self.table, attributes_of(self.measures))

    @property
    def folds(self) -> Ints:
        return twins.folds_of(self.fingerprints)

    @property
    def is_numeric(self) -> bool:
        return self.schema.attributes[self.solution] == "number"

    @cached_property
    def solution_counts(self) -> Ints:
        """How many cases have each distinct solution."""
        return np.unique(self.table.column(self.solution).numbers(), return_counts=True)[1]

    def only(self, rows: Ints) -> "SolvedCases":
        arrays = self.table.take(rows).to_arrays()
        return SolvedCases(self.schema, self.measures, self.start, self.solution, arrays)

    def without_copies(self) -> "SolvedCases":
        solutions = twins.fingerprints(self.table, [self.solution])
        return self.only(np.flatnonzero(twins.originals(self.fingerprints, solutions)))

    def __len__(self) -> int:
        return len(self.table)
