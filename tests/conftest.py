"""Real servers for the tests: one that all share, and others for a test to start and kill."""

import itertools
import shlex
import sys
from contextlib import closing
from functools import cache

import pytest

import likewise
from likewise._server_process import ServerProcess
from likewise_server.cli import main
from support.cars import CARS
from support.database import Database
from support.forking import ForkedServer, Template

_numbers = itertools.count(1)

# They go first, in this order, or one worker would be left running them at the end.
_SLOWEST = [
    "test_dask",
    "test_replicas",
    "test_console_cases",
    "test_docs",
    "test_sklearn",
    "test_console",
    "test_frozen_stores",
    "test_docs_commands",
    "test_workers",
    "test_nonlinear",
    "test_openapi",
    "test_memory",
    "test_evaluation",
    "test_turns",
    "test_open",
    "test_demo",
    "test_exactness",
    "test_embeddings",
]

# These are about values, queries, hits, errors and threads, which each transport handles itself.
_ON_BOTH = {
    "test_sdk",
    "test_sdk_rows",
    "test_bad_input",
    "test_writes",
    "test_filters",
    "test_asking",
    "test_reuse",
    "test_concurrency",
    "test_no_match",
}
# These are about logic that no transport changes, so they run in-process only.
_IN_PROCESS = {
    "test_reshaping",
    "test_units_and_doubts",
    "test_exactness",
    "test_dialogue",
    "test_evaluation",
    "test_feedback",
    "test_models",
    "test_profiles",
    "test_sources",
    "test_keyword_search",
    "test_keeping",
    "test_expected",
    "test_audits",
    "test_outcomes",
    "test_tenants",
}
# A test that has one of these fixtures needs a server.
_OF_A_SERVER = {"server", "start_server", "command"}


def pytest_addoption(parser):
    stores = ["sqlite", "postgresql"]
    parser.addoption("--store", choices=stores, default="sqlite", help="the servers' store")


def pytest_generate_tests(metafunc):
    needs = set(metafunc.fixturenames)
    file = metafunc.definition.path.stem
    can_open = metafunc.config.getoption("store") == "sqlite" and needs.isdisjoint(_OF_A_SERVER)
    if can_open and "client" in needs and file in _ON_BOTH | _IN_PROCESS:
        transports = ["connected", "opened"] if file in _ON_BOTH else ["opened"]
        metafunc.parametrize("client", transports, indirect=True, scope="module")


def pytest_collection_modifyitems(config, items):
    items.sort(key=lambda item: [*_SLOWEST, item.path.stem].index(item.path.stem))
    if config.getoption("store") != "sqlite":
        items[:] = [item for item in items if not item.get_closest_marker("sqlite_only")]


@pytest.fixture(scope="session")
def new_store(request, tmp_path_factory):
    """Makes an empty store of the kind that --store names: a folder, or a database's URL."""
    if request.config.getoption("store") == "sqlite":
        yield lambda: tmp_path_factory.mktemp("store")
    else:
        with closing(Database()) as database:
            yield database.create


@pytest.fixture(scope="session")
def server(new_store, tmp_path_factory):
    """The server that all tests share."""
    server = ServerProcess(new_store(), tmp_path_factory.mktemp("shared") / "log")
    yield server
    server.stop()


@pytest.fixture(scope="session")
def connected(server):
    with likewise.connect(server.address) as client:
        yield client


@pytest.fixture(scope="session")
def opened():
    with likewise.open() as client:
        yield client


@pytest.fixture(scope="module")
def client(request):
    """Of the shared server, or of `likewise.open()` in the files that are listed above."""
    return request.getfixturevalue(getattr(request, "param", "connected"))


@pytest.fixture
def name():
    """A case base name that no other test uses."""
    return f"cases-{next(_numbers)}"


@pytest.fixture(scope="session")
def templates():
    """A test's servers come from these in turn, so that a restart changes Python's hash seed."""
    with closing(Template()) as first, closing(Template()) as second:
        yield first, second


@pytest.fixture
def start_server(request, templates, new_store, tmp_path):
    """Starts a server of the test's own: `start_server(data=None, *arguments)`.

    `data` is its store; by default it is the same for the whole test, so that starting again is
    a restart. Later arguments win, as in `start_server(None, "--port", port)`. The server has
    `client`, `address`, `http_address`, `process`, `data`, `log` (a path), `kill()` for SIGKILL
    and `stop()` for SIGTERM. One that fails to start raises `likewise.Unavailable` with its log.

    The server is forked from a template, unless the test is marked `fresh_process`.
    """
    servers, usual, in_turn = [], cache(new_store), itertools.cycle(templates)
    is_fresh = request.node.get_closest_marker("fresh_process")

    def start(data=None, *arguments):
        log = tmp_path / f"server-{next(_numbers)}.log"
        arguments = ["--lazy-trainer", *map(str, arguments)]  # most never train
        if (template := next(in_turn)).can_fork() and not is_fresh:
            server = ForkedServer(template, data or usual(), log, arguments)
        else:
            server = ServerProcess(data or usual(), log, arguments)
        server.client = likewise.connect(server.address)
        servers.append(server)
        return server

    yield start
    for server in servers:
        server.client.close()
        server.kill()


@pytest.fixture
def command(client, monkeypatch, capsys, tmp_path):
    """Runs a command line in a scratch folder, and gives its `out` and `err`."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LIKEWISE_SERVER", client.address)
    monkeypatch.setenv("COLUMNS", "80")

    def run(line, status=0):
        monkeypatch.setattr(sys, "argv", ["likewise", *shlex.split(line)])
        with pytest.raises(SystemExit) as end:
            main()
        printed = capsys.readouterr()
        assert end.value.code == status, printed.err
        return printed

    return run


@pytest.fixture
def run(command):
    """A `command` that prints to one stream only: stdout, or stderr if it is meant to fail."""

    def run(line, status=0):
        out, err = command(line, status)
        assert not (out if status else err)
        return err if status else out

    return run


@pytest.fixture
def cars(run, client, name, tmp_path):
    """A small case base, imported from cars.csv in the scratch folder."""
    (tmp_path / "cars.csv").write_text(CARS)
    assert "4 cases" in run(f"import cars.csv --name {name} --id vin --solution repair")
    return client[name]
