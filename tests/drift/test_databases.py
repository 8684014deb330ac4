"""`likewise import` and `inspect` on real SQLite and PostgreSQL tables."""

import json
import shlex
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import date

import pytest

from support.database import PASSWORD, Database, run_sql
from support.waiting import eventually

TABLE = """
CREATE TABLE stays (
    ref integer PRIMARY KEY, room text, paid boolean, day date, price numeric(8, 2),
    edited timestamp
);
INSERT INTO stays VALUES (1, '101', true, '2024-01-05', 80.5, '2024-01-01 10:00:00'),
    (2, '205', false, '2024-02-05', 90, '2024-01-02 10:00:00'),
    (3, '310', NULL, '2024-03-05', 120, '2024-01-03 10:00:00')
"""


@pytest.fixture(scope="module")
def postgresql():
    with closing(Database()) as database:
        yield database


class Shop:
    def __init__(self, location):
        self.location = location

    def run(self, statements):
        if "://" in self.location:
            run_sql(self.location, f"SET search_path = public; {statements}")
        else:
            with closing(sqlite3.connect(self.location)) as db:
                db.executescript(statements)


@pytest.fixture(params=["sqlite", "postgresql"])
def shop(request, tmp_path):
    is_file = request.param == "sqlite"
    shop = Shop(
        f"{tmp_path}/my #1.db" if is_file else request.getfixturevalue("postgresql").create()
    )
    shop.run(TABLE)
    return shop


@pytest.fixture
def imported(command, shop, name):
    def imported(options="--table stays", status=0):
        out, err = command(f"import '{shop.location}' --name {name} --json {options}", status)
        assert PASSWORD not in out + err
        return err if status else json.loads(out)

    return imported


def prices(cases):
    return {case["ref"]: case.get("price") for case in cases.scan()}


def test_a_table_keeps_its_types_and_its_key(imported, command, shop, client, name):
    assert imported()["imported"] == 3
    (case,) = client[name].get([1])
    assert [case[key] for key in ("ref", "room", "paid", "price")] == ["1", "101", True, 80.5]
    assert str(case["day"]) == str(date(2024, 1, 5))
    types = client[name].schema()["attributes"]
    assert [*types.values()] == ["category", "boolean", "datetime", "number", "datetime"]
    inspected = command(f"inspect '{shop.location}' --table stays --json").out
    assert json.loads(inspected)["attributes"] == types


def test_a_sync_follows_edits_deletions_and_a_new_column(imported, shop, client, name):
    imported()
    shop.run("DELETE FROM stays WHERE ref = 1; UPDATE stays SET price = NULL WHERE ref = 2")
    shop.run("ALTER TABLE stays ADD refund integer; UPDATE stays SET refund = 5")
    assert imported("--table stays --sync")["deleted"] == 1
    assert prices(client[name]) == {"2": None, "3": 120}
    assert "refund" not in client[name].schema()["attributes"]


def test_only_changed_rows_are_read_and_none_goes_back(imported, shop, client, name):
    options, cases = "--table stays --sync --changed edited", client[name]
    imported(options)
    assert "edited" in cases.schema()["ignore"]
    shop.run("UPDATE stays SET price = 1")  # Only row 3 has the latest time.
    shop.run("DELETE FROM stays WHERE ref = 2")
    imported(options)
    assert prices(cases) == {"1": 80.5, "3": 1}
    cases.update([{"ref": 3, "price": 7, "edited": "2024-06-01T00:00:00"}])
    shop.run("INSERT INTO stays (ref, price, edited) VALUES (4, 44, '2020-01-01 00:00:00')")
    imported(options)
    assert prices(cases) == {"1": 1, "3": 7, "4": 44}


@pytest.mark.parametrize(("first", "edit"), [("1", "2"), ("'2024-01-01'", "'2024-01-02'")])
def test_a_count_of_own_edits_or_a_future_time_hides_no_edit(
    imported, shop, client, name, first, edit
):
    kind, ahead = ("integer", "2") if first == "1" else ("date", "'2999-01-01'")
    shop.run(f"ALTER TABLE stays ADD v {kind}; UPDATE stays SET v = {first}")
    shop.run(f"UPDATE stays SET v = {ahead} WHERE ref = 3")
    imported("--table stays --changed v")
    shop.run(f"UPDATE stays SET price = 1; UPDATE stays SET v = {edit} WHERE ref > 1")
    imported("--table stays --changed v")
    assert prices(client[name]) == {"1": 1, "2": 1, "3": 1}


def test_a_refused_sync_changes_nothing(imported, shop, client, name):
    shop.run(f"INSERT INTO stays (ref) VALUES {', '.join(f'({n})' for n in range(10, 60))}")
    imported(options := "--table stays --sync --changed edited")
    shop.run("DELETE FROM stays WHERE ref >= 10; UPDATE stays SET price = 1")
    assert "Nothing was changed" in imported(options, 1)
    assert prices(client[name])["3"] == 120


def test_a_table_may_start_empty(imported, shop, client, name):
    shop.run("DELETE FROM stays")
    imported(options := "--table stays --solution price --changed edited --sync --allow-empty")
    imported(options)
    shop.run("INSERT INTO stays (ref, room, price, edited) VALUES (1, 'a', 9, '2024-01-01')")
    imported(options)
    assert (prices(client[name]), client[name].schema()["solution"]) == ({"1": 9}, "price")


def test_types_that_only_postgresql_has(postgresql, command, client, name):
    shop = Shop(postgresql.create())
    shop.run("""
        CREATE TYPE mood AS ENUM ('a', 'b');
        CREATE TABLE t (id int PRIMARY KEY, moods mood[], code char(5), until timestamptz, n int);
        INSERT INTO t VALUES (1, '{a,b}', 'a1', 'infinity', 1), (2, '{a}', 'b2', now(), 2)
    """)
    command(f"import {shop.location} --table t --name {name}")
    (case,) = client[name].get([1])
    assert [case.get(key) for key in ("moods", "code", "until")] == [["a", "b"], "a1", None]


def test_a_key_of_two_columns_is_joined(imported, shop, client, name):
    shop.run("CREATE TABLE parts (a text, b text, n integer, PRIMARY KEY (a, b))")
    shop.run("INSERT INTO parts VALUES ('x/y', 'z', 1), ('x', 'y/z', 2)")
    imported("--table parts")
    assert imported("--table parts --sync --changed n")["unchanged"] == 2
    assert [case["a_b"] for case in client[name].scan()] == ["x%2Fy/z", "x/y%2Fz"]


def test_a_query_is_read_and_cannot_write(imported, client, name):
    for query in ("DELETE FROM stays RETURNING *", "SELECT 1) AS x; DROP TABLE stays; SELECT (1"):
        imported(f"--query {shlex.quote(query)}", 1)
    query = "SELECT ref, price FROM stays WHERE room LIKE '%0%' AND ref > 1;"
    imported(f"--id ref --query {shlex.quote(query)}")
    assert prices(client[name]) == {"2": 90, "3": 120}


def test_mistakes_are_named(imported):
    assert "stais" in imported("--table stais", 1)
    assert "cannot be the id" in imported("--table stays --changed ref", 1)
    assert "--table" in imported("", 1)
    assert 'Did you mean "edited"' in imported("--table stays --changed editd", 1)


@pytest.mark.parametrize(
    "line",
    [
        "import postgresql://u:se@cret@127.0.0.1/shop --table t",
        "import postgresql://u:cret%@127.0.0.1/shop --table t",
        "import postgresql+psycopg://u:cret@127.0.0.1/shop --table t",
        "inspect 'host=127.0.0.1 password=cret' --table t",
        "serve postgresql://u:cret@127.0.0.1/shop",
    ],
)
def test_a_wrong_url_does_not_show_its_password(run, line):
    assert "cret" not in run(line, 1)


def test_a_misplaced_url_does_not_show_its_password(run):
    said = run("import stays postgresql://u:cret@127.0.0.1/shop --table t", 2)
    assert "postgresql://..." in said
    assert "cret" not in said


def test_a_running_sync_survives_outages_and_stops_cleanly(postgresql, start_server, tmp_path):
    shop, server = Shop(postgresql.create()), start_server()
    shop.run(TABLE)
    options = f"--table stays --sync --changed edited --every 0.1 --server {server.address}"
    line = [sys.executable, "-m", "likewise_server", "import", shop.location, *options.split()]
    log, edit = tmp_path / "log", "UPDATE stays SET price = {}, edited = now() WHERE ref = 1"
    with log.open("w") as file, subprocess.Popen(line, stdout=file, stderr=file) as process:
        try:
            eventually(lambda: "stays" in server.client)
            postgresql.kill()
            eventually(lambda: "tried again" in log.read_text())
            postgresql.start()
            shop.run(edit.format(5))
            eventually(lambda: prices(server.client["stays"])["1"] == 5)
            server.kill()
            shop.run(edit.format(6))
            again = start_server(None, "--port", server.address.rpartition(":")[2])
            eventually(lambda: prices(again.client["stays"])["1"] == 6)
        finally:
            process.terminate()
    assert process.returncode == 0
    assert PASSWORD not in log.read_text()
