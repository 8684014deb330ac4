"""Groups cases under a model: k-medoids on a sample, then every case goes to its nearest medoid."""

from typing import Any, NamedTuple

import numpy as np

from likewise_server.engine.memory import reserve
from likewise_server.engine.state import CaseBase, Version
from likewise_server.errors import InvalidArgument
from likewise_server.kernels.arrays import Floats, Ints
from likewise_server.learning.medoids import medoids
from likewise_server.measures.declared import are_quick
from likewise_server.models.distance import Distance
from likewise_server.runtime import deadlines
from likewise_server.search.executors import scan
from likewise_server.search.index.cases import Cases
from likewise_server.search.index.embedded import check_ready
from likewise_server.search.pipeline import run
from likewise_server.search.planning import plan_for
from likewise_server.search.request import Options, Query, Snapshot
from likewise_server.service.queries import reads

MOST_CLUSTERS = 200
_SAMPLE = 1000
_SAMPLE_IF_SLOW = 200
# The memory for the cases that are assigned at a time, with their distances.
_CHUNK_BYTES = 16 << 20
_BYTES_A_PAIR, _BYTES_A_CASE, _COPIES_OF_A_QUERY = 56, 150, 20


class Clusters(NamedTuple):
    model_version: int
    ids: list[str]
    labels: list[int]  # for each case; clusters are numbered from 0, the largest first
    medoids: reads.Columns
    sizes: list[int]
    spreads: list[float]  # the mean distance from each medoid to its cases


def cluster(base: CaseBase, count: int, profile: str, model: int | None, where: Any) -> Clusters:
    version = base.version(profile, model)
    key = "clusters", base.cases.revision, id(base.schema), id(version), count, repr(where)
    found = base.shared.result(key, lambda: _clusters(base, version, count, where))
    reserve(_BYTES_A_CASE * len(found.ids), "The reply")
    return found


def _clusters(base: CaseBase, version: Version, count: int, where: Any) -> Clusters:
    distance, positions = base.distance(version), base.cases.matching(reads.filter_of(base, where))
    if not 1 <= count <= min(MOST_CLUSTERS, len(positions)) or not distance.measures:
        raise InvalidArgument(
            f"Cannot make {count} clusters of {len(positions):,} cases by {len(distance.measures)} "
            f"measures. It takes from 1 to {MOST_CLUSTERS}, and no more than there are cases.",
            "count",
        )
    size = min(_SAMPLE if are_quick(distance.measures) else _SAMPLE_IF_SLOW, len(positions))
    case_bytes = sum(segment.table.size for segment in base.cases.segments) // base.cases.count
    sample_bytes = size * (_BYTES_A_PAIR * size + _COPIES_OF_A_QUERY * case_bytes)
    reserve(sample_bytes + _BYTES_A_CASE * len(positions), "The clustering")
    positions = base.cases.oldest_first(positions)
    sample = np.random.default_rng(0).permutation(len(positions))[:size]
    distance = distance.measurable()
    sampled = _queries(base, positions[sample])
    chosen = medoids(_matrix(base, distance, sampled, positions[sample]), count)
    centres, queries = sample[chosen], [sampled[place] for place in chosen]
    labels, distances = np.empty(len(positions), np.int64), np.empty(len(positions))
    chunk = _CHUNK_BYTES // (case_bytes + 16 * count) + 1
    for start in range(0, len(positions), chunk):
        run = slice(start, start + chunk)
        matrix = _matrix(base, distance, queries, positions[run])
        labels[run], distances[run] = matrix.argmin(axis=0), matrix.min(axis=0)
    # A medoid is in its own cluster, even if another medoid equals it.
    labels[centres] = np.arange(count)
    sizes = np.bincount(labels)
    order = np.argsort(-sizes, kind="stable")
    return Clusters(
        version.number,
        base.cases.select(positions).ids(),
        np.argsort(order)[labels].tolist(),
        reads.whole_cases(base, positions[centres[order]]),
        sizes[order].tolist(),
        (np.bincount(labels, distances) / sizes)[order].tolist(),
    )


def _matrix(base: CaseBase, distance: Distance, queries: list[Query], positions: Ints) -> Floats:
    """The distances [query, case], from a search among the cases at `positions` alone."""
    deadlines.check()
    check_ready(base.name, base.cases, distance.measures)
    cases = Cases().written(base.cases.select(positions).table(), 1, compared=())
    plan = plan_for(Snapshot(base.name, cases, distance), Options(k=len(positions)))
    # The kernel is quicker for many queries on few cases, and a scan for the opposite.
    if len(queries) < len(positions):
        plan = plan._replace(executor=scan.EXECUTOR)
    hits = run(plan, queries).hits
    matrix = np.empty((len(queries), len(positions)))
    rows = np.repeat(np.arange(len(queries)), hits.counts)
    matrix[rows, cases.select(hits.positions).created()] = hits.distances
    return matrix


def _queries(base: CaseBase, positions: Ints) -> list[Query]:
    """Makes a query of each case.

    Its missing values count in the distance, or a case with few values would look typical.
    """
    rows = reads.as_rows(reads.whole_cases(base, positions))
    return [Query(row, include_missing=True) for row in rows]
