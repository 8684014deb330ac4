"""A server whose kernels are not compiled yet, as after an install."""

import numpy as np

from support.processes import all_ended, children_of
from support.web import metric


def test_the_first_start_answers_by_a_scan_while_search_is_compiled(
    start_server, client, name, tmp_path, monkeypatch
):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    server, random = start_server(), np.random.default_rng(0)
    columns = {"x": random.integers(20, size=500), "y": random.random(500)}

    def answers(client):
        cases = client.create(name, columns)
        found = cases.retrieve_many(like=[1, 2, 3], where={"x": {"$gt": 2}}, explain=True)
        return found, cases.retrieve({"x": 4}, after=cases.retrieve({"x": 4}).cursor)

    assert answers(server.client) == answers(client)
    assert not [*(tmp_path / "cache").glob("*/batch.*.nbi")]
    assert metric(server, f'scanned_cases_total{{case_base="{name}"}}')
    compilers = children_of(server)
    assert compilers and server.stop() == 0 and all_ended(compilers)
