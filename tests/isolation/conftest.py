import pytest

import likewise
from likewise._server_process import ServerProcess
from support.burdens import until_no_call_is_left
from support.simulated_feedback import CORNERS


@pytest.fixture(scope="module")
def module_server(request, new_store, tmp_path_factory):
    """One for a whole file, with its ARGUMENTS, and with a case base "quiet"."""
    log = tmp_path_factory.mktemp("isolation") / "log"
    server = ServerProcess(new_store(), log, getattr(request.module, "ARGUMENTS", []))
    with likewise.connect(server.address) as server.client:
        server.quiet = server.client.create("quiet", CORNERS)
        yield server
    server.stop()


@pytest.fixture
def shared(module_server):
    """After each test, every call must have ended with its caller."""
    yield module_server
    until_no_call_is_left(module_server)
    for name in set(module_server.client.list()) - {"quiet"}:
        module_server.client.drop(name)
