"""Case bases take turns at the trainer and the cores, and cost each other nothing by existing."""

import os
import sys
import time
from contextlib import closing

import numpy as np
import psutil
import pytest

import likewise
from likewise import Pick, Triplet
from likewise_server.engine.background import Background
from likewise_server.engine.journal import Journal
from likewise_server.runtime.limits import Limits
from likewise_server.service.writes import case_writes
from likewise_server.store.opening import open_store
from support.burdens import SCALED_SERIES, series, under_way
from support.processes import children_of, until_a_job_is_sent
from support.simulated_feedback import CORNERS, X_MATTERS
from support.solved_tables import houses
from support.waiting import eventually
from support.web import metric

# Their local distances take minutes.
SLOW_PICKS = [Pick(n % 20 + 1, chosen=30, shown=range(21, 31)) for n in range(300)]


def learns_in_the_background(cases):
    cases.feedback([X_MATTERS])
    count = len(cases.list_feedback())
    return eventually(lambda: cases.model().feedback_count == count, seconds=20)


def test_slow_feedback_holds_up_no_other_training_and_not_the_stop(start_server):
    server = start_server(None, "--training-timeout", 3)
    quiet = server.client.create("quiet", CORNERS)
    slow = server.client.create("series", series(30, 3000), SCALED_SERIES)
    slow.feedback(SLOW_PICKS)
    assert learns_in_the_background(quiet) and learns_in_the_background(quiet)
    eventually(lambda: "took more than 3 s" in server.log.read_text(), seconds=20)
    assert metric(server, 'trainings_total{result="failed"}')
    with (
        likewise.connect(server.address, retry_for=0) as client,
        pytest.raises(likewise.Unavailable, match="took more than 3 s"),
    ):
        client["series"].train()
    server.process.terminate()
    assert server.process.wait(10) == 0


def test_a_swap_does_not_wait_for_a_burst_over_another_case_bases_profiles(shared):
    crowd = shared.client.create("crowd", CORNERS)
    learns_in_the_background(shared.quiet)
    trainers = children_of(shared)
    for process in trainers:
        process.suspend()  # so that the rounds pile up
    for number in range(300):
        crowd.profile(f"p{number}").feedback([X_MATTERS] * 30)
    for process in trainers:
        process.resume()
    assert learns_in_the_background(shared.quiet)
    assert crowd.profile("p299").model().feedback_count == 0


def test_a_small_batch_does_not_wait_for_a_large_one(shared):
    def noise(count):
        return {f"x{n}": np.random.default_rng(n).random(count) for n in range(24)}

    shared.client.create("noise", noise(100_000))
    with under_way(shared, lambda other: other["noise"].retrieve_many(noise(40_000), fields=[])):
        time.sleep(1)
        assert len(shared.quiet.retrieve_many(like=["o"] * 51)) == 51


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere all training has one priority")
def test_only_training_that_nobody_waits_for_has_a_low_priority(shared):
    def seconds_by_priority():
        threads = [thread for process in children_of(shared) for thread in process.threads()]
        seconds = np.zeros(2)
        for thread in threads:
            is_low = os.getpriority(os.PRIO_PROCESS, thread.id) > psutil.Process().nice()
            seconds[int(is_low)] += thread.user_time
        return seconds

    cases = shared.client.create("houses", houses(1000), {"solution": "price"})
    shared.quiet.train()
    before = seconds_by_priority()
    cases.train("solutions")
    usual, low = seconds_by_priority() - before
    assert usual > 10 * low
    before = seconds_by_priority()
    cases.upsert(houses(500, seed=1))
    eventually(lambda: cases.model().solved_count == 1500)
    usual, low = seconds_by_priority() - before
    assert low > 10 * usual


def test_a_caller_does_not_wait_for_a_round_in_the_background(shared):
    cases = shared.client.create("corners", CORNERS)
    cases.train()
    halted = children_of(shared)
    for process in halted:
        process.suspend()
    try:
        cases.feedback([Triplet("o", "y", "x")])
        until_a_job_is_sent(*(process.pid for process in halted))
        model = cases.train(timeout=60)
    finally:
        for process in halted:
            process.resume()
    eventually(lambda: metric(shared, 'trainings_total{result="dropped"}'))
    assert cases.model() == model and model.feedback_count == 1
    eventually(lambda: len(children_of(shared)) == len(halted))


def test_a_lazy_trainer_starts_with_the_first_training(start_server):
    server = start_server(None, "--lazy-trainer")
    cases = server.client.create("corners", CORNERS)
    assert not children_of(server)
    assert learns_in_the_background(cases) and children_of(server)


def test_an_upsert_does_the_same_work_however_many_case_bases_there_are(tmp_path):
    def python_calls():
        calls = []
        sys.setprofile(lambda *_: calls.append(1))
        try:
            case_writes.write(journal, "c0", [{"id": [1], "x": [5]}])
        finally:
            sys.setprofile(None)
        return len(calls)

    with closing(open_store(tmp_path)) as store:
        journal, visited = Journal(store), []
        background = Background("test", journal, 0, visited.append)
        case_writes.create(journal, "c0", None, [{"x": [1, 2]}])
        alone = min(python_calls() for _ in range(3))
        for number in range(1, 200):
            case_writes.create(journal, f"c{number}", None, [{"x": [1, 2]}])
        background.start(Limits())
        eventually(lambda: len(visited) == 200)
        assert min(python_calls() for _ in range(3)) < alone + 50
        eventually(lambda: visited[200:])
        background.stop()
    assert set(visited[200:]) == {journal.state.case_base("c0").uid}
