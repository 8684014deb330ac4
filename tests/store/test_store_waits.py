"""A wait at the store ends with its caller, its clean-up does not, and long work takes turns."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager

import numpy as np
import pytest

from likewise_server.errors import DeadlineExceeded
from likewise_server.runtime import deadlines
from likewise_server.store.log import Record, Stream
from likewise_server.store.opening import open_store
from likewise_server.store.packing import CHUNK_SIZE
from likewise_server.store.tables import Tables
from support.database import Database, run_sql
from support.waiting import eventually

ARRAYS = {"a": np.ones(5 * CHUNK_SIZE, np.uint8)}


@pytest.fixture(scope="module")
def database():
    with closing(Database()) as database:
        yield database


@pytest.fixture(params=["sqlite", "postgresql"])
def location(request, tmp_path):
    return tmp_path if request.param == "sqlite" else request.getfixturevalue("database").create()


@pytest.fixture
def stores(location):
    """Two on one log, as those of two workers are."""
    with ExitStack() as opened:
        opened.enter_context(closing(open_store(location)))
        yield [opened.enter_context(closing(open_store(location, is_worker=True))) for _ in "ab"]


@contextmanager
def caller(waits):
    token = deadlines.caller_waits.set(waits)
    try:
        yield
    finally:
        deadlines.caller_waits.reset(token)


@contextmanager
def given_up():
    start = time.monotonic()
    with pytest.raises(DeadlineExceeded), caller(lambda: time.monotonic() < start + 0.1):
        yield
    assert time.monotonic() < start + 10


def chunks(location):
    return run_sql(location, "SELECT count(*) FROM chunks")[0][0]


def test_waits_end_with_their_caller(stores):
    one, other = stores
    with one.writing(), one.reading():
        for wait in (one.writing, one.reading, other.writing, lambda: other.staged(ARRAYS)):
            with given_up(), wait():
                pass
        assert one.size() and other.size()
    with other.writing() as tables:
        assert tables.append([Record(Stream("a"), "write")])


def test_staging_ends_with_its_caller_and_is_cleaned_up(stores, location):
    with (
        pytest.raises(DeadlineExceeded),
        caller(lambda: chunks(location) < 2),
        stores[0].staged(ARRAYS),
    ):
        pass
    eventually(lambda: not chunks(location))


def test_a_caller_that_has_gone_does_not_wait_for_its_clean_up(stores, location):
    one, other = stores
    with ExitStack() as held, ExitStack() as staging:
        staging.enter_context(one.staged(ARRAYS))
        held.enter_context(other.writing())
        with caller(lambda: False):
            staging.close()
        assert chunks(location)
    eventually(lambda: not chunks(location))


def test_a_lock_is_released_after_its_caller_has_gone(stores):
    with caller(lambda: False), stores[0].lock("a") as is_ours:
        assert is_ours
    with stores[1].lock("a") as is_ours:
        assert is_ours


def test_others_write_between_the_steps_of_staging_and_of_a_drop(stores, location, monkeypatch):
    store, seen, is_over = stores[0], set(), threading.Event()
    # Each step lasts long enough for the other writer to get in line, however busy the machine.
    for name in ("put_chunk", "sweep"):
        step = getattr(Tables, name)
        monkeypatch.setattr(Tables, name, lambda *a, step=step: (time.sleep(0.1), step(*a)))

    def write():
        while not is_over.is_set():
            with store.writing() as tables:
                seen.add(tables.db.execute("SELECT count(*) FROM chunks").fetchone()[0])

    with ThreadPoolExecutor() as threads:
        writer = threads.submit(write)
        try:
            with store.staged(ARRAYS) as staged, store.writing() as tables:
                tables.append([Record(Stream("a"), "write", arrays=ARRAYS)], staged)
            assert seen & {2, 3, 4}
            seen.clear()
            with store.writing() as tables:
                tables.erase(Stream("a"))
                tables.append([Record(Stream("a"), "drop")])
            eventually(store.shrink)
            assert seen & {2, 3, 4} and not chunks(location)
        finally:
            is_over.set()
    writer.result()


def test_a_drop_forgets_many_replies_at_once_and_keeps_later_ones(stores, location):
    store = stores[0]
    with store.writing() as tables:
        for number in range(300):
            tables.remember("a", str(number), {"first": True})
        tables.remember("b", "0", {})
        tables.forget_replies("a")
        assert tables.reply("a", "0") is None
        tables.remember("a", "0", {"first": False})
    store.shrink()
    with store.reading() as tables:
        assert [tables.reply(name, "0") for name in "ab"] == [{"first": False}, {}]
    assert run_sql(location, "SELECT count(*) FROM replies") == [(2,)]
