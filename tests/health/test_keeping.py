"""`insert`, `retain` and `sync`: writes that depend on the cases that are there."""

import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from threading import Timer

import numpy as np
import pandas as pd
import pytest

import likewise
from likewise import Synced, Triplet
from support.random_cases import RandomCases
from support.reference import Reference, assert_same_hits, passes, present

REPAIRS = [
    {"id": 1, "miles": 10, "make": "audi", "repair": "clutch"},
    {"id": 2, "miles": 50, "make": "audi", "repair": "brakes"},
    {"id": 3, "miles": 90, "make": "kia", "repair": "clutch"},
]


@pytest.fixture
def base(client, name):
    return client.create(name, REPAIRS, {"solution": "repair"})


def revision(base):
    return base.retrieve({"miles": 1}).revision


@pytest.mark.parametrize("count", [1, 30_000])
def test_an_insert_stores_nothing_if_an_id_is_taken(base, count):
    new = [{"id": f"n{n}", "miles": n} for n in range(count)]
    with pytest.raises(likewise.AlreadyExists, match='"2"'):
        base.insert([*new, {"id": 2, "miles": 0}])
    assert (base.count(), base.get([2])[0]["miles"]) == (3, 50)
    *named, generated = base.insert([*new, {"miles": 7}])
    assert named == [row["id"] for row in new] and base.get([generated])[0]["miles"] == 7


def test_of_several_inserts_of_one_id_one_succeeds(base):
    def insert(miles):
        with suppress(likewise.AlreadyExists):
            return base.insert([{"id": "x", "miles": miles}])

    with ThreadPoolExecutor(8) as pool:
        (winner,) = [miles for miles, ids in enumerate(pool.map(insert, range(8))) if ids]
    assert base.get(["x"])[0]["miles"] == winner


def test_a_case_is_retained_unless_one_that_near_has_its_solution(base):
    case = {"miles": 12, "make": "audi", "repair": "clutch"}
    distance = base.retrieve(case)[0].distance
    assert base.retain(case, unless_within=distance) is None
    assert base.retain(case | {"repair": "tyres"}, unless_within=10)
    kept = base.retain(case, unless_within=distance * 0.99)
    assert base.get([kept]) == [{"id": kept, **case}]
    assert base.retain(case) is None and base.count() == 5


def test_a_retained_case_is_never_overwritten_by_a_source_s_next_rows(base):
    kept = base.retain({"miles": 70, "repair": "tyres"})
    base.upsert([{"id": n, "miles": n} for n in range(1, 100)])
    assert base.get([kept])[0]["repair"] == "tyres"
    with pytest.raises(likewise.AlreadyExists):
        base.retain({"id": 2, "miles": 777, "repair": "new"})


def test_callers_who_retain_the_same_case_at_once_store_it_once(base):
    with ThreadPoolExecutor(8) as pool:
        for miles in range(200, 205):
            kept = pool.map(base.retain, [{"miles": miles, "repair": "tyres"}] * 8)
            assert sum(one is not None for one in kept) == 1
    assert base.count() == 8


def test_the_first_case_can_be_retained_and_a_bad_one_cannot(client, name):
    base = client.create(name)
    assert base.retain({"x": 1}) and base.retain({"x": 1}) is None
    for case, radius, cause in [
        ({}, 0, "no value"),
        ({"x": 2}, -1, "0 or more"),
        ({"X": 1}, 0, 'Did you mean "x"'),
    ]:
        with pytest.raises(likewise.InvalidArgument, match=cause):
            base.retain(case, radius)
    assert base.count() == 1


@pytest.mark.parametrize("seed", range(3))
def test_a_sync_makes_the_cases_equal_the_rows(client, name, seed):
    draw = RandomCases(seed, ["tied", "smooth", "town"])
    rows = draw.cases(1500)
    base, reference = client.create(name, rows, draw.schema), Reference(draw.schema, rows)
    for where in (None, {"tied": {"$gte": 2}}, None):
        old = {str(row["id"]): present(row) for row in reference.cases.values()}
        rows = [
            draw.case(id) if draw.rng.random() < 0.1 else row
            for id, row in old.items()
            if draw.rng.random() < 0.9
        ] + draw.cases(40)
        new = {str(row["id"]): present(row) | {"id": str(row["id"])} for row in rows}
        gone = [id for id in old if id not in new and passes(old[id], where)]
        same = sum(old.get(id) == row for id, row in new.items())
        added = len(new.keys() - old.keys())
        expected = Synced(added, len(new) - added - same, len(gone), same)
        assert base.sync(rows, where=where, dry_run=True) == expected
        assert base.sync(rows, where=where) == expected
        reference.delete(gone)
        reference.upsert(rows)
        assert [present(case) for case in base.scan()] == list(reference.cases.values())
        reference.scales, query = base.model().scales, draw.query()
        assert_same_hits(base.retrieve(query), reference.retrieve(query))


def test_a_sync_that_changes_nothing_writes_nothing_and_feedback_stays(base):
    base.set_weights({"miles": 1})
    with pytest.warns(likewise.PinnedWarning):
        base.feedback([Triplet(1, 2, 3)])
    before = revision(base)
    assert base.sync(pd.DataFrame(REPAIRS[::-1]).astype({"miles": float})) == Synced(0, 0, 0, 3)
    assert revision(base) == before
    assert base.sync(REPAIRS[:2]) == Synced(0, 0, 1, 2) and len(base.list_feedback()) == 1


def test_a_sync_refuses_what_would_lose_cases_by_mistake(base):
    for rows, cause in [
        ([], "allow_empty"),
        ([{"miles": 1}], 'no "id"'),
        ([REPAIRS[0], REPAIRS[0]], '"1"'),
        ([REPAIRS[0] | {"miles": "far"}], "far"),
    ]:
        with pytest.raises(likewise.InvalidArgument, match=cause):
            base.sync(rows)
    assert base.count() == 3
    assert base.sync([], where={"make": "kia"}, allow_empty=True).deleted == 1


def test_a_sync_keeps_the_attributes_that_no_row_has_unless_it_replaces(base):
    rows = [{"id": 1, "miles": 11, "make": None}, {"id": 2, "miles": 50}, {"id": 3, "make": "kia"}]
    assert base.sync(rows).emptied == 3
    assert [(case["miles"], case["make"], case["repair"]) for case in base.scan()] == [
        (11, None, "clutch"),
        (50, None, "brakes"),
        (None, "kia", "clutch"),
    ]
    assert base.sync(rows, replace=True).emptied == 3
    assert [case["repair"] for case in base.scan()] == [None] * 3


def test_a_sync_keeps_a_retained_case_until_the_source_has_had_it(start_server):
    server = start_server()
    base = server.client.create("repairs", REPAIRS)
    unnamed, own = base.retain({"miles": 70}), {"id": "own", "miles": 30}
    base.retain(own)
    server.kill()
    base = start_server().client["repairs"]
    assert base.sync(REPAIRS) == Synced(0, 0, 0, 3) and base.count() == 5
    base.sync([*REPAIRS, own])
    assert base.sync(REPAIRS).deleted == 1
    assert [case["id"] for case in base.scan()] == ["1", "2", "3", unnamed]


def test_a_truncated_export_is_refused(client, name):
    rows = [{"id": n, "x": n} for n in range(100)]
    base = client.create(name, rows)
    with pytest.raises(likewise.FailedPrecondition, match=r"90 of 100 .* max_deleted"):
        base.sync(rows[:10])
    with pytest.warns(likewise.DoubtWarning, match="would be refused"):
        assert base.sync(rows[:10], dry_run=True).deleted == 90
    with pytest.raises(likewise.FailedPrecondition, match="max_deleted"):
        base.sync(rows[:79], max_deleted=0.2)
    with pytest.raises(likewise.InvalidArgument, match="from 0 to 1"):
        base.sync(rows, max_deleted=50)
    assert base.sync(rows[:80], max_deleted=0).deleted == 20  # so few may always go
    assert base.sync(rows[:40]).deleted == 40
    assert base.sync(rows[:1], max_deleted=1).deleted == 39


@pytest.mark.parametrize("write", ["insert", "upsert"])
def test_a_generated_id_is_none_that_the_user_s_next_rows_have(base, write):
    (generated,) = getattr(base, write)([{"miles": 7}])
    base.upsert([{"id": n, "miles": 0} for n in range(100)])
    assert base.get([generated])[0]["miles"] == 7


def test_cases_go_on_being_numbered_where_the_user_has_named_none(client, name):
    base = client.create(name, {"x": [1, 2]})
    base.update([{"id": 2, "x": 5}])
    assert base.insert([{"x": 3}]) == ["3"]


def test_of_syncs_at_once_one_comes_last(client, name):
    sources = [[{"id": n, "x": turn} for n in range(turn, 2000, turn)] for turn in (2, 3, 5, 7)]
    base = client.create(name, [{"id": 0, "x": 0}])
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(partial(base.sync, max_deleted=1), sources))
    stored = sorted((int(case["id"]), case["x"]) for case in base.scan())
    assert stored in [[(row["id"], row["x"]) for row in rows] for rows in sources]


def test_a_kill_during_a_sync_leaves_the_old_cases_or_the_new(start_server):
    def source(turn):
        ids = np.arange(20_000) + 500 * turn
        return pd.DataFrame({"id": ids, "x": np.where(ids % 7, ids, turn)})

    server, moments, turn = start_server(), random.Random(1), 0
    server.client.create("c", source(0))
    for _ in range(3):
        Timer(moments.uniform(0.2, 0.8), server.process.kill).start()
        with (
            pytest.raises(likewise.Unavailable),
            likewise.connect(server.address, retry_for=0) as client,
        ):
            while True:
                client["c"].sync(source(turn + 1))
                turn += 1
        server.kill()
        server = start_server()
        stored = {int(case["id"]): case["x"] for case in server.client["c"].scan()}
        turn += min(stored) > 500 * turn
        assert stored == dict(source(turn).itertuples(index=False))
    assert turn > 0
