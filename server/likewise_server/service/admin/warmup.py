"""Runs every kernel once, so that no request waits for the compiler."""

import numpy as np

from likewise_server.audit import editing
from likewise_server.cases.batches import Batch
from likewise_server.cases.inference import of_rows
from likewise_server.cases.schema import Schema
from likewise_server.learning import training
from likewise_server.measures.curves import position
from likewise_server.measures.declared import measures_of
from likewise_server.measures.local import paired_distances
from likewise_server.measures.positions import Piecewise
from likewise_server.measures.postings import Index, Lists
from likewise_server.measures.text import Bm25
from likewise_server.models.distance import Distance
from likewise_server.models.effects import Effect, Effects
from likewise_server.models.trees import NODE, Term, Trees
from likewise_server.reuse.adjustments import adjusted_numbers
from likewise_server.reuse.estimates import Estimates
from likewise_server.reuse.neighbours import Neighbours
from likewise_server.search.executors import EVERY_ROW, scan
from likewise_server.search.index.cases import Cases
from likewise_server.search.index.matches import Holders, best_matches
from likewise_server.search.index.tree import BLOCK, GROUP
from likewise_server.search.pipeline import in_chunks, search
from likewise_server.search.planning import plan_for
from likewise_server.search.request import Options, Query, Snapshot
from likewise_server.search.templates import template_of
from likewise_server.service.writes.fitting import fit_measures, starting_model

_GRAPH = {"nodes": {"1": "a", "2": "b"}, "edges": [["1", "2"]]}
# For each measure with a kernel of its own, two different values.
_SAMPLES = {
    "curve": (1, 2),
    "great_circle": ({"lat": 0, "lon": 0}, {"lat": 1, "lon": 1}),
    "dtw": ([1.0], [2.0]),
    "cosine": ([1.0], [2.0]),
    "smith_waterman": ("a", "b"),
    "common_subgraph": (_GRAPH, {**_GRAPH, "edges": []}),
    "graph_matching": (_GRAPH, {**_GRAPH, "edges": []}),
}


def warm_up_the_rest() -> None:
    _predictions()
    _measures()
    _words()
    training.warm_up()
    editing.warm_up()


def warm_up_search() -> None:
    """Runs the kernels that writes need, and those of queries on numbers and categories."""
    half = GROUP * BLOCK
    batch: Batch = {"id": np.arange(2 * half), "x": np.arange(2.0 * half), "y": ["a", "b"] * half}
    batch = {**batch, "z": [str(number % 300) for number in range(2 * half)]}
    schema, table = of_rows(Schema(measures={"z": "levenshtein"}), [batch])
    measures = fit_measures(schema, table.column)
    cases, number = Cases().written(table, 1, measures), {"x": measures["x"]}
    for each in (number, measures):  # each set of measures selects a different executor
        snapshot = Snapshot("", cases, Distance(schema, each, starting_model(schema, each)))
        search(
            snapshot,
            [Query({"x": 1.0, "y": "a", "z": "1"})],
            Options(k=1, explain=True, within={"x": 9}),
        )
    table.ids.whole_numbers()
    table.ids.compared_with(b"1")
    table.ids.containing(b"1")
    table.ids.find(b"1")


def _measures() -> None:
    schema, _ = of_rows(
        Schema(measures={kind: kind for kind in _SAMPLES}),
        [{kind: list(values) for kind, values in _SAMPLES.items()}],
    )
    first, second = ([schema.comparable({k: v[i] for k, v in _SAMPLES.items()})] for i in (0, 1))
    for measure in measures_of(schema).values():
        paired_distances(measure, schema, first, second)
    Piecewise(points=[(0, 0), (1, 1)]).distances(0.0, np.zeros(1))
    position(np.arange(4.0), 0.0)


def _predictions() -> None:
    schema, table = of_rows(
        Schema(solution="y"), [{"id": [1, 2], "x": [1.5, 2.5], "y": [1.5, 9.5]}]
    )
    line, leaf = Effect(attribute="x", knots=[0, 1], heights=[[0], [1]]), np.zeros(1, NODE)
    trees = Trees.of([Term(name="x", attributes=["x"])], 1, [leaf])
    effects, measures = Effects(effects=[line], trees=trees), fit_measures(schema, table.column)
    effects.at({"x": [0.0]})
    cases, distance = (
        Cases().written(table, 1, measures),
        Distance(schema, measures, starting_model(schema, measures)),
    )
    plan = plan_for(Snapshot("", cases, distance), Options(vicinity=0))
    # The scan needs no kernel, so this does not wait for those of search.
    ((queries, results),) = in_chunks(plan._replace(executor=scan.EXECUTOR), [Query({"x": 1.0})])
    neighbours, weights = Neighbours(cases, distance, queries, results.hits), np.ones(2)
    adjusted, grid_of = adjusted_numbers(effects, neighbours)
    grid_of(0, 2)
    Estimates.by_robust_mean(weights, adjusted, neighbours)
    Estimates.by_vote(weights, neighbours)


def _words() -> None:
    """It avoids `Postings`, which would import SciPy."""
    schema, table = of_rows(Schema(), [{"id": [1, 2], "text": ["a", "b"], "x": [1.5, 2.5]}])
    measures, one = fit_measures(schema, table.column), np.ones(1)
    (segment,) = Cases().written(table, 1, measures).segments
    template = template_of(segment, Distance(schema, measures, starting_model(schema, measures)))
    costs = template.filled(np.ones((2, 1)), 0, np.arange(1), one)
    index = Index({"a": 0}, Lists(np.arange(2), np.zeros(1, np.int32), one, one))
    best_matches(Bm25(), "a", index, Holders.of(segment, "text", 1, EVERY_ROW), 1, costs=costs)
    index.scores({"a": 1.0}, np.arange(1))
