"""Groups cases under a model: k-medoids on a sample, then every case goes to its nearest medoid."""

from typing import Any, NamedTuple

import numpy as np

from likewise_server import deadlines
from likewise_server.arrays import Floats, Ints
from likewise_server.engine.state import CaseBase
from likewise_server.errors import InvalidArgument
from likewise_server.learning.medoids import medoids
from likewise_server.models.distance import Distance
from likewise_server.search.scan import gaps_between
from likewise_server.service.queries import reads

MOST_CLUSTERS = 200
_SAMPLE = 1000
_SAMPLE_IF_SLOW = 200
_RUN = 20_000  # pairs at a time


class Clusters(NamedTuple):
    model_version: int
    ids: list[str]
    labels: list[int]  # for each case; clusters are numbered from 0, the largest first
    medoids: reads.Columns
    sizes: list[int]
    spreads: list[float]  # the mean distance from each medoid to its cases


def cluster(base: CaseBase, count: int, profile: str, model: int | None, where: Any) -> Clusters:
    version = base.version(profile, model)
    distance, positions = base.distance(version), base.cases.matching(reads.filter_of(base, where))
    if not 1 <= count <= min(MOST_CLUSTERS, len(positions)) or not distance.measures:
        raise InvalidArgument(
            f"Cannot make {count} clusters of {len(positions):,} cases by {len(distance.measures)} "
            f"measures. It takes from 1 to {MOST_CLUSTERS}, and no more than there are cases.",
            "count",
        )
    positions = base.cases.oldest_first(positions)
    quick = all(measure.tabulated_up_to for measure in distance.measures.values())
    sample = np.random.default_rng(0).permutation(len(positions))[
        : _SAMPLE if quick else _SAMPLE_IF_SLOW
    ]
    centres = sample[medoids(_matrix(base, distance, positions[sample], positions[sample]), count)]
    labels, distances = np.empty(len(positions), np.int64), np.empty(len(positions))
    for start in range(0, len(positions), _RUN):
        run = slice(start, start + _RUN)
        matrix = _matrix(base, distance, positions[centres], positions[run])
        labels[run], distances[run] = matrix.argmin(axis=0), matrix.min(axis=0)
    labels[centres] = np.arange(count)  # even if it has a twin among the other medoids
    sizes = np.bincount(labels)
    order = np.argsort(-sizes, kind="stable")
    return Clusters(
        version.number,
        base.cases.select(positions).ids(),
        np.argsort(order)[labels].tolist(),
        reads.whole_cases(base, base.cases.select(positions[centres[order]])),
        sizes[order].tolist(),
        (np.bincount(labels, distances) / sizes)[order].tolist(),
    )


def _matrix(base: CaseBase, distance: Distance, queries: Ints, cases: Ints) -> Floats:
    """Distances [query, case]. A value that either lacks counts as missing, so that a case with
    few values does not look typical."""
    both, step = base.cases.select(np.append(queries, cases)), max(_RUN * 5 // len(cases), 1)
    matrix = np.empty((len(queries), len(cases)))
    for start in range(0, len(queries), step):
        deadlines.check()
        rows = np.arange(start, min(start + step, len(queries)))
        firsts, seconds = np.repeat(rows, len(cases)), np.tile(np.arange(len(cases)), len(rows))
        gaps = gaps_between(
            distance.schema, distance.measures, both, firsts, seconds + len(queries)
        )
        matrix[rows] = distance.totals(distance.every_part(), gaps).reshape(len(rows), -1)
    return matrix
