"""A calibration is made once, whoever waits for it, and before a learned model goes live."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import likewise
from likewise_server.service.queries.calibrations import Calibrations
from support.solved_tables import houses, loans

QUERY = houses(1).drop(columns="price").iloc[0].to_dict()


class Builds:
    """Counts the calibrations that are begun, and holds each up until it `may_go_on`."""

    def __init__(self, monkeypatch):
        self.count, self.may_go_on, build = 0, threading.Event(), Calibrations._bands

        def counted(*arguments):
            self.count += 1
            assert self.may_go_on.wait(60)
            return build(*arguments)

        monkeypatch.setattr(Calibrations, "_bands", counted)


@pytest.fixture
def homes(opened, name):
    return opened.create(name, houses(400), {"solution": "price"})


def test_a_calibration_outlives_the_callers_who_gave_up_on_it(homes, monkeypatch):
    def gives_up(k):
        with pytest.raises(likewise.DeadlineExceeded):
            homes.predict(QUERY, k=k, coverage=0.9, timeout=0.3)

    homes.predict(QUERY)
    builds = Builds(monkeypatch)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(gives_up, [1, 2, 3, 4] * 4))
    builds.may_go_on.set()
    assert all(homes.predict(QUERY, k=k, coverage=0.9).interval for k in (1, 2, 3, 4))
    assert builds.count == 4


@pytest.mark.parametrize("k", [None, 7])
def test_a_learned_model_goes_live_with_the_calibration_that_was_in_use(homes, monkeypatch, k):
    if k:
        homes.predict(QUERY, k=k, coverage=0.9)
    version = homes.train("solutions").version
    builds = Builds(monkeypatch)
    builds.may_go_on.set()
    found = homes.predict(QUERY, k=k, coverage=0.9)
    assert found.interval and found.model_version == version and builds.count == 0


def test_an_erased_class_is_no_candidate(opened, name):
    table = loans(500)[0]
    table.loc[:14, "outcome"] = "absconded"
    cases, query = opened.create(name, table, {"solution": "outcome"}), {"x0": 0}
    assert "absconded" in cases.predict(query, coverage=0.99).candidates
    cases.delete(where={"outcome": "absconded"}, erase=True)
    assert "absconded" not in cases.predict(query, coverage=0.99).candidates
