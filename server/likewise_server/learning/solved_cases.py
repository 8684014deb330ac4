"""A sample of a case base's solved cases, as a learner is given it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from likewise_server.cases.schema import Schema
from likewise_server.cases.table import Table
from likewise_server.cases.twins import Fingerprints, digests
from likewise_server.embeddings.stored import Run
from likewise_server.kernels.arrays import Ints
from likewise_server.learning.splits import Split
from likewise_server.measures.declared import Measures
from likewise_server.models.model import Model


@dataclass(frozen=True)
class SolvedCases:
    """Solved cases without duplicates, in random order, so that any prefix is a random sample."""

    schema: Schema
    measures: Measures
    start: Model  # the schema's own model, which has learned from no case
    solution: str
    arrays: Mapping[str, Any]  # the cases' table, in a form that can be sent to another process
    ages: Ints  # each case's place in the order of creation, by which a search breaks ties
    split: Split
    total: int  # the number of solved cases in the case base
    # The embeddings of the cases' texts. A measure can look an embedding up only while something
    # holds a reference to it, as this field does.
    embeddings: Sequence[Run] = ()
    # Set if these cases are only a sample: up to a million of the solved cases for the trees to
    # learn from, with just the attributes that trees read.
    everyone: "SolvedCases | None" = None

    @cached_property
    def table(self) -> Table:
        return Table.from_arrays(self.arrays)

    @cached_property
    def groups(self) -> Fingerprints:
        return self.split.groups(self.table.column, digests(self.table.ids), np.arange(len(self)))

    @cached_property
    def folds(self) -> Ints:
        return self.split.folds(self.table.column, self.groups)

    def rows_to_learn_from(self) -> list[Ints]:
        """For each fold, the rows of the model that is tested on that fold."""
        folds = range(self.split.fold_count)
        return [np.flatnonzero(self.split.may_teach(self.folds, fold)) for fold in folds]

    @property
    def is_numeric(self) -> bool:
        return self.schema.attributes[self.solution] == "number"

    @cached_property
    def solution_counts(self) -> Ints:
        """How many cases have each distinct solution."""
        return np.unique(self.table.column(self.solution).numbers(), return_counts=True)[1]

    def only(self, rows: Ints) -> "SolvedCases":
        return replace(self, arrays=self.table.take(rows).to_arrays(), ages=self.ages[rows])

    def above(self, least: float) -> "SolvedCases":
        """The cases whose solution is greater than that number."""
        rows = np.flatnonzero(self.table.column(self.solution).numbers() > least)
        return replace(self.only(rows), everyone=self.everyone and self.everyone.above(least))

    def __getstate__(self) -> dict[str, Any]:
        """Leaves the cached properties out of the pickle, since the trainer can compute them."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __len__(self) -> int:
        return len(self.table)
