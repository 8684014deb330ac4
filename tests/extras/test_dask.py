"""On a real cluster of several processes, the hits are those of one process."""

import json
import os
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

import dask
import dask.dataframe as dd
import pandas as pd
import psutil
import pytest
from distributed import Client, futures_of, wait

import likewise
from support.floods import floods
from support.mixed_table import SCHEMA, mixed, teach
from support.waiting import eventually

TABLE = mixed(3000).assign(shop=lambda table: table.index % 3)
QUERIES = mixed(60, seed=1).drop(columns=["id", "cost"])


@pytest.fixture(scope="module")
def cluster():
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with Client(
        n_workers=2, threads_per_worker=1, scheduler_kwargs={"dashboard": False}, **loopback
    ) as made:
        yield made


@pytest.fixture(scope="module")
def base(connected):
    base = connected.create("for-dask", TABLE, SCHEMA | {"ignore": ["shop"]})
    teach(base, TABLE)
    base.train("bayes")
    return base


@pytest.fixture(scope="module")
def index(cluster, base):
    return likewise.dask.index(dd.from_pandas(TABLE, npartitions=11), base.export_model())


def rows_of(results, labels=None):
    return [
        (label, rank, hit.id, hit.distance)
        for label, hits in zip(labels or range(len(results)), results, strict=True)
        for rank, hit in enumerate(hits, 1)
    ]


def rows_in(frame):
    assert list(frame.columns) == ["query", "rank", "id", "distance"]
    return list(frame.itertuples(index=False, name=None))


@pytest.mark.parametrize("learner", ["bayes", "shapes", "kernel", "solutions"])
def test_the_hits_are_one_process_s_under_any_model_with_no_rebuild(cluster, base, index, learner):
    def held():
        return {key for key in cluster.who_has() if str(key).startswith("_indexed-")}

    before = held()
    base.train(learner)
    other = index.with_model(base.export_model())
    radius = base.retrieve_many(QUERIES[:1], k=30)[0][-1].distance
    where = {"shop": 1, "state": {"$gte": "fair"}}
    for options in (
        {},
        {"k": 400},
        {"k": 3, "where": where},
        {"radius": radius},
        {"k": 5, "radius": radius},
    ):
        expected = rows_of(base.retrieve_many(QUERIES, fields=[], **options))
        assert rows_in(other.retrieve_many(QUERIES, **options)) == expected
    assert len(before) == 11 and held() == before


def test_ties_go_to_the_earlier_row_and_a_query_has_its_label(base, index):
    index, queries = index.with_model(base.export_model()), [{"doors": 3}, {"make": "kia"}]
    assert rows_in(index.retrieve_many(queries, k=500)) == rows_of(
        base.retrieve_many(queries, k=500)
    )
    labelled = QUERIES[:2].set_axis(["z", "a"])
    assert rows_in(index.retrieve_many(labelled)) == rows_of(
        base.retrieve_many(labelled), ["z", "a"]
    )
    assert rows_in(index.retrieve_many(QUERIES[:0])) == []
    assert len(index) == 3000


def test_every_case_is_joined_with_its_nearest_others(base, index):
    some, index = TABLE[:300], index.with_model(base.export_model())
    found = index.retrieve_many(dd.from_pandas(some, npartitions=3), k=3, exclude_self=True)
    assert isinstance(found, dd.DataFrame)
    assert rows_in(found.compute()) == rows_of(base.retrieve_many(like=some.id, k=3))


def test_cases_without_ids_are_numbered_and_partitions_may_be_empty(cluster, client, name):
    table = pd.DataFrame({"x": range(40), "late": [None] * 30 + ["a"] * 10})
    kept = table[(table.x < 10) | (table.x >= 20)]
    base = client.create(name, kept)
    cases = dd.from_pandas(table, npartitions=4).query("x < 10 or x >= 20")
    index, queries = likewise.dask.index(cases, base.export_model()), [{"x": 15, "late": "a"}]
    assert rows_in(index.retrieve_many(queries, k=99)) == rows_of(base.retrieve_many(queries, k=99))


@pytest.mark.parametrize("columns", [["id", "x"], ["x", "id"], ["x"]])
def test_partitions_that_the_optimiser_fuses(cluster, client, name, tmp_path, columns):
    wide = pd.DataFrame({"id": range(80), "x": range(80)} | {f"c{n}": 0.5 for n in range(20)})
    dd.from_pandas(wide, npartitions=8).to_parquet(tmp_path, write_index=False)
    base, narrow = client.create(name, wide[columns]), dd.read_parquet(tmp_path)[columns]
    assert len(narrow.map_partitions(len).compute()) < narrow.npartitions
    found = likewise.dask.index(narrow, base.export_model()).retrieve_many(narrow, k=2)
    assert rows_in(found.compute()) == rows_of(base.retrieve_many(wide[["x"]], k=2))


def test_values_that_dask_retyped_are_compared_as_they_were(cluster, client, name, tmp_path):
    table = pd.DataFrame({"id": range(12), "year": [2020] * 6 + [2023] * 6, "x": range(12)})
    table["sold"] = [True, False, None] * 4
    base = client.create(name, table)
    table.to_parquet(tmp_path, partition_cols=["year"])
    expected = rows_of(base.retrieve_many(table, k=3))
    for cases in (dd.read_parquet(tmp_path), dd.from_pandas(table, npartitions=2)):
        index = likewise.dask.index(cases, base.export_model())
        assert rows_in(index.retrieve_many(cases, k=3).compute()) == expected


def test_lists_that_dask_turned_into_text_are_refused_with_the_remedy(cluster, client, name):
    table = pd.DataFrame({"tags": [["a", "b"], ["b"], ["c"]]})
    base = client.create(name, table)
    with pytest.raises(likewise.InvalidArgument, match="convert-string"):
        likewise.dask.index(dd.from_pandas(table), base.export_model())
    with dask.config.set({"dataframe.convert-string": False}):
        index = likewise.dask.index(dd.from_pandas(table), base.export_model())
    assert rows_in(index.retrieve_many(table)) == rows_of(base.retrieve_many(table))


def test_a_query_with_nothing_to_compare_has_no_hits(base, index):
    queries = [{"id": "c1", "miles": None}, {"id": "c2", "miles": 7}]
    found = index.with_model(base.export_model()).retrieve_many(queries, k=2, exclude_self=True)
    others = {"id": {"$ne": "c2"}}
    assert rows_in(found) == rows_of([base.retrieve({"miles": 7}, 2, where=others)], [1])


def test_what_would_give_wrong_hits_is_refused_by_its_cause(base, index):
    cases, model = dd.from_pandas(TABLE, npartitions=2), base.export_model(1)
    for refused, cause in [
        (lambda: likewise.dask.index(TABLE, model), "from_pandas"),
        (lambda: likewise.dask.index(cases.drop(columns="miles"), model), "'miles'"),
        (lambda: likewise.dask.index(cases, base.schema()), "not fitted"),
        (lambda: likewise.dask.index(cases.assign(doors="two"), model), 'Partition .*"two"'),
        (lambda: index.retrieve_many([{"mils": 1}]), "'mils'"),
        (lambda: index.retrieve_many({"miles": 1}), "put it in a list"),
        (lambda: index.retrieve_many(QUERIES, k=0), "k"),
        (lambda: index.retrieve_many(QUERIES, exclude_self=True), "'id'"),
    ]:
        with pytest.raises(likewise.InvalidArgument, match=cause):
            refused()
    base.train("pairwise")
    with pytest.raises(likewise.FailedPrecondition, match="no distances"):
        index.with_model(base.export_model())
    base.train("bayes")


def test_the_hits_are_the_same_after_spilling_and_after_a_worker_is_killed(cluster, base, index):
    def spill(dask_worker):
        while dask_worker.data.fast:
            dask_worker.data.evict()
        return len(dask_worker.data.slow)

    index, queries = index.with_model(base.export_model()), mixed(600, seed=3).drop(columns="id")
    expected = rows_of(base.retrieve_many(queries, fields=[]))
    assert sum(cluster.run(spill).values()) >= 11
    assert rows_in(index.retrieve_many(queries)) == expected

    pids, held = cluster.run(os.getpid), cluster.has_what()
    running = index.retrieve_many(dd.from_pandas(queries, npartitions=12)).persist()
    wait(futures_of(running), return_when="FIRST_COMPLETED")
    assert not all(future.done() for future in futures_of(running))
    os.kill(pids[max(held, key=lambda worker: len(held[worker]))], signal.SIGKILL)
    assert rows_in(running.compute()) == expected
    eventually(lambda: len(cluster.nthreads()) == 2)


@pytest.mark.parametrize(("in_model", "in_frame"), [("id", "ID"), ("ID", "id"), ("Ref", "REF")])
@pytest.mark.parametrize("as_index", [False, True])
def test_an_id_column_is_found_in_any_letter_case(
    cluster, client, name, in_model, in_frame, as_index
):
    table = pd.DataFrame({in_model: [70, 80, 90], "x": [1, 2, 9]})
    model = client.create(name, table, {"id": in_model}).export_model()
    table = table.rename(columns={in_model: in_frame})
    table = table.set_index(in_frame) if as_index else table
    index = likewise.dask.index(dd.from_pandas(table, npartitions=2), model)
    assert [*index.retrieve_many(table, 1, exclude_self=True)["id"]] == ["80", "70", "80"]


def test_match_takes_what_was_inferred_and_ids_in_capitals(cluster, client, name, run):
    table = floods().assign(id=range(500, 560))
    base = client.create(name, table, {"solution": "flooded"})
    table.rename(columns={"id": "ID"}).to_parquet("cases")
    run(f"models {name} --export model.yaml")
    line = f"--model model.yaml --scheduler {cluster.scheduler.address} -k 2 --exclude-self"
    run(f"match cases cases {line} --where zip=30411")
    expected = base.retrieve_many(like=table.id, k=2, where={"zip": 30411})
    assert rows_in(pd.read_parquet("matches")) == rows_of(expected, [*map(str, table.id)])


def test_match_writes_the_hits_of_parquet_folders(cluster, base, run):
    dd.from_pandas(TABLE, npartitions=12).to_parquet(Path("cases").resolve(), write_index=False)
    dd.from_pandas(QUERIES, npartitions=3).to_parquet(Path("new").resolve(), write_index=False)
    run(f"models {base.name} --export model.yaml")
    line = f"--model model.yaml --scheduler {cluster.scheduler.address}"
    assert "180 hits among 3,000 cases" in run(f"match cases new {line} -k 3 --where make=kia")
    expected = base.retrieve_many(QUERIES, k=3, where={"make": "kia"})
    assert rows_in(pd.read_parquet("matches")) == rows_of(expected)
    assert "matches exists" in run(f"match cases new {line}", 1)
    assert "no such attribute" in run(
        f"match cases cases {line} --output x --where '{{\"z\": 1}}'", 1
    )
    assert sorted(os.listdir()) == ["cases", "matches", "model.yaml", "new"]


def test_match_takes_numbers_as_ids_lists_and_columns_of_the_queries_alone(
    cluster, client, name, run, command
):
    table = pd.DataFrame({"id": [7, 8, 9], "tags": [["a", "b"], ["b"], ["c"]], "x": [1, 2, 9]})
    table.to_parquet("cases")
    asked = table.assign(asked_by="shop", **{f"c{n}": 0.5 for n in range(20)})
    Path("new").mkdir()
    for row in range(3):  # files whose partitions Dask fuses, as few of their columns are read
        asked[row : row + 1].to_parquet(f"new/{row}.parquet", index=False)
    table[["id"]].assign(y=1).to_parquet("other")
    Path("model.json").write_text(json.dumps(client.create(name, table).export_model()))
    line = f"--model model.json --scheduler {cluster.scheduler.address} -k 1 --exclude-self"
    assert "none of the attributes" in run(f"match cases other {line}", 1)
    assert '''lacks the queries' "asked_by"''' in command(f"match cases new {line}").err
    found = pd.read_parquet("matches")
    assert [*zip(found["query"], found["id"], strict=True)] == [("7", "8"), ("8", "7"), ("9", "8")]


def test_match_starts_a_cluster_of_its_own_on_loopback(base, tmp_path):
    TABLE.to_parquet(tmp_path / "cases.parquet")
    (tmp_path / "model.json").write_text(json.dumps(base.export_model()))
    line = "match cases.parquet cases.parquet --model model.json -k 1 --exclude-self"
    process = psutil.Popen(
        [Path(sys.executable).with_name("likewise"), *line.split()], cwd=tmp_path
    )
    hosts = set()
    while process.poll() is None:
        with suppress(psutil.Error):
            for each in (process, *process.children(recursive=True)):
                hosts |= {c.laddr.ip for c in each.net_connections() if c.status == "LISTEN"}
        time.sleep(0.3)
    assert (process.returncode, hosts) == (0, {"127.0.0.1"})
    expected = rows_of(base.retrieve_many(like=TABLE.id, k=1, fields=[]), list(TABLE.id))
    assert rows_in(pd.read_parquet(tmp_path / "matches")) == expected


def test_values_are_read_as_in_the_case_base(cluster, connected):
    table = pd.DataFrame(
        {
            "rate": pd.Series([19.99, 5, 7, 8, 9], dtype="float32"),
            "price": ["$345,660", "$900", "$1,200", "$5", "$6"],
            "sold": ["3/12/2016", "13/1/2017", "4/2/2016", "5/2/2016", "6/2/2016"],
            "took": pd.to_timedelta([90, 5, 6, 7, 8], "s"),
        }
    )
    base = connected.create("spelled-for-dask", table)
    index = likewise.dask.index(dd.from_pandas(table, npartitions=2), base.export_model())
    assert rows_in(index.retrieve_many(table, k=3)) == rows_of(base.retrieve_many(table, k=3))
    assert list(index.retrieve_many(table[:1], where={"rate": 19.99})["id"]) == ["1"]
