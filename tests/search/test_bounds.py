"""Every lower bound is one. No request shows a bound, so these tests reach into the engine."""

import random

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from likewise_server.cases.inference import of_rows
from likewise_server.cases.schema import Schema
from likewise_server.measures import vectors
from likewise_server.models.distance import Distance
from likewise_server.search.executors.probe import Probe
from likewise_server.search.index.segment import Segment
from likewise_server.search.index.terms import local_lower_bounds, packed
from likewise_server.search.index.tree import BLOCK, GROUP
from likewise_server.service.writes.fitting import fit_measures, starting_model
from support.random_measures import BOUNDED, schema_of, values_of

COUNT = BLOCK * GROUP + 300


@pytest.mark.parametrize("sample", BOUNDED)
def test_no_case_is_nearer_than_its_node_s_lower_bound(sample):
    rng = random.Random(sample)
    values = [values_of([sample], rng, missing=0.02)[sample] for _ in range(COUNT)]
    batch = {"id": list(range(COUNT)), sample: values}
    schema, table = of_rows(Schema.parse(schema_of([sample], rng)), [batch])
    measures = fit_measures(schema, table.column)
    distance = Distance(schema, measures, starting_model(schema, measures))
    segment = Segment.of(table, np.arange(COUNT), table.names)
    highest = 0
    for _ in range(25):
        values = [values_of([sample], rng)[sample] for _ in range(2)]
        forms = [values[0], {"$in": values}]
        if schema.attributes[sample] == "number" and "period" not in schema.measures[sample]:
            forms += [{"$gte": min(values), "$lte": max(values)}, {"$lte": values[0]}]
        (part,) = parts = distance.parts(schema.comparable({sample: rng.choice(forms)}))
        form, everyone, scanned = distance.model.form([0]), np.zeros(0, bool), np.zeros(1, int)
        probe = Probe(segment, 1, everyone, (-1.0, 0), schema, form, parts, scanned)
        records, parameters = packed(parts, probe.terms())
        local = part.target.distances(part.measure, schema, [segment.table.column(sample)])
        least = np.concatenate(
            [np.minimum.reduceat(local, range(0, COUNT, size)) for size in (BLOCK, BLOCK * GROUP)]
        )
        lower_bounds = np.empty(len(least))
        local_lower_bounds(segment.tree, 0, records[0], parameters, lower_bounds, 0 * least)
        assert (lower_bounds <= least).all()
        highest = max(highest, lower_bounds.max())
    assert highest > 0 or len(table.column(sample).pool) > 256  # 0 would bound anything


@pytest.mark.parametrize("metric", ["cosine", "euclidean", "cityblock"])
@pytest.mark.parametrize("length", [1, 7, 384])
@pytest.mark.parametrize(("size", "offset"), [(1, 0), (1e-4, 1000), (1e90, 0), (1e-90, 0)])
def test_no_vector_is_nearer_than_its_lower_bound(metric, length, size, offset):
    rng = np.random.default_rng(length)
    values = offset + size * rng.normal(size=(200, length)) * rng.lognormal(0, 2, (200, 1))
    code = {
        "cosine": vectors.COSINE,
        "euclidean": vectors.EUCLIDEAN,
        "cityblock": vectors.MANHATTAN,
    }
    pool = vectors.Vectors(values, code[metric])
    for query in (values[0], values[1] * (1 + 1e-7), -values[2], values[3] * 1e6, values[4] / 1e6):
        exact, lower_bounds = pool.exact(query, np.arange(200)), pool.lower_bounds(query)
        expected = cdist([query], values, metric)[0]
        assert exact == pytest.approx(expected, rel=1e-9, abs=1e-12 * (metric == "cosine"))
        assert (lower_bounds <= exact).all()
        assert (
            offset
            or (lower_bounds >= 0.99 * exact - 0.01 * max(exact.max(), metric == "cosine")).all()
        )


@pytest.mark.parametrize("metric", [vectors.COSINE, vectors.EUCLIDEAN, vectors.MANHATTAN])
def test_a_graph_proposes_the_nearest_vectors_and_a_lower_bound_for_the_rest(metric):
    rng = np.random.default_rng(0)
    pool = vectors.Vectors(rng.normal(size=(2000, 8)), metric)
    pool.build_graph()
    query = rng.normal(size=8)
    places, lower_bound = pool.candidates(query, 64)
    exact = pool.exact(query, np.arange(2000))
    assert set(exact.argsort()[:10]) <= set(places)
    assert lower_bound == pytest.approx(exact[places].max(), rel=1e-5)
