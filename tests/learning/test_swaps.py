"""The guard, pins, pruning and the trainer's process: a swap never harms serving."""

import os
import signal
import time

import pytest

import likewise
from support.processes import children_of, until_a_job_is_sent
from support.simulated_feedback import (
    CORNERS,
    X_MATTERS,
    Y_MATTERS,
    simulated_triplets,
    table,
)
from support.waiting import eventually
from support.web import metric

pytestmark = pytest.mark.filterwarnings("ignore::likewise.PinnedWarning")

VERSIONS_KEPT = 50


@pytest.fixture
def base(client, name):
    return client.create(name, CORNERS)


def trained_on(base, count):
    """The model that the background makes from so many items."""
    return eventually(lambda: [m for m in base.models() if m.feedback_count == count])[-1]


def test_with_too_little_feedback_to_judge_a_model_goes_live(base):
    base.feedback([X_MATTERS] * 5)
    model = trained_on(base, 5)
    assert (model.active, model.learner, model.score) == (True, "bayes", None)
    assert "too few to judge" in model.reason


def test_a_model_records_its_score_and_the_guards_verdict(client, name):
    rows = table()
    base = client.create(name, rows)
    triplets = list(simulated_triplets(rows, 100))
    base.feedback(triplets)
    model = trained_on(base, 100)
    assert model.active
    assert "100 held-out answers" in model.reason

    def start_agrees(item):
        pair = {"id": {"$in": [item.closer, item.farther]}}
        return base.retrieve(like=item.anchor, where=pair, model=1)[0].id == str(item.closer)

    assert model.starting_score == pytest.approx(sum(map(start_agrees, triplets)) / 100)
    assert model.score > model.starting_score + 0.1


def test_a_clearly_worse_model_is_turned_down_but_can_be_activated(client, name):
    # The schema's weights are the truth, which a perceptron can only come near.
    rows, hidden = table(measures=30), {f"m{n}": 1 for n in range(30)}
    measures = {m: {"kind": "linear", "scale": 1} for m in hidden}
    base = client.create(name, rows, {"measures": measures})
    live = base.train("perceptron")
    base.feedback(list(simulated_triplets(rows, 200, hidden)))
    worse = trained_on(base, 200)
    assert (worse.accepted, worse.active) == (False, False)
    assert "Turned down" in worse.reason
    assert base.retrieve(like=1).model_version == live.version
    assert base.activate(worse.version).active


@pytest.mark.parametrize("pin", ["activate", "set_weights"])
def test_a_pin_holds_until_train(base, pin):
    pinned = base.activate(1) if pin == "activate" else base.set_weights({"y": 1})
    base.feedback([X_MATTERS] * 10)
    witness = base.profile("witness")  # once it is trained, the trainer has passed by
    witness.feedback([X_MATTERS])
    trained_on(witness, 1)
    assert base.models()[-1].version == base.model().version == pinned.version
    assert not base.train().pinned
    assert not base.feedback([X_MATTERS]).pinned
    assert trained_on(base, 11).active


def test_a_rollback_brings_the_same_hits_back(base):
    base.feedback([X_MATTERS] * 10)
    first, hits = base.train(), list(base.retrieve(like="o"))
    base.feedback([Y_MATTERS] * 40)
    base.train()
    assert list(base.retrieve(like="o")) != hits
    base.activate(first.version)
    assert list(base.retrieve(like="o")) == hits


def test_pruning_spares_the_first_the_kept_and_what_a_profile_has_pinned(base):
    kept, released, pinned, plain = (base.set_weights({"x": n, "y": 1}).version for n in range(4))
    base.keep(kept)
    base.keep(released)
    base.keep(released, keep=False)
    base.profile("dealers").activate(pinned)
    latest = [base.set_weights({"z": n + 1, "y": 1}).version for n in range(VERSIONS_KEPT + 5)]
    versions = [model.version for model in base.models()]
    assert versions == [1, kept, pinned, *latest[-VERSIONS_KEPT:]]
    with pytest.raises(likewise.NotFound, match=f"no model {plain}"):
        base.activate(plain)


def test_a_steady_stream_of_feedback_does_not_starve_the_swap(base):
    seen, deadline = set(), time.monotonic() + 60
    while len(seen) < 4:  # no pause is ever as long as the debounce
        assert time.monotonic() < deadline
        base.feedback([X_MATTERS])
        seen.add(base.retrieve(like="o").model_version)


def test_a_watcher_hears_of_every_kind_of_swap(base):
    swaps = iter(base.watch_models(timeout=60))
    assert next(swaps).version == 1
    base.feedback([X_MATTERS])
    assert next(swaps).feedback_count == 1
    assert base.set_weights({"z": 1}) == next(swaps)
    assert base.activate(1) == next(swaps)


def trainer_of(server):
    """The process id of the server's child that trains."""
    [trainer] = [child for child in children_of(server) if "spawn_main" in str(child.cmdline())]
    return trainer.pid


def test_a_trainer_that_is_killed_or_hangs_is_logged_counted_and_replaced(start_server):
    # A sound round has a low priority, and takes up to 10 s while other tests fill the cores.
    server = start_server(None, "--training-timeout", 20)
    base = server.client.create("corners", CORNERS)
    base.train("perceptron")

    os.kill(trainer_of(server), signal.SIGKILL)
    base.feedback([X_MATTERS] * 5)
    live = trained_on(base, 5)
    assert live.active
    assert metric(server, 'trainings_total{result="failed"}') == 1
    assert "stopped unexpectedly" in server.log.read_text()

    hung = trainer_of(server)
    os.kill(hung, signal.SIGSTOP)
    base.feedback([X_MATTERS] * 8000)  # a job too large for a pipe's buffer
    assert base.retrieve(like="o").model_version == live.version
    assert trained_on(base, 8005).active
    assert metric(server, 'trainings_total{result="failed"}') > 1
    assert trainer_of(server) != hung
    assert "took more than 20 s" in server.log.read_text()

    # A round that is overruled while it runs is dropped.
    trainer = trainer_of(server)
    os.kill(trainer, signal.SIGSTOP)
    base.feedback([X_MATTERS])
    until_a_job_is_sent(trainer)
    pinned = base.set_weights({"z": 1})
    os.kill(trainer, signal.SIGCONT)
    eventually(lambda: metric(server, 'trainings_total{result="dropped"}'))
    assert base.model() == base.models()[-1] == pinned
