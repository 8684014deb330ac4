"""Learns inside a vector or an embedding, where one weight can change nothing.

A linear map brings cases with one solution together. It is kept only if held-out cases then find
clearly better neighbours, so noise gets none.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from likewise_server.kernels.arrays import Floats, Ints, Singles
from likewise_server.learning.solved_cases import FEWEST_CASES, SolvedCases
from likewise_server.learning.validation import Gain
from likewise_server.measures.projections import Projection
from likewise_server.measures.vector_index import COSINE, of_unit_length
from likewise_server.measures.vectors import OnVectors

_LONGEST = 2048  # numbers; the time grows with the cube
_MOST_AXES = 128
_BANDS = 10  # a solution that is a number counts as so many classes of one size
_RESTS = (0.5, 0.03)  # the size of a projection's second part, beside that of its first
_LEAST_VARIANCE = 1e-3  # of similar pairs, as a share of dissimilar ones'
_CLEARLY = 3  # standard errors: more than elsewhere, since the best of several is taken
_GROUPS, _NEIGHBOURS = 4, 5
_RANK_WEIGHTS = 1 / np.arange(1, _NEIGHBOURS + 1) ** 2  # the case on top counts most
_JUDGES, _JUDGED = 1200, 3000  # held-out cases, and the cases among which each looks


class Scatter(NamedTuple):
    """How some solved vectors vary."""

    centre: Floats
    within: Floats  # their covariance around their classes' means
    means: Floats  # [class, dimension]: means.T @ means is the covariance between classes
    case_count: int
    is_cosine: bool

    @classmethod
    def of(cls, rows: Floats, classes: Ints, is_cosine: bool) -> "Scatter":
        rows = of_unit_length(rows) if is_cosine else rows
        _, classes, sizes = np.unique(classes, return_inverse=True, return_counts=True)
        means = np.zeros((len(sizes), rows.shape[1]))
        np.add.at(means, classes, rows / sizes[classes, None])
        centre, apart = rows.mean(axis=0), rows - means[classes]
        within = apart.T @ apart / max(len(rows) - len(sizes), 1)
        means = (means - centre) * np.sqrt(sizes / len(rows))[:, None]
        return cls(centre, within, means, len(rows), is_cosine)

    @property
    def variances(self) -> Floats:
        return self.within.diagonal() + (self.means**2).sum(axis=0)  # type: ignore[no-any-return]

    def discriminants(self) -> tuple[Floats, Floats]:
        """Fisher's axes, along which classes vary by 1, and how much their means vary there."""
        from scipy.linalg import cholesky, solve_triangular  # slow to import

        # Towards the diagonal, by more the fewer cases there are for each dimension.
        shrinkage = len(self.centre) / (len(self.centre) + self.case_count) / 2
        own = self.within.diagonal() + 1e-3 * self.variances + 1e-12 * self.variances.max()
        root = cholesky((1 - shrinkage) * self.within + shrinkage * np.diag(own), lower=True)
        axes, variances = _principal(solve_triangular(root, self.means.T, lower=True))
        return solve_triangular(root.T, axes), variances

    def projection(self, axes: Floats, **fields: object) -> Projection:
        spreads = np.sqrt(self.variances + 1e-12 * self.variances.max())
        return Projection.of(axes, spreads, self.centre, normalised=self.is_cosine, **fields)


Candidates = Callable[[Scatter], list[Projection]]  # an earlier one is preferred


def discriminant_maps(scatter: Scatter) -> list[Projection]:
    """Linear discriminant analysis. An axis counts less if the classes hardly differ along it."""
    axes, between = scatter.discriminants()
    axes = axes * np.sqrt(between / (1 + between))
    axes *= np.sqrt(scatter.variances.sum() / between.sum())  # so that a scale keeps its meaning
    compared_by = "cosine" if scatter.is_cosine else "euclidean"
    return [
        scatter.projection(
            axes / np.hypot(1, rest), compared_by=compared_by, rest=rest / np.hypot(1, rest)
        )
        for rest in _RESTS
    ]


def ensemble_maps(scatter: Scatter) -> list[Projection]:
    """The Bayes Ensemble Distance along the poster's axes, and along the generalised ones.

    Two cases of one class differ by twice the covariance within classes, and two others by twice
    that between classes more. So no pairs need be drawn.
    """
    maps = []
    for axes, _ in (_principal(scatter.means.T), scatter.discriminants()):
        between = 2 * ((scatter.means @ axes) ** 2).sum(axis=0)
        within = np.maximum(
            2 * (axes * (scatter.within @ axes)).sum(axis=0), _LEAST_VARIANCE * between
        )
        variances = [*zip(within.tolist(), (within + between).tolist(), strict=True)]
        maps.append(scatter.projection(axes, compared_by="bayes", variances=variances))
    return maps


class Mapped(NamedTuple):
    """A measure with a learned projection."""

    measure: OnVectors
    groups: Ints  # of each solved case; -1 if it was not learned from
    without_group: list[OnVectors]  # for each group, the measure that the others give


class SolvedVectors(NamedTuple):
    """One measure's vectors among the solved cases."""

    measure: OnVectors
    rows: Floats  # [case, dimension]; zeros if it has none
    has: Ints  # the cases that have one
    classes: Ints  # of each case; for numbers they are bands, in order
    is_numeric: bool
    folds: Ints

    def mapped(self, candidates: Candidates, folds: Ints | None = None) -> Mapped | None:
        """The best of the candidates, if any helps. With `folds`, from the cases in those alone."""
        cases = self.has if folds is None else self.has[np.isin(self.folds[self.has], folds)]
        groups = np.full(len(self.rows), -1)
        groups[cases] = np.arange(len(cases)) % _GROUPS
        if len(cases) < FEWEST_CASES:
            return None
        each = [self._measures(candidates, cases[groups[cases] != g]) for g in range(_GROUPS)]
        if not all(each):
            return None
        plain = self._scores([self.measure] * _GROUPS, cases, groups)
        scores, best = [self._scores([*own], cases, groups) for own in zip(*each, strict=True)], 0
        for place, rival in enumerate(scores):
            best = place if Gain.of(rival - scores[best]).clearly_better else best
        if (gain := Gain.of(scores[best] - plain)).mean <= _CLEARLY * gain.error:
            return None
        return Mapped(self._measures(candidates, cases)[best], groups, [own[best] for own in each])

    def held_out_table(self, mapped: Mapped, count: int) -> Singles:
        """Distances among the first cases. Each one's row is under a map that never saw it."""
        table = np.empty((count, count), np.float32)
        for group, measure in enumerate([mapped.measure, *mapped.without_group], -1):
            anchors = np.flatnonzero(mapped.groups[:count] == group)
            table[anchors] = self._between(measure, anchors, np.arange(count))
        return table

    def _measures(self, candidates: Candidates, cases: Ints) -> list[OnVectors]:
        scatter = Scatter.of(self.rows[cases], self.classes[cases], self.measure.metric == COSINE)
        if not (scatter.means**2).sum() > 1e-9 * scatter.variances.sum() > 1e-100:
            return []
        return [self.measure.changed(projection=each) for each in candidates(scatter)]

    def _scores(self, by_group: list[OnVectors], cases: Ints, groups: Ints) -> Floats:
        """For each held-out case, how alike its nearest cases' solutions are to its own."""
        scores, among = [], cases[:_JUDGED]
        for group, measure in enumerate(by_group):
            judges = cases[:_JUDGES][groups[cases[:_JUDGES]] == group]
            distances = self._between(measure, judges, among)
            distances[judges[:, None] == among] = np.inf
            nearest = among[np.argpartition(distances, range(_NEIGHBOURS))[:, :_NEIGHBOURS]]
            gaps = np.abs(self.classes[nearest] - self.classes[judges, None])
            scores.append((gaps if self.is_numeric else gaps > 0) @ -_RANK_WEIGHTS)
        return np.concatenate(scores)

    def _between(self, measure: OnVectors, anchors: Ints, others: Ints) -> Floats:
        indexed = measure.indexed(measure.projected(self.rows[others]))
        return indexed.all_from(measure.projected(self.rows[anchors])) / (measure.unit or 1)


def solved_vectors(cases: SolvedCases) -> Iterator[tuple[int, SolvedVectors]]:
    """For each measure that has vectors to learn inside, its place and those."""
    solutions = cases.table.column(cases.solution).numbers()
    bands = np.searchsorted(np.sort(solutions), solutions) * _BANDS // len(solutions)
    classes = np.unique(bands if cases.is_numeric else solutions, return_inverse=True)[1]
    for place, measure in enumerate(cases.measures.values()):
        column = cases.table.column(measure.attributes[0])
        if not isinstance(measure, OnVectors) or not column.present.any():
            continue
        unpack = cases.schema.types[measure.attributes[0]].unpack or bytes
        distinct = measure.unprojected([unpack(item) for item in column.pool.items()])
        if 1 < distinct.shape[1] <= _LONGEST and np.abs(distinct).max() < 1e50:
            rows = distinct[column.cells * column.present] * column.present[:, None]
            has = np.flatnonzero(column.present)
            yield place, SolvedVectors(measure, rows, has, classes, cases.is_numeric, cases.folds)


def _principal(columns: Floats) -> tuple[Floats, Floats]:
    """The main axes of columns @ columns.T, and its variance along each."""
    axes, sizes, _ = np.linalg.svd(columns, full_matrices=False)
    count = min(np.count_nonzero(sizes > 1e-4 * sizes[0]), _MOST_AXES)
    return axes[:, :count], sizes[:count] ** 2
