"""Work ends with its caller, slow calls leave places for others, and none of it holds a lock."""

import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import grpc
import pytest

import likewise
from likewise.v1 import cases_pb2
from support.burdens import SCALED_SERIES, SERIES, series, texts, under_way, until_no_call_is_left
from support.database import write_lock_held
from support.solved_tables import houses
from support.waiting import eventually
from support.web import metric
from support.wire import stub_for

ARGUMENTS = ["--limit", "calls_in_flight=16"]


def test_comparisons_that_time_out_give_their_places_back(shared):
    cases = shared.client.create("houses", houses(3000), {"solution": "price"})
    for _ in range(40):
        with pytest.raises(likewise.DeadlineExceeded):
            cases.compare_learners(timeout=0.05)
        assert shared.quiet.retrieve(like="o")
    assert shared.quiet.train(timeout=60).active


def test_writes_that_time_out_behind_a_frozen_writer_give_their_places_back(shared):
    with write_lock_held(shared.data):
        for _ in range(40):
            with pytest.raises(likewise.DeadlineExceeded):
                shared.quiet.upsert([{"id": "late", "x": 5}], timeout=0.05)
        assert shared.quiet.retrieve(like="o")
        until_no_call_is_left(shared)
    assert shared.quiet.upsert([{"id": "o", "x": 0}]) and shared.quiet.get(["late"]) == [None]


@pytest.mark.parametrize("short_ones", [0, 200])
def test_edit_distances_of_long_texts_end_with_their_caller(shared, short_ones):
    query, *long_ones = (text[:100_000] for text in texts(200, 20_000))
    rows = {"text": [*map(str, range(short_ones)), *long_ones]}
    cases = shared.client.create("texts", rows, {"measures": {"text": "levenshtein"}})
    with pytest.raises(likewise.DeadlineExceeded):
        cases.retrieve({"text": query}, timeout=0.5)


def test_reads_have_places_that_slow_calls_cannot_take(shared):
    release, stub = threading.Event(), stub_for(shared.address)

    def stalled():
        yield cases_pb2.ImportCasesRequest(case_base="quiet")
        release.wait(60)

    imports = [stub.ImportCases.future(stalled()) for _ in range(30)]
    try:
        eventually(lambda: sum(call.done() for call in imports) == 14)
        assert {c.code() for c in imports if c.done()} == {grpc.StatusCode.RESOURCE_EXHAUSTED}
        assert shared.quiet.retrieve(like="o") and shared.quiet.count() == 7
    finally:
        release.set()


def test_one_case_bases_slow_reads_leave_places_for_another(shared):
    cases = shared.client.create("series", series(200, 3000), SCALED_SERIES)
    other, refusals = likewise.connect(shared.address), []

    def read():
        with suppress(likewise.FailedPrecondition):  # the client was closed
            try:
                other[cases.name].retrieve(like=1)
            except likewise.ResourceExhausted as refusal:
                refusals.append(str(refusal))

    threads = [threading.Thread(target=read) for _ in range(20)]
    for count, thread in enumerate(threads, 1):
        thread.start()
        if count == 16:
            eventually(lambda: metric(shared, "calls_in_flight") == 16)
    try:
        eventually(lambda: len(refusals) == 4)
        assert "limit calls_in_flight is 16" in refusals[0]
        assert shared.quiet.retrieve(like="o") and shared.quiet.upsert([{"id": "o", "x": 0}])
    finally:
        other.close()
        for thread in threads:
            thread.join()


def slow_first_write(client):
    client.create("series", schema=SERIES)
    return lambda other: other["series"].upsert(series(30, 9000))


def slow_schema_change(client):
    client.create("series", series(30, 9000), SCALED_SERIES)
    return lambda other: other["series"].update_schema({"measures": {"curve": {"scale": "range"}}})


@pytest.mark.parametrize("slow", [slow_first_write, slow_schema_change])
def test_a_slow_fit_holds_up_no_other_write_and_ends_with_its_caller(shared, slow):
    call = slow(shared.client)
    before = shared.client["series"].info()
    with under_way(shared, call):
        for _ in range(10):
            time.sleep(0.1)
            shared.quiet.upsert([{"id": "o", "x": 0}], timeout=10)
        shared.client["series"].delete(["none"], timeout=10)
    assert shared.client["series"].info() == before


def test_a_fit_that_another_write_overtakes_is_made_again(shared):
    """The first write of each settles a different schema, and both must be kept."""
    cases = shared.client.create("series", schema=SERIES)
    slow = threading.Thread(target=cases.upsert, args=[series(6, 6000)])
    slow.start()
    eventually(lambda: metric(shared, "calls_in_flight"))
    time.sleep(0.2)
    cases.update_schema({"attributes": {"x": "number"}, "ignore": ["curve"]})
    slow.join()
    assert cases.count() == 6 and list(cases.model().weights) == ["x"]


def test_a_trickle_of_erasures_does_not_keep_a_refit_from_its_end(shared):
    cases = shared.client.create("series", series(25, 500), SERIES)
    with ThreadPoolExecutor() as threads:
        refit = threads.submit(cases.refit, timeout=30)
        while not refit.done():
            cases.delete(["none"], erase=True)
    assert refit.result().case_count == 25


def test_matching_long_items_ends_with_its_caller(shared):
    schema = {"measures": {"items": {"kind": "matching", "items": "levenshtein"}}}
    cases = shared.client.create("sets", {"items": [texts(300, 1000)]}, schema)
    with pytest.raises(likewise.DeadlineExceeded):
        cases.retrieve({"items": texts(300, 1000, seed=1)}, timeout=0.2)


def test_a_download_that_hangs_holds_up_no_write_and_not_the_stop(start_server, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as silent_hub:
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{silent_hub.getsockname()[1]}")
        monkeypatch.setenv("HF_HUB_ETAG_TIMEOUT", "300")
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        server = start_server()
        schema = {"measures": {"text": {"kind": "embedding", "model": "absent/model"}}}
        with under_way(server, lambda client: client.create("texts", {"text": ["a"]}, schema)):
            silent_hub.settimeout(60)
            connection, _ = silent_hub.accept()
            assert server.client.create("quiet", {"x": [1]}, timeout=10).count() == 1
        with connection:
            eventually(lambda: metric(server, "calls_in_flight") == 0, seconds=10)
            assert server.stop() == 0
