"""Each connection has a session of its own, which the database ends only if it is frozen."""

import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

import psutil
import psycopg
import pytest

import likewise
from likewise_server.store.log import Record, Stream
from likewise_server.store.postgresql import PostgresStore
from support.database import Database, pgbouncer, run_sql
from support.waiting import eventually

FROZEN_SECONDS = 6  # in place of a server's 20


@pytest.fixture(scope="module")
def database():
    with closing(Database()) as database:
        yield database


def open_store(url):
    return PostgresStore(url, frozen_seconds=FROZEN_SECONDS)


def can_lock(store):
    with store.lock("training") as is_ours:
        return is_ours


def revision_at_its_turn(store):
    with store.writing() as tables:
        return tables.head.revision


def test_a_frozen_replica_is_cut_off_and_a_slow_one_is_not(database):
    """All in one test, since each takes the whole time limit."""
    urls = {state: database.create() for state in ("slow", "idle", "sending")}
    with ExitStack() as opened:
        stores = {state: opened.enter_context(closing(open_store(u))) for state, u in urls.items()}
        slow, rival = stores.pop("slow"), opened.enter_context(closing(open_store(urls["slow"])))
        with slow.lock("training"), slow.reading() as read, slow.writing() as written:
            written.append([Record(Stream("slow"), "write")])
            waiting = opened.enter_context(ThreadPoolExecutor()).submit(revision_at_its_turn, rival)
            script = [sys.executable, Path(__file__).with_name("frozen_replica.py")]
            frozen = [psutil.Popen([*script, urls[s], s, str(FROZEN_SECONDS)]) for s in stores]
            for replica in frozen:
                opened.callback(replica.wait)
                opened.callback(replica.kill)
            eventually(lambda: all(r.status() == psutil.STATUS_STOPPED for r in frozen))
            since = time.monotonic()
            assert not any(map(can_lock, stores.values()))
            for store in stores.values():
                assert revision_at_its_turn(store) == 0
                eventually(lambda store=store: can_lock(store))
            assert FROZEN_SECONDS - 3 < time.monotonic() - since < FROZEN_SECONDS + 10
            time.sleep(1)
            assert not can_lock(rival) and not [*read.records(0)]
        assert waiting.result() == 1


def test_a_server_s_session_may_be_silent_for_20_seconds(database):
    with closing(PostgresStore(database.create())) as store, store.reading() as tables:
        assert tables.db.execute("SHOW idle_in_transaction_session_timeout").fetchone() == ("20s",)


def test_a_write_works_after_its_connection_has_lain_idle_or_been_closed(database, start_server):
    url = database.create()
    run_sql(url, f"ALTER DATABASE {url.rpartition('/')[2]} SET idle_session_timeout = '300ms'")
    server = start_server(url)
    with likewise.connect(server.address, retry_for=0) as client:
        cars = client.create("cars", {"x": [1]})
        time.sleep(1.5)  # also for its chores, since a transaction that is ended does fail
        cars.upsert([{"x": 2}])
        for _ in range(3):
            ended = run_sql(
                url,
                "SELECT pid, pg_terminate_backend(pid) FROM pg_stat_activity WHERE state = 'idle' "
                "AND application_name = 'likewise' AND datname = current_database()",
            )
            eventually(lambda ended=ended: not any(psutil.pid_exists(pid) for pid, _ in ended))
            assert ended and cars.upsert([{"x": 3}])
        assert cars.count() == 5
    assert "lost the database" not in server.log.read_text()


@pytest.mark.parametrize(("backends", "in_turns"), [(1, 0), (2, 0), (2, 1), (3, 1)])
def test_a_pooler_in_transaction_mode_is_refused_and_its_sessions_stay_as_they_were(
    database, backends, in_turns
):
    pool = {"default_pool_size": backends, "server_round_robin": in_turns}
    changed = "SELECT name FROM pg_settings WHERE source = 'session' AND name != 'application_name'"
    with (
        pgbouncer(url := database.create(), pool_mode="transaction", **pool) as pooled,
        ExitStack() as opened,
    ):
        others = [opened.enter_context(psycopg.connect(pooled)) for _ in range(backends)]
        before = [other.execute(changed).fetchall() for other in others]  # each takes a backend
        for other in others:
            other.commit()
        with pytest.raises(likewise.FailedPrecondition, match="pool_mode=session"):
            likewise.open(pooled)
        assert [other.execute(changed).fetchall() for other in others] == before
        for other in others:
            assert not other.execute("SELECT * FROM pg_prepared_statements").fetchall()
    assert run_sql(url, "SELECT to_regnamespace('likewise')") == [(None,)]


def test_a_pooler_in_session_mode_works(database):
    with (
        pgbouncer(url := database.create(), pool_mode="session") as pooled,
        likewise.open(pooled) as client,
        likewise.open(url) as direct,
    ):
        client.create("cars", {"x": [1]})
        eventually(lambda: "cars" in direct)
        direct["cars"].upsert([{"x": 2}])
        eventually(lambda: client["cars"].count() == 2)
