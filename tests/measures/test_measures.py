"""Each measure gives, through the server, what an independent reference gives."""

import itertools
import math
import random
import statistics
from collections import Counter

import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics.pairwise import cosine_distances

import likewise
from support.formulas import local_distance
from support.random_measures import SAMPLES, prose

ANIMALS = {"animal": {"mammal": {"pet": ["cat", "dog"], "whale": None}, "bird": ["owl"]}}


@pytest.fixture
def create(client, name):
    """A case base with the one attribute x."""

    def create(type, measure, values):
        schema = {"attributes": {"x": type}, "measures": {"x": measure}}
        return client.create(name, [{"x": value} for value in values], schema)

    return create


def distances(base, query):
    hits = base.retrieve({"x": query}, k=1000, fields=[])
    return [hit.distance for hit in sorted(hits, key=lambda hit: int(hit.id))]


def close_to(expected):
    return pytest.approx(expected, rel=1e-9, abs=1e-11)


@pytest.mark.parametrize("sample", SAMPLES)
def test_a_measure_gives_the_values_of_its_formula(create, sample):
    (type, draw, declared), rng = SAMPLES[sample], random.Random(sample)
    values, declared = [*(draw(rng) for _ in range(25)), None], declared | {"missing": 0.75}
    base = create(type, declared, values)
    for query in [values[0], *(draw(rng) for _ in range(4))]:
        expected = [local_distance(declared, query, value) for value in values]
        assert distances(base, query) == close_to(expected)
    for hit in base.retrieve({"x": query}, k=26, explain=True):
        (part,) = hit.explanation
        assert part.query_value == query
        assert part.case_value == hit.case["x"] == values[int(hit.id) - 1]
        assert [part.distance, part.share] == close_to([hit.distance] * 2)


@pytest.mark.parametrize("scale", ["typical", "range"])
@pytest.mark.parametrize("sample", ["great_circle", "edit", "dtw", "euclidean", "graph_size"])
def test_a_named_scale_is_the_mean_or_the_greatest_gap(create, sample, scale):
    (type, draw, declared), rng = SAMPLES[sample], random.Random(0)
    values = [draw(rng) for _ in range(12)]
    pairs = itertools.combinations(values, 2)
    gaps = [gap for pair in pairs if (gap := local_distance(declared | {"scale": 1}, *pair)) > 1e-6]
    base = create(type, declared | {"scale": scale}, values)
    assert base.model().scales == close_to(
        {"x": (max if scale == "range" else statistics.mean)(gaps)}
    )


def test_tfidf_is_that_of_scikit_learn(create):
    rng = random.Random(0)
    texts, query = [prose(rng) for _ in range(300)], "Cold engine stalls; cold!"
    words = TfidfVectorizer().fit(texts)
    expected = cosine_distances(words.transform([query]), words.transform(texts))[0]
    assert distances(create("text", {}, texts), query) == close_to(expected)


def test_bm25_is_the_shortfall_from_the_query_s_own_score(create):
    texts = ["oil leak", "oil oil oil light", "brake noise when cold", "leak"]

    def score(text):
        counts, having = Counter(text.split()), {"oil": 2, "leak": 2, "smoke": 0}
        damping = 1.5 * (0.5 + 0.5 * counts.total() / 2.75)
        return sum(
            math.log(1 + (4.5 - n) / (n + 0.5)) * counts[word] * 2.5 / (counts[word] + damping)
            for word, n in having.items()
        )

    base = create("text", {"kind": "bm25", "k1": 1.5, "b": 0.5}, texts)
    expected = [1 - score(text) / score("oil leak smoke") for text in texts]
    assert distances(base, "oil leak smoke") == close_to(expected)


def taxonomy(**parameters):
    return "category", {"kind": "taxonomy", "tree": ANIMALS, **parameters}


KIN = ["cat", "dog", "whale", "owl", "mammal", "fern"]
WORKED = {
    "jaro_winkler": ("text", "jaro_winkler", "martha", ["marhta", "xyz"], [0.7 / 18, 1]),
    "edit_any_case": ("text", {"kind": "edit", "scale": 1, "ignore_case": True}, "Ab", ["aB"], [0]),
    "equal_sets": ("set", "equal", ["a", 1], [["1", "a", "a"], ["a"]], [0, 1]),
    "more_is_better": (
        "number",
        {"kind": "curve", "ideal": "max", "scale": "range"},
        0,
        [0, 8, 10],
        [1, 0.2, 0],
    ),
    "relative_to_zero": (
        "number",
        {"kind": "curve", "relative": True, "shape": "smooth"},
        0,
        [0, 5],
        [0, 1],
    ),
    "duration": ("datetime", {"scale": "2d"}, "2024-01-01", ["2024-01-02", "2023-12-28"], [0.5, 2]),
    "similarities": (
        "category",
        {"kind": "table", "similarities": {1: {2: 0.8}}},
        2,
        [1, 2, 3],
        [0.2, 0, 1],
    ),
    "outside_an_order": ("ordinal", {"order": ["s", "m"]}, "xl", ["s", "xl", "xxl"], [1, 0, 1]),
    "zero_vector": ("vector", "cosine", [0, 0], [[0, 0], [1, 2]], [0, 1]),
    "wu_palmer": (*taxonomy(), "cat", KIN, [0, 1 / 3, 0.6, 1, 0.5, 1]),
    "outside_a_tree": (*taxonomy(default=3), "fern", KIN, [3, 3, 3, 3, 3, 0]),
    "path": (*taxonomy(method="path", up=3), "cat", KIN, [0, 4 / 12, 7 / 12, 11 / 12, 0.5, 1]),
    "on_nodes": (
        *taxonomy(method="similarities", similarities={"pet": 0.9, "animal": 0.2}),
        "cat",
        KIN,
        [0, 0.1, 0.8, 0.8, 0.8, 1],
    ),
    "optimistic": (*taxonomy(inner_query="optimistic"), "pet", KIN[:4], [0, 0, 0.6, 1]),
    "pessimistic": (*taxonomy(inner_case="pessimistic"), "cat", ["pet", "mammal"], [1 / 3, 0.6]),
    "average": (*taxonomy(inner_case="average"), "cat", ["pet", "mammal"], [1 / 6, 14 / 45]),
}


@pytest.mark.parametrize("example", WORKED)
def test_a_measure_gives_the_values_worked_by_hand(create, example):
    type, measure, query, values, expected = WORKED[example]
    assert distances(create(type, measure, values), query) == close_to(expected)


def test_a_place_may_be_two_numbers_and_is_missing_without_either(client, name):
    measure = {"attributes": ["lat", "lon"], "kind": "great_circle", "scale": 6371.0088}
    cases = [{"lat": 0, "lon": 90}, {"lat": 0, "lon": None}, {"lat": 0, "lon": -179}]
    base = client.create(name, cases, {"measures": {"place": measure}})
    hits = base.retrieve({"lat": 0, "lon": 179})
    assert [hit.distance for hit in hits] == close_to([math.radians(2), 1, math.radians(89)])


@pytest.mark.parametrize(
    ("type", "measure", "complaint"),
    [
        ("number", "curv", 'Did you mean "curve"'),
        ("number", "jaccard", "These can: .*linear"),
        ("number", {"scale": 0}, "scale"),
        ("number", {"kind": "threshold"}, '"tolerance" is required'),
        ("number", {"kind": "curve", "shape": "wavy"}, "wavy"),
        ("number", {"kind": "curve", "shape": {"kind": "step", "power": 2}}, "only the polynomial"),
        (
            "number",
            {"kind": "curve", "above": {"kind": "points", "points": [[2, 1], [1, 0]]}},
            "rising",
        ),
        ("number", {"kind": "curve", "relative": True, "period": 7}, "both"),
        ("ordinal", {}, '"order" is required'),
        ("ordinal", {"order": ["a", "b", "a"]}, '"a" twice'),
        ("category", {"kind": "table", "table": {"a": {"b": -1}}}, "-1"),
        ("category", {"kind": "table", "table": {"a": {"a": 0.5}}}, "from itself"),
        ("category", {"kind": "taxonomy", "tree": {"a": ["b"], "c": ["b"]}}, '"b" twice'),
        ("category", {"kind": "taxonomy", "tree": {}}, "empty"),
        ("text", {"kind": "ngram", "n": 0}, '"n"'),
        ("set", {"kind": "matching", "items": "linear"}, "scale"),
        ("series", {"windwo": 3}, 'Did you mean "window"'),
        ("graph", {"kind": "graph_matching", "nodes": "dtw"}, "single values"),
    ],
)
def test_bad_parameters_are_refused_with_the_schema(client, name, create, type, measure, complaint):
    with pytest.raises(likewise.InvalidArgument, match=f'Measure "x".*{complaint}'):
        create(type, measure, [])
    assert name not in client


@pytest.mark.parametrize(
    ("type", "good", "bad"),
    [
        ("set", ["a"], "a"),
        ("sequence", ["a"], [["a"]]),
        ("series", [1], []),
        ("series", [1], [1, "2"]),
        ("vector", [1, 2], [1, 2, 3]),
        ("location", {"lat": 0, "lon": 0}, {"lat": 91, "lon": 0}),
        ("graph", {"nodes": {}}, {"nodes": {"1": "C"}, "edges": [["1", "2"]]}),
        ("graph", {"nodes": {}}, {"nodes": dict.fromkeys(map(str, range(201)), "C")}),
    ],
)
def test_a_value_that_does_not_fit_its_type_is_refused(create, type, good, bad):
    base = create(type, {}, [good])
    with pytest.raises(likewise.InvalidArgument, match=type):
        base.upsert([{"x": good}, {"x": bad}])
    with pytest.raises(likewise.InvalidArgument, match=type):
        base.retrieve({"x": bad})
    assert distances(base, good) == [0]


def test_types_are_inferred_from_the_values(client, name):
    columns = {
        "text": ["it stalls when cold", "the brakes squeal at times"],
        "category": ["New York", "Rome"],
        "set": [["a", "b"], []],
        "vector": [[1, 2], [3, 4.5]],
        "series": [[1, 2], [3]],
        "location": [{"lat": 1, "lon": 2}, None],
        "graph": [{"nodes": {"1": "C"}}, None],
        "json": [["a", 1], {"b": 2}],
    }
    schema = client.create(name, columns).schema()
    assert schema["attributes"] == {type: type for type in columns}
    assert schema["lengths"] == {"vector": 2}


def test_an_ordinal_is_filtered_by_its_order(create):
    base = create("ordinal", {"order": ["poor", "fair", "good"]}, ["good", "poor", "fair", "odd"])
    assert [case["x"] for case in base.scan(where={"x": {"$gte": "fair"}})] == ["good", "fair"]
    assert [case["x"] for case in base.scan(where={"x": {"$lt": "good"}})] == ["poor", "fair"]
    with pytest.raises(likewise.InvalidArgument, match="mint"):
        base.count(where={"x": {"$gt": "mint"}})
