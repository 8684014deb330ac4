"""A plug-in adds a measure, and can harm only the requests and case bases that use it."""

import json
import os
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

import likewise
from likewise import Triplet
from likewise_server.engine import upkeep
from likewise_server.engine.journal import Journal
from likewise_server.store.opening import open_store
from support.processes import LIKEWISE

EXAMPLE = Path(__file__).parents[2] / "examples" / "plugin"
SHOPS = {"zip": ["35037", "35043", "10115", None], "size": [1, 9, 2, 5]}
SCHEMA = {"measures": {"zip": {"kind": "prefix", "length": 4}}}
FAULTY = """
from likewise_server.plugins import Measure, Scaled, measure

@measure("squared", types=["number"])
class Squared(Scaled):
    def distances(self, query, values):
        return abs(values**2 - query**2) / self.divisor

@measure("faulty", types=["category"])
class Faulty(Measure):
    def distances(self, query, values):
        return [] if query == "nothing" else [float(query)] * len(values)
"""
BREAKS_A_BUILT_IN = """
from likewise_server.measures.strings import Levenshtein

working = Levenshtein.distances

def buggy(self, query, values):
    return 1 / 0 if query == "bug" else working(self, query, values)

Levenshtein.distances = buggy
"""


@pytest.fixture(scope="module")
def plugins(tmp_path_factory):
    """A folder with the example installed, faulty measures, and a plug-in that cannot load."""
    folder = tmp_path_factory.mktemp("plugins")
    install = [sys.executable, "-m", "pip", "install", "--no-index", "--no-build-isolation"]
    subprocess.run([*install, "--quiet", "--target", folder, EXAMPLE], check=True)
    (folder / "faulty.py").write_text(FAULTY + BREAKS_A_BUILT_IN)
    (info := folder / "faulty-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: faulty\nVersion: 1\n")
    (info / "entry_points.txt").write_text(
        "[likewise.measures]\nfaulty = faulty\nlost = lost_module\n"
    )
    return folder


@pytest.fixture
def installed(plugins, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(plugins), prepend=os.pathsep)


def test_a_plug_in_s_measure_serves_and_its_faults_end_one_request(installed, start_server):
    server = start_server()
    assert "lost_module" in server.log.read_text()
    shops = server.client.create("shops", SHOPS, SCHEMA)
    assert [hit.distance for hit in shops.retrieve({"zip": "35039"})] == [0, 0.25, 1, 1]
    shops.feedback([Triplet(1, 2, 3)] * 5)
    assert shops.train().weights["zip"] > 0.5
    with pytest.raises(likewise.InvalidArgument, match="length"):
        shops.update_schema({"measures": {"zip": {"kind": "prefix", "length": 0}}})

    squares = server.client.create("squares", {"x": [1, 2, 3]}, {"measures": {"x": "squared"}})
    assert squares.model().scales == {"x": 16 / 3}
    assert [hit.distance for hit in squares.retrieve({"x": 1})] == [0, 0.5625, 1.5]

    base = server.client.create("faults", SHOPS, {"measures": {"zip": "faulty"}})
    for query in ("raise", "nan", "-1", "nothing"):
        with pytest.raises(likewise.FailedPrecondition, match='"faulty" on "zip" failed'):
            base.retrieve({"zip": query})
        assert base.retrieve({"zip": "0.5"})[0].distance == 0.5


def test_a_built_in_measure_s_bug_is_internal_and_its_traceback_is_logged(installed, start_server):
    def tracebacks():
        lines = map(json.loads, server.log.read_text().splitlines())
        return [line["traceback"] for line in lines if line["event"] == "call failed"]

    server = start_server()
    plugged = server.client.create("plugged", SHOPS, {"measures": {"zip": "faulty"}})
    with pytest.raises(likewise.FailedPrecondition, match='"faulty" on "zip" failed'):
        plugged.retrieve({"zip": "bug"})
    assert tracebacks() == []

    built_in = server.client.create("built_in", SHOPS, {"measures": {"zip": "levenshtein"}})
    with pytest.raises(
        likewise.Internal, match=r"The server failed\. See \S+ in its log"
    ) as failure:
        built_in.retrieve({"zip": "bug"})
    assert "ZeroDivisionError" not in str(failure.value)
    [traceback] = tracebacks()
    assert "in buggy" in traceback
    assert built_in.retrieve({"zip": "35037"})[0].distance == 0


def test_the_command_line_lists_a_plug_in_s_measure(installed):
    command = [*LIKEWISE, "measures", "prefix", "--json"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    (listed,) = json.loads(done.stdout)["measures"]
    assert listed["parameters"]["length"]["default"] == 5
    assert "lost_module" in done.stderr


def test_a_missing_plug_in_disables_only_its_case_bases_and_loses_nothing(
    installed, start_server, monkeypatch
):
    def everything(base):
        return base.retrieve(like=1)[:], list(base.scan()), base.schema(), base.list_feedback()

    server = start_server()
    server.client.create("plain", SHOPS)
    shops = server.client.create("shops", SHOPS, SCHEMA)
    shops.feedback([Triplet(1, 2, 3)])
    shops.activate(shops.train().version)
    before = everything(shops)
    server.kill()

    with monkeypatch.context() as patch:
        patch.setenv("PYTHONPATH", os.environ["PYTHONPATH"].partition(os.pathsep)[2])
        server = start_server()
    shops = server.client["shops"]
    with pytest.raises(likewise.FailedPrecondition, match="prefix"):
        shops.retrieve(like=1)
    assert server.client.list() == ["plain", "shops"]
    assert len(server.client["plain"].retrieve(like=1)) == 3
    server.stop()

    # No call forces a checkpoint, so this process, which lacks the plug-in too, makes one.
    monkeypatch.setattr(upkeep, "_MOST_RECORDS", 0)
    with closing(open_store(server.data)) as store:
        journal = Journal(store)
        uid = journal.state.case_base("shops").uid
        upkeep.cut_log(journal, uid)
        with store.reading() as tables:
            assert all(backlog.records <= 1 for backlog in tables.backlogs(uid).values())

    assert everything(start_server().client["shops"]) == before
