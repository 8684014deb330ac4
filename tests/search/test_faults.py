"""Faults that people met in other similarity tools, each with its right result."""

import math

import pytest

import likewise
from likewise import Triplet


def distances(hits):
    return {hit.id: hit.distance for hit in hits}


@pytest.mark.parametrize(
    ("scale", "expected"), [("typical", [0, 1 / 4, 5 / 4]), ("range", [0, 1 / 6, 5 / 6])]
)
def test_negative_numbers_are_scaled_by_their_gaps(client, name, scale, expected):
    schema = {"measures": {"x": {"kind": "linear", "scale": scale}}}
    hits = client.create(name, {"x": [-20, -15, -45]}, schema).retrieve({"x": -20})
    assert [hit.distance for hit in hits] == pytest.approx(expected)
    assert [hit.similarity for hit in hits] == pytest.approx([max(0, 1 - d) for d in expected])


def test_a_constant_column_and_a_query_outside_the_range_still_rank(client, name):
    base = client.create(name, {"same": [5, 5], "x": [0, 10]})
    hits = base.retrieve({"same": 7, "x": 1000})
    assert [(hit.id, hit.distance) for hit in hits] == [("2", 50.5), ("1", 51)]


@pytest.mark.parametrize("gap", [{}, {"x": None}, {"x": math.nan}])
def test_a_missing_value_changes_no_other_distance(client, name, gap):
    cases = [{"x": 1.0, "y": "a"}, {"x": 2.0, "y": "b"}, {"x": 7.0, "y": "a"}]
    query = {"x": 2, "y": "a"}
    without = client.create(name, cases).retrieve(query)
    with_gap = client.create(f"{name}-gap", [*cases, {"y": "a", **gap}]).retrieve(query)
    assert distances(with_gap) == distances(without) | {"4": 0.5}


def test_a_misspelt_name_gets_a_suggestion(client, name):
    base = client.create(name, {"price": [1, 2]})
    for misspelt in ({"query": {"prize": 1}}, {"like": 1, "weights": {"prize": 1}}):
        with pytest.raises(likewise.InvalidArgument, match=r'"prize".*Did you mean "price"'):
            base.retrieve(**misspelt)


def test_a_weight_of_one_half_counts(client, name):
    schema = {"measures": {"a": {"kind": "equal", "weight": 0.5}}}
    base = client.create(name, [{"a": "x", "b": "x"}], schema)
    query, weights = {"a": "y", "b": "x"}, {"a": 0.5, "b": 1}
    results = [base.retrieve(query), base.retrieve(query, weights=weights)]
    base.set_weights(weights)
    results.append(base.retrieve(query))
    assert [result[0].distance for result in results] == pytest.approx([1 / 3] * 3)


def test_an_unseen_category_ties_in_written_order_also_after_a_restart(start_server):
    def ranking(server):
        hits = server.client["pens"].retrieve({"ink": "pink"})
        return [(hit.case["ink"], hit.distance) for hit in hits]

    server = start_server()
    server.client.create("pens", {"id": ["z", "a", "m"], "ink": ["red", "blue", "green"]})
    before = ranking(server)
    server.stop()
    assert before == ranking(start_server()) == [("red", 1), ("blue", 1), ("green", 1)]


@pytest.mark.parametrize("schema", [None, {"attributes": {"x": "number"}}])
def test_fewer_cases_than_k_give_a_shorter_list(client, name, schema):
    base = client.create(name, schema=schema)
    assert base.retrieve({"x": 1}, k=5) == []
    base.upsert({"x": [1, 2]})
    assert [hit.id for hit in base.retrieve({"x": 1}, k=5)] == ["1", "2"]


def test_a_filter_applies_before_the_top_k_is_cut(client, name):
    base = client.create(name, {"x": list(range(5000)), "ink": ["blue"] * 4999 + ["red"]})
    assert [hit.case["x"] for hit in base.retrieve({"x": 0}, k=1, where={"ink": "red"})] == [4999]


def test_whole_numbers_are_compared_with_a_fractional_bound(client, name):
    hits = client.create(name, {"x": [3, 4]}).retrieve({"x": 3}, where={"x": {"$gte": 3.5}})
    assert [hit.case["x"] for hit in hits] == [4]


def test_one_triplet_leaves_the_weights_close_to_the_prior(client, name):
    columns = {"a": [0, 9, 1], "b": [0, 1, 9], "c": [0, 5, 4], "d": [0, 2, 3], "e": [0, 7, 1]}
    base = client.create(name, columns)
    base.feedback([Triplet(anchor=1, closer=2, farther=3)])
    weights = base.train().weights
    assert weights == pytest.approx(dict.fromkeys(columns, 0.2), abs=0.1)
    assert sum(weights.values()) == pytest.approx(1)
    assert weights["b"] > weights["a"]


def test_the_radius_is_inclusive(client, name):
    schema = {"measures": {"x": {"kind": "linear", "scale": 4}}}
    base = client.create(name, {"x": [0, 1, 2]}, schema)
    assert distances(base.retrieve({"x": 0}, radius=0.25)) == {"1": 0, "2": 0.25}
    assert distances(base.retrieve({"x": 0}, radius=0)) == {"1": 0}


def test_a_radius_of_0_finds_an_equal_value_however_tiny(client, name):
    values = [0.0] * 40 + [4.7e-41, 1e-40, 2e-40, 3e-40]
    cases = client.create(name, [{"x": x} for x in values], {"measures": {"x": {"scale": 1e-30}}})
    assert [hit.case["x"] for hit in cases.retrieve({"x": 4.7e-41}, radius=0)] == [4.7e-41]
