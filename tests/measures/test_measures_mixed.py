"""Measures together: under each aggregation, in the index, with learning and across a restart."""

import random

import numpy as np
import pytest
from scipy.interpolate import make_interp_spline

import likewise
from likewise import Triplet
from support.formulas import aggregated, local_distance
from support.random_measures import AGGREGATIONS, SAMPLES, prose, schema_of, spelling, values_of

MIXES = [
    ["falling_points", "periodic", "great_circle", "cyclic", "wide_taxonomy"],
    ["sigmoid", "relative", "one_way", "edit", "jaccard"],
    ["decay", "taxonomy", "cosine", "window", "jaccard_words"],
    ["sides", "threshold", "manhattan", "euclidean", "graph_size"],
]


def kind_of(aggregation):
    return aggregation if isinstance(aggregation, str) else aggregation["kind"]


def scan(schema, query, cases):
    measures = schema["measures"]
    local = [[local_distance(measures[n], query[n], case[n]) for n in query] for case in cases]
    return np.array(local), [measures[name]["weight"] for name in query]


def assert_nearest(hits, distances, k):
    """Other formulas may round a near-tie the other way, so ids are checked by their distances."""
    found = [hit.distance for hit in hits]
    assert found == pytest.approx(sorted(distances.values())[:k], abs=1e-9)
    assert found == pytest.approx([distances[hit.id] for hit in hits], abs=1e-9)
    order = [(hit.distance, int(hit.id)) for hit in hits]
    assert order == sorted(set(order))


@pytest.mark.parametrize("names", MIXES, ids="-".join)
def test_the_index_finds_what_a_scan_finds_under_every_aggregation(client, name, names):
    rng = random.Random(names[0])
    schema = schema_of(names, rng) | {"ignore": ["lot"]}
    cases = {str(n): values_of(names, rng, 0.03) | {"lot": n % 7} for n in range(4500)}
    base = client.create(name, [case | {"id": id} for id, case in cases.items()], schema)
    changed = {str(n): values_of(names, rng, 0.3) | {"lot": 0} for n in range(4400, 4600)}
    base.upsert([case | {"id": id} for id, case in changed.items()])
    base.delete(where={"lot": 6})
    cases = {id: case for id, case in (cases | changed).items() if case["lot"] != 6}
    queries = [values_of(some, rng) for some in (names, names, names[2:4], names[-1:])]
    scans = [scan(schema, query, cases.values()) for query in queries]
    for aggregation in AGGREGATIONS:
        base.update_schema({"aggregation": aggregation})
        for query, (local, weights) in zip(queries, scans, strict=True):
            distances = dict(zip(cases, aggregated(aggregation, local, weights), strict=True))
            every = base.retrieve(query, k=5000, fields=[])
            assert_nearest(every, distances, 5000)
            for k in (1, 10, 300):
                assert base.retrieve(query, k=k, fields=[])[:] == every[:k]
            radius = every[20].distance
            within = [hit for hit in every if hit.distance <= radius]
            assert base.retrieve(query, radius=radius, fields=[])[:] == within
            allowed = [hit for hit in every if cases[hit.id]["lot"] == 3]
            assert base.retrieve(query, where={"lot": 3}, fields=[])[:] == allowed[:10]


@pytest.mark.parametrize("seed", range(15))
def test_random_schemas_match_a_scan_and_explain_it(client, name, seed):
    rng, aggregation = random.Random(seed), AGGREGATIONS[seed % 5]
    names = rng.sample(list(SAMPLES), 5)
    schema = schema_of(names, rng) | {"aggregation": aggregation}
    cases = [values_of(names, rng, 0.15) for _ in range(90)]
    base = client.create(name, cases, schema)
    for count in (5, 2):
        query = values_of(rng.sample(names, count), rng)
        distances = aggregated(aggregation, *scan(schema, query, cases))
        hits = base.retrieve(query, k=4, explain=True)
        assert_nearest(hits, {str(n): distance for n, distance in enumerate(distances, 1)}, 4)
        for hit in hits:
            assert sum(part.share for part in hit.explanation) == pytest.approx(
                hit.distance, abs=1e-9
            )


@pytest.mark.parametrize(
    ("aggregation", "complaint"),
    [
        ("euclidian", '"euclidean"'),
        ("minkowski", '"p" is required'),
        ({"kind": "minkowski", "p": 0}, '"p"'),
    ],
)
def test_a_bad_aggregation_is_refused(client, name, aggregation, complaint):
    with pytest.raises(likewise.InvalidArgument, match=complaint):
        client.create(name, [{"x": 1}], {"aggregation": aggregation})


def simulated_triplets(base, measure, count, rng):
    """The answers of someone who looks at that one measure."""
    ids = [case["id"] for case in base.scan(where={measure: {"$exists": True}})]
    triplets = []
    for hits, anchor in zip(
        base.retrieve_many(like=ids, k=1000, weights={measure: 1}, fields=[]), ids, strict=True
    ):
        for _ in range(count // len(ids)):
            closer, farther = sorted(rng.sample(hits, 2), key=lambda hit: hit.distance)
            if closer.distance < farther.distance:
                triplets.append(Triplet(anchor, closer.id, farther.id))
    return triplets


@pytest.mark.parametrize("aggregation", AGGREGATIONS, ids=kind_of)
def test_each_aggregation_learns_which_measure_matters(client, name, aggregation):
    rng, names = random.Random(0), ["exponential", "great_circle", "dtw", "dice"]
    cases = [values_of(names, rng, 0.05) for _ in range(40)]
    schema = {
        "attributes": {name: SAMPLES[name].type for name in names},
        "aggregation": aggregation,
    }
    base = client.create(name, cases, schema)
    base.feedback(simulated_triplets(base, "great_circle", 200, rng))
    weights = base.train().weights
    assert max(weights, key=weights.get) == "great_circle"
    query = {name: cases[0][name] for name in names if cases[0][name] is not None}
    for hit in base.retrieve(query, explain=True):
        local, used = zip(
            *((part.distance, part.weight) for part in hit.explanation if part.weight), strict=True
        )
        assert hit.distance == pytest.approx(aggregated(aggregation, [local], used)[0], abs=1e-9)


def test_every_measure_learns_and_survives_a_restart(start_server):
    rng, server = random.Random(0), start_server()
    schema = schema_of(SAMPLES, rng)
    cases = [values_of(SAMPLES, rng, 0.1) for _ in range(40)]
    for kind, draw in {"tfidf": prose, "bm25": prose, "jaro_winkler": spelling}.items():
        schema["attributes"][kind], schema["measures"][kind] = "text", kind
        cases = [case | {kind: draw(rng)} for case in cases]
    base = server.client.create("all", cases, schema)
    base.feedback(simulated_triplets(base, "dtw", 160, rng))
    weights = base.train().weights
    assert max(weights, key=weights.get) == "dtw"
    base.activate(base.model().version)

    def everything(base):
        answers = [hits[:] for hits in base.retrieve_many(like=[1, 2, 3], explain=True)]
        return answers, list(base.scan()), base.schema(), base.list_feedback(), base.model()

    before = everything(base)
    assert before[1] == [case | {"id": str(n)} for n, case in enumerate(cases, 1)]
    server.kill()
    base = start_server().client["all"]
    assert everything(base) == before
    assert base.train().weights == pytest.approx(weights, abs=0.02)


@pytest.mark.parametrize("size", [1e-6, 1, 1e9])
def test_piecewise_measures_are_exact_on_many_blocks(client, name, size):
    """The index first takes such a measure as a straight line, which must rule out no hit."""
    rng = np.random.default_rng(0)
    lines = {name: np.cumsum(rng.lognormal(0, 2, (8, 2)), axis=0) * [size, 0.02] for name in "abc"}
    table = {n: rng.uniform(-0.3, 1.5, 9000) * line[-1, 0] for n, line in lines.items()}
    table["a"][::50] = np.nan
    measures = {n: {"kind": "piecewise", "points": line.tolist()} for n, line in lines.items()}
    cases = client.create(name, table, {"measures": measures})
    placed = {n: make_interp_spline(*line.T, k=1) for n, line in lines.items()}
    queries = [
        {n: rng.uniform(-1, 2) * line[-1, 0] for n, line in lines.items()} for _ in range(40)
    ]
    for k in (7, 2001):  # one for each executor
        for query, hits in zip(queries, cases.retrieve_many(queries, k, fields=[]), strict=True):
            local = [np.abs(placed[n](table[n]) - placed[n](query[n])) for n in query]
            expected = np.sort(np.nan_to_num(local, nan=1).mean(axis=0))[:k]
            assert [hit.distance for hit in hits] == pytest.approx(expected, abs=1e-9)
