"""Rows reach the server unchanged, in any form and of any size."""

import asyncio
import sqlite3
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal
from enum import Enum
from uuid import UUID

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import likewise

NOON = datetime(2024, 5, 1, 12, 0, 0, 250)
ROWS = [
    {"id": "a", "n": 2**53 + 1, "x": 0.5, "ink": "blue", "new": True, "at": NOON},
    {"id": "b", "n": None, "x": None, "ink": None, "new": None, "at": None},
]
COLUMNS = {name: [row[name] for row in ROWS] for name in ROWS[0]}
NUMPY = COLUMNS | {
    "id": np.array(["a", "b"]),
    "n": np.ma.array([2**53 + 1, 0], mask=[False, True]),
    "x": np.array([0.5, np.nan], dtype="float32"),
    "at": np.array([NOON, "NaT"], dtype="datetime64[ns]"),
}
PANDAS = COLUMNS | {
    "n": pd.array(COLUMNS["n"], dtype="Int64"),
    "ink": pd.Categorical(COLUMNS["ink"]),
    "new": pd.array(COLUMNS["new"], dtype="boolean"),
}
ARROW = COLUMNS | {
    "ink": pa.array(COLUMNS["ink"]).dictionary_encode(),
    "at": pa.array(COLUMNS["at"], pa.timestamp("ns")),
}
FORMS = {
    "dicts": lambda: ROWS,
    "generator": lambda: (row for row in ROWS),
    "columns": lambda: COLUMNS,
    "numpy": lambda: NUMPY,
    "pandas": lambda: pd.DataFrame(PANDAS, index=[7, 3]),
    "pandas with a named index": lambda: pd.DataFrame(PANDAS).set_index("id"),
    "pandas series": lambda: dict(pd.DataFrame(PANDAS, index=[7, 3]).items()),
    "polars": lambda: pl.DataFrame(COLUMNS),
    "arrow": lambda: pa.table(COLUMNS),
    "arrow with a dictionary and nanoseconds": lambda: pa.table(ARROW),
    "arrow batch": lambda: pa.record_batch(ARROW),
    "arrow stream": lambda: pa.table(ARROW).to_reader(1),
    "pandas on arrow": lambda: pa.table(ARROW).to_pandas(types_mapper=pd.ArrowDtype),
    "named tuples": lambda: pd.DataFrame(PANDAS).itertuples(index=False),
    "polars with categories and nanoseconds": lambda: pl.from_arrow(pa.table(ARROW)),
    "lazy polars": lambda: pl.LazyFrame(COLUMNS),
}
MANY = 30_000


def many(count=MANY):
    return ({"x": number} for number in range(count))


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_rows_gives_the_same_cases(client, name, form):
    assert list(client.create(name, FORMS[form]()).scan()) == ROWS


ZIPS = pa.table({"zip": pa.array([10115, 80331, None]).dictionary_encode(), "x": [1, 2, 3]})


@pytest.mark.parametrize(
    "rows",
    [
        lambda: pd.DataFrame({"zip": pd.Categorical([10115, 80331, None]), "x": [1, 2, 3]}),
        lambda: {"zip": pd.Series([10115.0, 80331.0, None], dtype="category"), "x": [1, 2, 3]},
        lambda: ZIPS,
        lambda: ZIPS.to_reader(2),
        lambda: ZIPS.to_pandas(types_mapper=pd.ArrowDtype),
    ],
)
def test_a_categorical_of_numbers_is_a_category(client, name, rows):
    cases = client.create(name, rows())
    assert [case["zip"] for case in cases.scan()] == ["10115", "80331", None]
    assert cases.retrieve({"zip": 80331}, k=1)[0].id == "2"


def test_values_come_back_as_they_were_written(client, name):
    zoned = NOON.replace(tzinfo=timezone(timedelta(hours=2)))
    given = [
        (np.int32(3), 3),
        (np.float32(0.25), 0.25),
        (np.bool_(True), True),
        (np.str_("é"), "é"),
        (-(2**63), -(2**63)),
        (Decimal("1.5"), 1.5),
        (date(2024, 5, 1), date(2024, 5, 1)),
        (np.datetime64("2024-05-01"), date(2024, 5, 1)),
        (zoned, zoned.astimezone(UTC)),  # The server keeps the instant, not the offset.
        (pd.Timestamp(NOON, tz="UTC"), NOON.replace(tzinfo=UTC)),
        (pd.Interval(0, 5), "(0, 5]"),
        (pd.Period("2024-05"), date(2024, 5, 1)),
        (UUID(int=1), "00000000-0000-0000-0000-000000000001"),
        (Enum("Ink", {"RED": "red"}).RED, "red"),
        ((1, "a"), [1, "a"]),
        ({"b", "a"}, ["a", "b"]),
        (np.array([0.5, 1.5]), [0.5, 1.5]),
        ({"size": np.int8(2)}, {"size": 2}),
    ]
    row = {f"v{number}": value for number, (value, _) in enumerate(given)}
    [case] = client.create(name, [row]).scan()
    assert [repr(case[name]) for name in row] == [repr(expected) for _, expected in given]


def test_a_numpy_array_of_records_is_a_table(client, name):
    records = np.array([("a", 2)], dtype=[("id", "U1"), ("x", "i4")])
    assert list(client.create(name, records).scan()) == [{"id": "a", "x": 2}]


def nested(depth):
    return [nested(depth - 1)] if depth else []


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([{"x": 1}, {"x": 2**63}], "Row 2: 'x' is 9223372036854775808.*64 bits"),
        ({"x": np.array([1, 2**63], dtype="uint64")}, "Row 2: 'x'.*64 bits"),
        ([{"x": 1}, {"x": b"raw"}], "Row 2: 'x' is b'raw'"),
        ([{"x": "a"}, {"x": "\ud800"}], "Row 2: 'x'"),
        ({"x": np.array([1j])}, "Row 1: 'x'.*complex"),
        ([{"x": nested(100)}], "Row 1: 'x'.*nested"),
        ([{"x": 1}, [2]], "Row 2 must be a dict"),
        ([{1: 1}], "name must be text"),
        ({"x": 1, "ink": "blue"}, "put its dict in a list"),
        ({"x": [1, 2], "y": [1]}, "'x' has 2, 'y' has 1"),
        (pd.DataFrame([[1, 2]], columns=["x", "x"]), "2 columns named 'x'"),
        ("cars.csv", "Rows are dicts"),
    ],
)
def test_rows_that_cannot_be_sent_are_refused_by_place(client, name, rows, cause):
    with pytest.raises(likewise.InvalidArgument, match=cause):
        client.create(name, rows)
    assert name not in client


def test_writes_and_replies_pass_four_megabytes(client, name):
    rows = [{"id": str(n), "x": n, "notes": f"{n:>20000}"} for n in range(400)]
    sent = []
    cases = client.create(name, rows, {"ignore": ["notes"]}, progress=sent.append)
    assert sent == sorted(set(sent)) and len(sent) > 3 and sent[-1] == 400
    assert cases.get(range(400)) == rows


@pytest.mark.parametrize("id_column", ["ID", "sku"])
def test_a_streamed_write_returns_the_ids_that_the_server_stored(client, name, id_column):
    cases = client.create(name, schema={"id": "sku"} if id_column == "sku" else None)
    forms = [lambda n: f"case {n}", lambda n: -n, lambda n: -float(n), lambda n: None]
    rows = [{id_column: forms[n % 4](n), "x": n} for n in range(3_000)]
    ids = cases.upsert(iter(rows))
    assert ids == [case[id_column] for case in cases.scan()]
    assert cases.update({id_column: ids, "x": np.zeros(len(ids))}) == ids
    assert cases.count({"x": 0}) == len(ids)


def test_rows_are_read_on_the_callers_thread(client, name):
    database = sqlite3.connect(":memory:")
    database.row_factory = sqlite3.Row
    database.execute("create table numbers (x)")
    database.executemany("insert into numbers values (:x)", many())
    assert client.create(name, database.execute("select x from numbers")).count() == MANY
    database.close()


def upsert_blocking(address, name, rows):
    with likewise.connect(address) as client:
        return client[name].upsert(rows)


def upsert_async(address, name, rows):
    async def upsert():
        async with likewise.connect_async(address) as client:
            return await client[name].upsert(rows)

    return asyncio.run(upsert())


@pytest.mark.parametrize("upsert", [upsert_blocking, upsert_async])
def test_a_stream_that_fails_late_raises_its_cause_and_stores_nothing(server, client, name, upsert):
    cases = client.create(name, [{"x": 0}])

    def broken():
        yield from many()
        raise OSError("the disk is gone")

    with pytest.raises(OSError, match="the disk is gone"):
        upsert(server.address, name, broken())
    with pytest.raises(likewise.InvalidArgument, match=f"Row {MANY + 1}: 'x'"):
        upsert(server.address, name, [*many(), {"x": object()}])
    with pytest.raises(likewise.InvalidArgument, match="cheap"):
        upsert(server.address, name, [{"x": "cheap"}, *many()])
    assert cases.count() == 1
    assert len(upsert(server.address, name, many())) == cases.count() - 1 == MANY


def test_a_refusal_early_in_a_long_stream_is_the_error_that_is_raised(server, client):
    async def create():
        async with likewise.connect_async(server.address) as twin:
            await twin.create("not a name", many(300_000))

    with pytest.raises(likewise.InvalidArgument, match="not a name"):
        client.create("not a name", many(300_000))
    with pytest.raises(likewise.InvalidArgument, match="not a name"):
        asyncio.run(create())
