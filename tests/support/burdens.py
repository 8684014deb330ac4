"""Cases and calls that take a server long, and ways to see that it is still at them."""

from contextlib import contextmanager
from threading import Event, Thread

import numpy as np
import psutil

import likewise
from support.waiting import eventually
from support.web import metric

SERIES = {"attributes": {"curve": "series"}}
SCALED_SERIES = SERIES | {"measures": {"curve": {"kind": "dtw", "scale": 1000}}}


def series(count, points):
    """Aligning two of 9,000 points takes about a quarter of a second."""
    return [
        {"curve": row.tolist()} for row in np.random.default_rng(0).normal(size=(count, points))
    ]


def texts(count, words, seed=0):
    numbers = np.random.default_rng(seed).integers(3000, size=(count, words))
    return [" ".join(f"w{number}" for number in row) for row in numbers]


def until_no_call_is_left(server, seconds=10):
    eventually(lambda: metric(server, "calls_in_flight") == 0, seconds)


@contextmanager
def under_way(server, call):
    """Makes `call(client)`, which must outlast the block, and then leaves it."""
    ended, client = Event(), likewise.connect(server.address)

    def run():
        try:
            call(client)
        except likewise.Error:
            pass
        finally:
            ended.set()

    before, thread = metric(server, "calls_in_flight"), Thread(target=run)
    thread.start()
    try:
        eventually(lambda: metric(server, "calls_in_flight") > before)
        yield
        assert not ended.is_set()
    finally:
        client.close()
        thread.join()


def memory_of(server):
    return psutil.Process(server.process.pid).memory_info().rss


@contextmanager
def memory_samples(server):
    """A list of the server's sizes in memory during the block."""
    samples, done = [], Event()

    def sample():
        while not done.wait(0.01):
            samples.append(memory_of(server))

    thread = Thread(target=sample)
    thread.start()
    try:
        yield samples
    finally:
        done.set()
        thread.join()
