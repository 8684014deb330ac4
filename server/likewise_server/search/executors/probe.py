"""One query on one segment: its terms, and the kernel run on them."""

from collections.abc import Sequence
from dataclasses import dataclass

from likewise_server.cases.schema import Schema
from likewise_server.kernels.arrays import Bools, Floats, Ints
from likewise_server.measures import terms as kinds
from likewise_server.measures.terms import Term
from likewise_server.models.distance import Part
from likewise_server.models.forms import Form
from likewise_server.search.index import kernel
from likewise_server.search.index.segment import Segment
from likewise_server.search.index.terms import NO_RULES, Rules, packed
from likewise_server.search.request import FIRST_PAGE

Found = tuple[Floats, Ints]  # distances and rows, nearest first

_ALL_MISSING = Term(kinds.CONSTANT)


@dataclass(slots=True)
class Probe:
    segment: Segment
    revision: int
    allowed: Bools  # the rows that pass the filter; empty if there is no filter
    after: tuple[float, int]
    schema: Schema
    form: Form
    parts: Sequence[Part]
    scanned: Ints
    rules: Rules = NO_RULES

    def terms(self) -> list[Term | None]:
        """The kernel's term for each part, or None if its measure is too costly for every case."""
        return [self._term(part) for part in self.parts]

    def by_kernel(self, terms: Sequence[Term], k: int, radius: float) -> Found:
        return self._nearest(terms, k, radius, self.after)

    def least_bounds(self, terms: Sequence[Term], k: int, radius: float) -> Found:
        """Finds the k cases with the least lower bounds, for terms that are only bounds.

        It ignores `after`, since a bound cannot tell whether a case belongs to an earlier page.
        """
        return self._nearest(terms, k, radius, (*FIRST_PAGE,))

    def _nearest(
        self, terms: Sequence[Term], k: int, radius: float, after: tuple[float, int]
    ) -> Found:
        segment, (records, parameters) = self.segment, packed(self.parts, terms)
        return kernel.nearest(
            segment.tree, segment.rows, self.revision, self.allowed, after,
            self.form, records, parameters, self.rules, kernel.NO_RIVALS, k, radius, self.scanned,
        )  # fmt: skip

    def lookup(self, part: Part, distances: Floats | None = None) -> Term:
        """Makes a term that looks up a precomputed distance for each distinct value of the column.

        `distances` may give lower bounds to look up instead.
        """
        table = self.segment.table
        slot = table.slots[part.measure.attributes[0]]
        if distances is None:
            column = table.column(part.measure.attributes[0])
            distances = part.target.tabulated(part.measure, self.schema, column)
        return Term(kinds.LOOKUP, slot, distances.min(), 1.0, distances)

    def _term(self, part: Part) -> Term | None:
        table, measure = self.segment.table, part.measure
        for attribute in measure.attributes:
            if attribute not in table.slots:
                return _ALL_MISSING
        term = part.target.term(measure, table)
        if term or measure.attributes[1:] or not self.schema.types[measure.attributes[0]].unpack:
            return term
        pool = table.column(measure.attributes[0]).pool
        if not len(pool):
            return _ALL_MISSING
        return None if len(pool) > measure.tabulated_up_to else self.lookup(part)
