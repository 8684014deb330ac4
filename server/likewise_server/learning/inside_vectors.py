"""Learns a linear map for a vector or embedding, whose dimensions share a single weight.

The map brings cases with the same solution together. It is kept only if held-out cases then find
clearly better neighbours, so that no map is learned from noise.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from likewise_server.kernels.arrays import Floats, Ints, Singles
from likewise_server.learning.solved_cases import SolvedCases
from likewise_server.learning.splits import FEWEST_CASES
from likewise_server.learning.validation import Gain
from likewise_server.measures.projections import Projection
from likewise_server.measures.vector_index import COSINE, of_unit_length
from likewise_server.measures.vectors import OnVectors

# The most dimensions that a vector may have. The time to fit grows with their cube.
_LONGEST = 2048
_MOST_AXES = 128
_BANDS = 10  # a numeric solution is cut into this many equally large classes
# The values to try for `Projection.rest`, which is the weight of the original vector beside the
# learned axes.
_RESTS = (0.5, 0.03)
# The least variance of similar pairs, as a share of the variance between classes.
_LEAST_VARIANCE = 1e-3
# The gain that a map needs, in standard errors. It is higher than the usual 2, because the best of
# several maps is tested.
_CLEARLY = 3
_GROUPS, _NEIGHBOURS = 4, 5
_RANK_WEIGHTS = 1 / np.arange(1, _NEIGHBOURS + 1) ** 2  # the nearest case counts most
# The most held-out cases to score, and the most cases among which each finds its neighbours.
_MOST_QUERIES, _MOST_SEARCHED = 1200, 3000


class Scatter(NamedTuple):
    """How the vectors of solved cases vary, within their classes and between the classes."""

    centre: Floats
    within: Floats  # the covariance of the vectors around their class means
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
        """Returns Fisher's discriminant axes, and the variance of the class means along each.

        The axes are scaled so that the variance within a class is 1.
        """
        from scipy.linalg import cholesky, solve_triangular  # slow to import

        # Shrink the covariance towards its diagonal, more so with few cases for each dimension.
        shrinkage = len(self.centre) / (len(self.centre) + self.case_count) / 2
        own = self.within.diagonal() + 1e-3 * self.variances + 1e-12 * self.variances.max()
        root = cholesky((1 - shrinkage) * self.within + shrinkage * np.diag(own), lower=True)
        axes, variances = _principal(solve_triangular(root, self.means.T, lower=True))
        return solve_triangular(root.T, axes), variances

    def projection(self, axes: Floats, **fields: object) -> Projection:
        spreads = np.sqrt(self.variances + 1e-12 * self.variances.max())
        return Projection.of(axes, spreads, self.centre, normalised=self.is_cosine, **fields)


Candidates = Callable[[Scatter], list[Projection]]  # gives the maps to try, the preferred map first


def discriminant_maps(scatter: Scatter) -> list[Projection]:
    """Linear discriminant analysis. An axis counts less if the classes hardly differ along it."""
    axes, between = scatter.discriminants()
    axes = axes * np.sqrt(between / (1 + between))
    # Keep the total variance, so that the measure's scale still suits the mapped vectors.
    axes *= np.sqrt(scatter.variances.sum() / between.sum())
    compared_by = "cosine" if scatter.is_cosine else "euclidean"
    return [
        scatter.projection(
            axes / np.hypot(1, rest), compared_by=compared_by, rest=rest / np.hypot(1, rest)
        )
        for rest in _RESTS
    ]


def ensemble_maps(scatter: Scatter) -> list[Projection]:
    """Returns two maps for the Bayes Ensemble Distance: one on the principal axes of the class
    means, as first published, and one on Fisher's axes.

    The difference of two cases of one class has twice the covariance within classes. For cases of
    different classes, twice the covariance between classes is added. So the variances follow from
    the scatter, with no need to sample pairs.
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
    groups: Ints  # each solved case's validation group; -1 if the case was not used
    without_group: list[OnVectors]  # for each group, the measure learned from the other groups


class SolvedVectors(NamedTuple):
    """One measure's vectors among the solved cases."""

    measure: OnVectors
    rows: Floats  # [case, dimension]; zeros for a case with no vector
    has: Ints  # the indexes of the cases that have a vector
    classes: Ints  # each case's class; numeric solutions are cut into ordered bands
    is_numeric: bool
    folds: Ints

    def mapped(self, candidates: Candidates, folds: Ints | None = None) -> Mapped | None:
        """Returns the best candidate map, or None if no map clearly improves the neighbours.

        If `folds` is given, only the cases in those folds are used.
        """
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
        """Returns the distances among the first `count` cases.

        Each row uses a map that was learned without that row's case, so the distances are not too
        optimistic.
        """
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
        """Scores each held-out case by how close its neighbours' solutions are to its own."""
        scores, among = [], cases[:_MOST_SEARCHED]
        for group, measure in enumerate(by_group):
            queries = cases[:_MOST_QUERIES][groups[cases[:_MOST_QUERIES]] == group]
            distances = self._between(measure, queries, among)
            distances[queries[:, None] == among] = np.inf
            nearest = among[np.argpartition(distances, range(_NEIGHBOURS))[:, :_NEIGHBOURS]]
            gaps = np.abs(self.classes[nearest] - self.classes[queries, None])
            scores.append((gaps if self.is_numeric else gaps > 0) @ -_RANK_WEIGHTS)
        return np.concatenate(scores)

    def _between(self, measure: OnVectors, anchors: Ints, others: Ints) -> Floats:
        indexed = measure.indexed(measure.projected(self.rows[others]))
        return indexed.all_from(measure.projected(self.rows[anchors])) / (measure.unit or 1)


def solved_vectors(cases: SolvedCases) -> Iterator[tuple[int, SolvedVectors]]:
    """Yields the index and the vectors of each measure for which a map could be learned."""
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
