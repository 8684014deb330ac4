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

_numbers = itertools.count(1)

# They go first, or one worker would be left running them at the end.
_SLOWEST = {
    "test_replicas",
    "test_nonlinear",
    "test_console",
    "test_sklearn",
    "test_dask",
    "test_console_cases",
    "test_workers",
    "test_openapi",
    "test_frozen_stores",
}

# Between them, these make every call. A test that has one of those fixtures needs a server.
_ALSO_IN_PROCESS = {
    f"test_{name}"
    for name in (
        "sdk",
        "sdk_rows",
        "bad_input",
        "writes",
        "reshaping",
        "units_and_doubts",
        "concurrency",
        "exactness",
        "filters",
        "asking",
        "dialogue",
        "reuse",
        "evaluation",
        "feedback",
        "models",
        "profiles",
        "sources",
        "keyword_search",
        "keeping",
        "expected",
        "audits",
    )
}
_OF_A_SERVER = {"server", "start_server", "command"}


def pytest_addoption(parser):
    stores = ["sqlite", "postgresql"]
    parser.addoption("--store", choices=stores, default="sqlite", help="the servers' store")


def pytest_generate_tests(metafunc):
    needs = set(metafunc.fixturenames)
    runs_on_both = metafunc.config.getoption("store") == "sqlite" and (
        metafunc.definition.path.stem in _ALSO_IN_PROCESS
    )
    if runs_on_both and "client" in needs and needs.isdisjoint(_OF_A_SERVER):
        metafunc.parametrize("client", ["connected", "opened"], indirect=True, scope="module")


def pytest_collection_modifyitems(config, items):
    items.sort(key=lambda item: item.path.stem not in _SLOWEST)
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
    """Of the shared server. Many tests run a second time, with one of `likewise.open()`."""
    return request.getfixturevalue(getattr(request, "param", "connected"))


@pytest.fixture
def name():
    """A case base name that no other test uses."""
    return f"cases-{next(_numbers)}"


@pytest.fixture
def start_server(new_store, tmp_path):
    """Starts a server of the test's own: `start_server(data=None, *arguments)`.

    `data` is its store; by default it is the same for the whole test, so that starting again is
    a restart. Later arguments win, as in `start_server(None, "--port", port)`. The server has
    `client`, `address`, `http_address`, `process`, `data`, `log` (a path), `kill()` for SIGKILL
    and `stop()` for SIGTERM. One that fails to start raises `likewise.Unavailable` with its log.
    """
    servers, usual = [], cache(new_store)

    def start(data=None, *arguments):
        log = tmp_path / f"server-{next(_numbers)}.log"
        arguments = ["--lazy-trainer", *map(str, arguments)]  # most never train
        server = ServerProcess(data or usual(), log, arguments)
        server.client = likewise.connect(server.address)
        servers.append(server)
        return server

    yield start
    for server in servers:
        server.client.close()
        server.stop()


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
