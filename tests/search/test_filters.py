"""Filters compare the stored values exactly, and mean the same in every call."""

from datetime import UTC, datetime

import pytest

from support.random_cases import RandomCases
from support.reference import Reference

BIG = 2**53


@pytest.fixture(scope="module")
def things(client):
    cases = [
        {"id": "a", "n": BIG, "ink": "dark red", "tags": ["x", "y"], "new": True},
        {"id": "b", "n": BIG + 1, "ink": "red", "tags": ["xy"], "at": "2024-01-01T12:00:00+02:00"},
        {"id": "c", "n": 0.1, "ink": "Red", "tags": [], "new": False, "at": "2024-01-01T11:00:00"},
        {"id": 17},
    ]
    return client.create("filtered", [case | {"x": 0} for case in cases], {"ignore": ["ink"]})


@pytest.mark.parametrize(
    ("where", "ids"),
    [
        ({}, "a b c 17"),
        ({"n": BIG + 1}, "b"),
        ({"n": float(BIG)}, "a"),
        ({"n": {"$gt": float(BIG)}}, "b"),
        ({"n": {"$gte": 0.1, "$lt": BIG + 1}}, "a c"),
        ({"n": {"$lte": 0.09999999999999999}}, ""),
        ({"n": {"$lt": 1e300}}, "a b c"),
        ({"n": {"$gt": -1e300}}, "a b c"),
        ({"n": {"$ne": BIG}}, "b c 17"),
        ({"n": {"$in": []}}, ""),
        ({"n": {"$nin": [0.1, BIG]}}, "b 17"),
        ({"n": {"$exists": False}}, "17"),
        ({"ink": "red"}, "b"),
        ({"ink": "pink"}, ""),
        ({"ink": {"$contains": "red"}}, "a b"),
        ({"tags": {"$contains": "x"}}, "a"),
        ({"new": False}, "c"),
        ({"new": {"$ne": True}}, "b c 17"),
        ({"at": datetime(2024, 1, 1, 10, tzinfo=UTC)}, "b"),
        ({"at": {"$gt": "2024-01-01T10:00:00"}}, "c"),
        ({"id": 17.0}, "17"),
        ({"id": {"$nin": ["a", 17]}}, "b c"),
        ({"$not": {"n": {"$gt": 1}}}, "c 17"),
        ({"$or": [{"new": True}, {"$and": [{"ink": "Red"}, {"n": 0.1}]}]}, "a c"),
    ],
    ids=str,
)
def test_a_filter_picks_the_same_cases_in_every_call(things, where, ids):
    assert [case["id"] for case in things.scan(where=where)] == ids.split()
    assert [hit.id for hit in things.retrieve({"x": 0}, where=where)] == ids.split()
    assert things.count(where=where) == len(ids.split())


@pytest.mark.parametrize("seed", range(10))
def test_random_filters_match_the_reference(client, name, seed):
    draw = RandomCases(f"filters {seed}")
    cases = draw.cases(200)
    base, reference = client.create(name, cases, draw.schema), Reference(draw.schema, cases)
    for _ in range(40):
        where = draw.filter(depth=3)
        assert [case["id"] for case in base.scan(where=where)] == reference.matching(where), where
    assert base.delete(where=where) == reference.delete(where=where)
    assert [case["id"] for case in base.scan()] == list(reference.cases)
