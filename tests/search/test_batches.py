"""A batch under the measures that a learner makes has the hits of a plain scan."""

import numpy as np
import pandas as pd
import pytest

from likewise_server.search.executors import probe
from likewise_server.service.admin.warming import compile_now
from likewise_server.service.admin.warmup import warm_up_search

COUNT, K = 12_000, 25
POSITIONS = {"a": -1.0, "b": 0.3, "c": 0.5, "listed only": 2.0}
POINTS = [(-2, -1.0), (-0.5, -0.9), (0, 0.0), (0.1, 0.8), (1.5, 1.0), (2, 3.0)]
WEIGHTS = {"kind": 0.2, "x": 0.4, "day": 0.1, "place": 0.3}
# The latitudes and the longitudes between which the cases lie, and the place's scale.
REGIONS = {
    "town": ((47.5, 47.7), (-122.4, -122.1), 5),
    "date line": ((-20, -10), (175, 185), 300),
    "world": ((-90, 90), (-180, 180), 5000),
}


def table(count, region, seed, gaps=0.0):
    random, (lats, lons, _) = np.random.default_rng(seed), REGIONS[region]
    columns = {
        "kind": random.choice(["a", "b", "c", "unlisted"], count),
        "x": 1.5 * random.normal(size=count),
        "day": random.integers(0, 400, count) * 1.0,
        "lat": random.uniform(*lats, count),
        "lon": (random.uniform(*lons, count) + 180) % 360 - 180,
    }
    return pd.DataFrame(columns).mask(random.random((count, 5)) < gaps)


@pytest.fixture(scope="module", params=REGIONS)
def world(request, opened):
    compile_now(warm_up_search)
    stored, scale = table(COUNT, request.param, 0, gaps=0.02), REGIONS[request.param][2]
    measures = {
        "kind": {"kind": "positions", "positions": POSITIONS, "least": 0.2},
        "x": {"kind": "piecewise", "points": POINTS},
        "day": {"kind": "linear", "scale": 100},
        "place": {"kind": "great_circle", "attributes": ["lat", "lon"], "scale": scale},
    }
    measures = {n: m | {"weight": WEIGHTS[n], "missing": 0.3} for n, m in measures.items()}
    rows, name = stored.assign(id=stored.index), f"batches-{request.param_index}"
    cases = opened.create(name, rows[:-200], {"measures": measures, "time": "day"})
    cases.upsert(rows[-200:])
    yield cases, stored, table(40, request.param, 1), scale
    opened.drop(name)


@pytest.fixture(autouse=True)
def _only_in_the_batch_kernel(monkeypatch):
    monkeypatch.delattr(probe.Probe, "terms")


def position(x):
    xs, ys = np.transpose(POINTS)
    slopes = np.diff(ys) / np.diff(xs)
    beyond = np.minimum(x - xs[0], 0) * slopes[0] + np.maximum(x - xs[-1], 0) * slopes[-1]
    return np.interp(x, xs, ys) + beyond


def kilometres(stored, query):
    lat, own, gap = np.radians(stored.lat), np.radians(query["lat"]), stored.lon - query["lon"]
    chord = (
        np.sin((lat - own) / 2) ** 2 + np.cos(lat) * np.cos(own) * np.sin(np.radians(gap) / 2) ** 2
    )
    return 2 * 6371.0088 * np.arcsin(np.sqrt(chord))


def distances(stored, query, scale):
    places = stored.kind.map(lambda kind: POSITIONS.get(kind, 0), na_action="ignore")
    apart = 0.2 + abs(places - POSITIONS.get(query["kind"], 0))
    asked = query["x"] if type(query["x"]) is dict else {"$gte": query["x"], "$lte": query["x"]}
    nearest = stored.x.clip(asked.get("$gte"), asked.get("$lte"))
    local = {
        "kind": apart.mask(stored.kind == query["kind"], 0),
        "x": abs(position(stored.x) - position(nearest)),
        "day": abs(stored.day - query["day"]) / 100,
        "place": kilometres(stored, query) / scale,
    }
    return sum(WEIGHTS[name] * each.fillna(0.3) for name, each in local.items())


def check(hits, expected):
    expected = expected.round(12).sort_values(kind="stable")[:K]
    assert [int(hit.id) for hit in hits] == [*expected.index]
    assert [hit.distance for hit in hits] == pytest.approx([*expected])


def test_plain_queries_and_their_explanations(world):
    cases, stored, queries, scale = world
    queries = queries.assign(kind=["new", "listed only", *queries.kind[2:]])
    found = cases.retrieve_many(queries, K, explain=True)
    for query, hits, plain in zip(
        queries.to_dict("records"), found, cases.retrieve_many(queries, K), strict=True
    ):
        check(hits, expected := distances(stored, query, scale))
        check(plain, expected)
        for hit in hits:
            assert sum(part.share for part in hit.explanation) == pytest.approx(hit.distance)


def test_ranges(world):
    cases, stored, queries, scale = world
    ranges = [{"$gte": -0.2, "$lte": 0.05}, {"$gte": 1.9}, {"$lte": -3}, 0.5]
    queries = [q | {"x": ranges[n % 4]} for n, q in enumerate(queries.to_dict("records"))]
    for query, hits in zip(queries, cases.retrieve_many(queries, K), strict=True):
        check(hits, distances(stored, query, scale))


def test_earlier_and_within(world):
    cases, stored, queries, scale = world
    found = cases.retrieve_many(queries, K, earlier=True, within={"place": scale, "x": 0.5})
    for query, hits in zip(queries.to_dict("records"), found, strict=True):
        passes = (stored.day < query["day"]) & (kilometres(stored, query) <= scale)
        check(hits, distances(stored, query, scale)[passes & (abs(stored.x - query["x"]) <= 0.5)])


def test_unlike(world):
    cases, stored, queries, scale = world
    queries, whole = queries.to_dict("records"), stored.dropna()
    unlike = [[*distances(whole, q, scale).nsmallest(n % 3).index] for n, q in enumerate(queries)]
    asked = [query | {"$unlike": ids} for query, ids in zip(queries, unlike, strict=True)]
    for query, ids, hits in zip(queries, unlike, cases.retrieve_many(asked, K), strict=True):
        own = distances(stored, query, scale)
        rivals = np.min([own, *(distances(stored, stored.loc[i], scale) for i in ids)], axis=0)
        check(hits, own[own <= rivals])
