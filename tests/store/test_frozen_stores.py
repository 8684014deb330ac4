"""What an earlier version stored opens whole, with the answers that it gave."""

import gzip
import json
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import psycopg
import pytest
from pytest import approx

from likewise import InvalidArgument, Triplet
from likewise_server.store.log import FORMAT_VERSION
from support.database import Database, run_sql
from support.embedding_models import pooled_by, write_model
from support.freeze import FROZEN, answers
from support.waiting import eventually

from_format_1 = pytest.mark.parametrize("version", [1])
misfitted = pytest.mark.parametrize("version", ["1-misfitted"])
on_postgresql = pytest.mark.parametrize("store", ["postgresql"], indirect=True)


def frozen(version, name):
    return gzip.decompress((FROZEN / f"format-{version}" / f"{name}.gz").read_bytes())


def assert_holds(found, expected, place=""):
    """A later version may say more of a thing, and a machine may round the last digits."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert_holds(found[key], value, f"{place}/{key}")
    elif isinstance(expected, list):
        assert len(found) == len(expected), place
        for number, pair in enumerate(zip(found, expected, strict=True)):
            assert_holds(*pair, f"{place}/{number}")
    elif isinstance(expected, float):
        assert found == pytest.approx(expected, abs=1e-9), place
    else:
        assert found == expected, place


def assert_whole(client, version):
    found, expected = answers(client), json.loads(frozen(version, "answers.json"))
    assert found.keys() == expected.keys()
    if version == 2:
        # Its `bm25` stopped at 0, where it could not order cases. An equal text is at 0.0025.
        expected["measures/default"]["models"][0]["hits"][0][4][1] += 0.0025 / 75  # its weight
    assert_holds(found, expected)


def format_of(store):
    query = "PRAGMA user_version" if isinstance(store, Path) else "SELECT format FROM head"
    return run_sql(store, query)[0][0]


def option_for(store):
    return f"--data={store}" if isinstance(store, Path) else f"--store={store}"


def kill_while_migrating(store, statements, *options):
    script = Path(__file__).with_name("killed_while_migrating.py")
    serve = ["serve", option_for(store), "--port=0", "--http-port=0", *options]
    killed = subprocess.run([sys.executable, script, str(statements), *serve], timeout=60)
    assert killed.returncode == -signal.SIGKILL


@pytest.fixture(scope="module")
def database():
    with closing(Database()) as database:
        yield database


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def version(request):
    return request.param


@pytest.fixture(params=["sqlite", "postgresql"])
def store(request, version, tmp_path):
    if request.param == "sqlite":
        (tmp_path / "likewise.db").write_bytes(frozen(version, "likewise.db"))
        return tmp_path
    url = request.getfixturevalue("database").create()
    run_sql(url, frozen(version, "postgresql.sql"))
    return url


@pytest.fixture
def backup(version, tmp_path):
    (file := tmp_path / "backup.db").write_bytes(frozen(version, "likewise.db"))
    return file


def test_a_frozen_store_gives_its_answers_and_takes_more(store, version, start_server):
    client, expected = start_server(store).client, json.loads(frozen(version, "answers.json"))
    assert_whole(client, version)
    assert format_of(store) == FORMAT_VERSION

    taught = client["taught"]
    (added,) = taught.upsert([{"x": 1}])
    assert taught.count() == len(expected["taught"]["cases"]) + 1
    newest = max(model["version"] for each in expected.values() for model in each.get("models", ()))
    assert taught.train("bayes").version == newest + 1
    assert taught.feedback([Triplet(added, 1, 2)])


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("store", ["sqlite"], indirect=True)
def test_an_old_schema_counts_as_stated_but_for_its_scales(store, version, start_server):
    cases = start_server(store).client["measures"]
    schema, scales, old = cases.schema(), cases.model().scales, list(cases.scan())
    # In a new case base, these would be an identifier and a category.
    cases.upsert([{"serial": n, "title": "same", "notes": old[0]["notes"]} for n in range(300)])
    assert cases.schema() == schema
    with pytest.raises(InvalidArgument, match="no such attribute"):
        cases.upsert([{"colour of the roof": "red"}])
    assert cases.refit().schema == schema
    assert cases.set_weights({"serial": 1}).scales["serial"] != scales["serial"]


@pytest.mark.parametrize("version", ["2-vectors", "2-imported", "3-learned"])
def test_what_a_format_came_to_hold_later_gives_its_answers(store, version, start_server):
    assert_whole(start_server(store).client, version)


@pytest.fixture
def models_option(tmp_path):
    write_model(tmp_path / "models" / "first", pooled_by("cls_token"))
    write_model(tmp_path / "models" / "plain")
    return f"--models={tmp_path / 'models'}"


def assert_corrected(client):
    """The store has `bm25`, Chinese text, a wild number, and a model that pools by one token."""
    for name, old in json.loads(frozen("1-misfitted", "answers.json")).items():
        cases, model = client[name], client[name].model()
        assert (model.version, model.weights) == (old["version"], old["weights"])
        fresh = client.create("fresh", list(cases.scan()), cases.schema())
        fresh.set_weights(model.weights)
        found, right = (each.retrieve(old["query"], k=5) for each in (cases, fresh))
        assert [(h.id, h.distance) for h in found] == [(h.id, approx(h.distance)) for h in right]
        assert ([hit.id for hit in found] == old["hits"]) == (name == "plain"), name
        client.drop("fresh")
    assert len(client["taught"].list_feedback()) == 40 and client["taught"].model().pinned


@misfitted
def test_an_upgrade_corrects_wrong_rankings_and_keeps_the_models(
    store, models_option, start_server
):
    # A model that cannot be had holds up neither the start nor the other case bases.
    server = start_server(store, "--allow-model=none")
    assert server.client["printers"].retrieve({"text": "打印机闪烁"})[0].id == "4"
    server.kill()
    assert_corrected(start_server(store, models_option, "--workers", 2).client)


@misfitted
@pytest.mark.parametrize("statements", [12, 60])
def test_a_kill_during_the_corrections_leaves_them_to_the_next_start(
    store, statements, models_option, start_server
):
    kill_while_migrating(store, statements, models_option)
    assert_corrected(start_server(store, models_option).client)


@pytest.mark.parametrize("target", ["folder", "database", "database of format 1"])
def test_a_frozen_backup_is_restored_in_the_current_format_and_left_as_it_was(
    target, backup, version, database, command, start_server, tmp_path
):
    store = tmp_path / "restored" if target == "folder" else database.create()
    if target == "database of format 1":
        run_sql(store, frozen(1, "postgresql.sql"))
        run_sql(store, "TRUNCATE log, chunks, replies, commits; UPDATE head SET revision = 0")
    command(f"restore {backup} {option_for(store)}")
    assert format_of(store) == FORMAT_VERSION
    assert backup.read_bytes() == frozen(version, "likewise.db")
    assert_whole(start_server(store).client, version)


@from_format_1
def test_a_refused_restore_does_not_migrate_the_store(store, backup, command):
    assert "already holds a store" in command(f"restore {backup} {option_for(store)}", 1).err
    assert format_of(store) == 1


@from_format_1
def test_a_backup_of_a_migrated_store_has_the_current_format(store, start_server, tmp_path):
    (folder := tmp_path / "copy").mkdir()
    start_server(store).client.backup(folder / "likewise.db")
    assert format_of(folder) == FORMAT_VERSION


@from_format_1
@pytest.mark.parametrize(
    ("statements", "left"),
    [(0, 1), (1, 1), (2, FORMAT_VERSION)],
    ids=["after a step", "before the commit", "after the commit"],
)
def test_a_kill_during_the_migration_loses_nothing(store, statements, left, start_server):
    kill_while_migrating(store, statements)
    # Only the next server may open the folder, since it is the one to recover SQLite's log.
    seen = shutil.copytree(store, store / "seen") if isinstance(store, Path) else store
    assert format_of(seen) == left
    assert_whole(start_server(store).client, 1)
    assert format_of(store) == FORMAT_VERSION


@from_format_1
def test_workers_start_on_an_older_store(store, start_server):
    assert_whole(start_server(store, "--workers", 2).client, 1)
    assert format_of(store) == FORMAT_VERSION


@from_format_1
@on_postgresql
def test_replicas_that_start_at_once_wait_for_a_write_and_all_open_the_store(store, start_server):
    with ThreadPoolExecutor() as threads, psycopg.connect(store) as writer:
        writer.execute("SELECT FROM likewise.head FOR UPDATE")
        starting = [threads.submit(start_server, store) for _ in range(2)]
        eventually(lambda: len(run_sql(store, "SELECT 1 FROM pg_locks WHERE NOT granted")) == 2)
        assert format_of(store) == 1
    for replica in starting:
        assert_whole(replica.result().client, 1)
    assert format_of(store) == FORMAT_VERSION


@from_format_1
@on_postgresql
def test_a_database_that_loses_its_migration_is_migrated_by_the_next_write(store, start_server):
    client = start_server(store).client
    run_sql(store, "UPDATE head SET format = 1")
    client["taught"].upsert([{"x": 1}])
    assert format_of(store) == FORMAT_VERSION
