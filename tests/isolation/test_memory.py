"""Reads keep to the memory limit too, and what is derived from cases is counted and freed."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import likewise
from likewise import Triplet
from likewise.v1 import cases_pb2, feedback_pb2
from support.burdens import memory_of, memory_samples, texts
from support.waiting import eventually
from support.web import metric
from support.wire import stub_for

pytestmark = pytest.mark.fresh_process

LIMIT = 600 << 20
ARGUMENTS = ["--limit", f"memory_bytes={LIMIT},reply_bytes=200M"]


@pytest.fixture
def bulky(shared):
    """1,000 cases of 20 KB."""
    rows = [{"x": n, "y": n % 7, "blob": f"{n:04}" * 5000} for n in range(1000)]
    return shared.client.create("bulky", rows, {"ignore": ["blob"], "solution": "y"})


QUERIES = {"x": np.arange(10_000) / 10}


@pytest.mark.parametrize(
    "call",
    [
        lambda cases: cases.retrieve_many(QUERIES),
        lambda cases: cases.retrieve_many(like=[1] * 50_000, k=1),
        lambda cases: cases.predict_many(QUERIES),
        lambda cases: cases.get([1] * 100_000),
    ],
)
def test_too_large_a_reply_is_refused_before_it_is_built(shared, bulky, call):
    with memory_samples(shared) as sizes:
        with pytest.raises(likewise.ResourceExhausted, match=r"fewer.*limit (memory|reply)_bytes"):
            call(bulky)
        assert len(bulky.retrieve_many(QUERIES, fields=["x"])) == 10_000
    assert max(sizes) < LIMIT


def test_explanations_count_the_query_that_each_repeats(shared):
    cases = shared.client.create(
        "texts", {"text": texts(1000, 3)}, {"attributes": {"text": "text"}}
    )
    with pytest.raises(likewise.ResourceExhausted, match="limit reply_bytes"):
        cases.retrieve({"text": "w1 " * 100_000}, k=1000, explain=True)


def test_pages_of_large_cases_and_feedback_end_early_and_miss_nothing(shared):
    rows = [{"x": n, "blob": f"{n:04}" * 250_000} for n in range(40)]
    cases = shared.client.create("heavy", rows, {"ignore": ["blob"]})
    cases.feedback([Triplet(1, 2, 3)] * 20)
    stub = stub_for(shared.address, [("grpc.max_receive_message_length", -1)])
    assert stub.ListCases(cases_pb2.ListCasesRequest(case_base="heavy")).next_page_token
    assert stub.ListFeedback(feedback_pb2.ListFeedbackRequest(case_base="heavy")).next_page_token
    assert [case["x"] for case in cases.scan()] == list(range(40))
    assert [item.id for item in cases.list_feedback()] == list(range(1, 21))


def test_clustering_a_wide_table_keeps_to_the_limit(shared):
    random = np.random.default_rng(0)
    cases = shared.client.create("wide", {f"x{n}": random.random(1000) for n in range(500)})
    with memory_samples(shared) as sizes:
        assert sum(cases.cluster(5).sizes) == 1000
    assert max(sizes) < LIMIT


def test_what_is_derived_from_text_is_counted_and_does_not_pile_up_with_refits(shared):
    def counted():
        return metric(shared, 'case_bytes{case_base="texts"}')

    def refit(times):
        for seed in range(times):
            cases.upsert({"id": [0], "text": texts(1, 5, seed + 1)})
            cases.refit()
            cases.retrieve(like=1)
        return counted(), memory_of(shared)

    schema = {"attributes": {"text": "text"}}
    cases = shared.client.create("texts", {"text": texts(1100, 250)}, schema)
    bare = counted()
    early, early_memory = refit(5)
    late, _ = refit(12)
    assert 2 * bare < early and late < 1.01 * early
    half_of_12_more = 12 * (early - bare) / 4 / 2
    # A checkpoint that is under way takes as much for a moment.
    eventually(lambda: memory_of(shared) - early_memory < half_of_12_more)


def solved_table(count):
    x = np.random.default_rng(0).random((3, count))
    return {"a": x[0], "b": x[1], "y": x[0] + x[2] / 10}


def test_heavy_reads_keep_to_the_limit_and_leave_room_for_writes(shared):
    cases = shared.client.create("large", solved_table(100_000), {"solution": "y"})
    cases.cluster(2), cases.predict({"a": 0.5}, coverage=0.9)  # so that their code is loaded
    before = memory_of(shared)
    with memory_samples(shared) as sizes, ThreadPoolExecutor(8) as pool:
        assert cases.predict({"a": 0.5, "b": 0.5}, k=90_000, coverage=0.9, timeout=120).interval
        assert len({report.error for report in pool.map(lambda _: cases.evaluate(), range(8))}) == 1
        assert all(sum(found.sizes) == 100_000 for found in pool.map(cases.cluster, range(2, 10)))
    assert max(sizes) < LIMIT
    eventually(lambda: memory_of(shared) < before + (60 << 20), seconds=10)
    shared.quiet.update([{"id": next(shared.quiet.scan())["id"]}])


def test_a_calibration_that_would_not_fit_is_refused_before_it_starts(shared):
    table = solved_table(60_000) | {"y": [f"class {n}" for n in range(60_000)]}
    cases = shared.client.create("classes", table, {"solution": "y"})
    with pytest.raises(likewise.ResourceExhausted, match=r"calibration.*limit memory_bytes"):
        cases.predict({"a": 0.5, "b": 0.5}, k=50_000, coverage=0.9)
