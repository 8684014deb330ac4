"""Deadlines, retries and errors, when the way to the server is not smooth."""

import asyncio
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import grpc
import pytest

import likewise


@pytest.fixture
def relay(client):
    """Passes calls to the real server, then answers with the next of `faults` while any is left."""
    relay = SimpleNamespace(faults={}, calls=[])
    channel = grpc.insecure_channel(client.address, [("grpc.enable_http_proxy", 0)])

    class Handler(grpc.GenericRpcHandler):
        def service(self, details):
            method = details.method.rpartition("/")[2]

            def forward(requests, context):
                metadata = dict(context.invocation_metadata())
                relay.calls.append((method, context.time_remaining(), metadata))
                reply = channel.stream_unary(details.method)(requests)
                if relay.faults.get(method):
                    context.abort(relay.faults[method].pop(), "said the relay")
                return reply

            return grpc.stream_unary_rpc_method_handler(forward)

    server = grpc.server(ThreadPoolExecutor(2), [Handler()])
    relay.address = f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
    server.start()
    with likewise.connect(relay.address, token="secret", timeout=30, retry_for=30) as relay.client:
        yield relay
    server.stop(None).wait()
    channel.close()


@pytest.fixture
def idle_port():
    """A loopback port of our own that refuses connections, or after listen() ignores them."""
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        yield port


def address_of(port):
    return f"127.0.0.1:{port.getsockname()[1]}"


@pytest.mark.parametrize(("method", "count"), [("UpsertCases", 2), ("ImportCases", 3_000)])
def test_a_write_whose_reply_was_lost_takes_effect_once(client, relay, name, method, count):
    cases = client.create(name)
    rows = [{"x": number} for number in range(count)]

    async def upsert():
        async with likewise.connect_async(relay.address, retry_for=30) as twin:
            return await twin[name].upsert(rows)

    relay.faults[method] = [grpc.StatusCode.UNAVAILABLE] * 2
    ids = relay.client[name].upsert(rows)
    relay.faults[method] = [grpc.StatusCode.UNAVAILABLE] * 2
    ids += asyncio.run(upsert())
    assert [call[0] for call in relay.calls].count(method) == 6
    assert ids == [case["id"] for case in cases.scan()] == [str(n + 1) for n in range(2 * count)]


def test_a_generator_is_sent_again_only_while_none_of_it_is_lost(client, relay, name):
    relay.faults["ImportCases"] = [grpc.StatusCode.UNAVAILABLE] * 1
    cases = relay.client.create(name, ({"x": number} for number in range(3)))
    relay.faults["ImportCases"] = [grpc.StatusCode.UNAVAILABLE] * 1
    with pytest.raises(likewise.Unavailable, match="cannot be sent again"):
        cases.upsert({"x": number} for number in range(3_000))
    assert cases.count() == 3_003


@pytest.mark.parametrize(
    ("status", "error"),
    [
        ("FAILED_PRECONDITION", likewise.FailedPrecondition),
        ("RESOURCE_EXHAUSTED", likewise.ResourceExhausted),
        ("UNAUTHENTICATED", likewise.Unauthenticated),
        ("PERMISSION_DENIED", likewise.PermissionDenied),
        ("INTERNAL", likewise.Internal),
        ("UNIMPLEMENTED", likewise.Error),
    ],
)
def test_any_other_status_is_raised_without_a_retry(relay, status, error):
    relay.faults["ListCaseBases"] = [grpc.StatusCode[status]]
    with pytest.raises(likewise.Error, match="said the relay") as raised:
        relay.client.list()
    assert (raised.type, len(relay.calls)) == (error, 1)


def test_calls_carry_the_token_and_a_deadline_that_spares_imports_and_training(relay, name):
    cases = relay.client.create(name, {"x": [1, 2, 3]})
    cases.feedback([likewise.Triplet(1, 2, 3)])
    cases.train()
    cases.count(timeout=500)
    seconds = {method: left for method, left, _ in relay.calls}
    assert seconds["Feedback"] < 31 < seconds["ListCases"] < 510
    assert min(seconds["ImportCases"], seconds["Train"]) > 1e9
    assert {metadata["authorization"] for *_, metadata in relay.calls} == {"Bearer secret"}


def test_a_server_that_never_answers_exceeds_the_deadline(idle_port):
    idle_port.listen()

    async def create():
        async with likewise.connect_async(address_of(idle_port)) as twin:
            await twin.create("pens", {"x": range(100_000)}, timeout=0.2)

    with likewise.connect(address_of(idle_port), timeout=0.2) as client:
        with pytest.raises(likewise.DeadlineExceeded, match="timeout"):
            client.list()
        with pytest.raises(likewise.DeadlineExceeded):
            client.create("pens", {"x": range(100_000)}, timeout=0.2)
    with pytest.raises(likewise.DeadlineExceeded):
        asyncio.run(create())


def test_an_absent_server_is_named(idle_port):
    address = address_of(idle_port)
    with likewise.connect(address) as client, pytest.raises(likewise.Unavailable, match=address):
        client.list()
    with pytest.raises(likewise.FailedPrecondition, match="closed"):
        client.list()


def test_calls_and_watches_carry_on_over_a_restart(start_server):
    first = start_server()
    with likewise.connect(first.address, retry_for=120, timeout=120) as client:
        cases = client.create("pens", [{"x": 1, "y": 1}])
        watch = cases.watch_models(timeout=120)
        assert next(watch).version == 1
        first.kill()
        with ThreadPoolExecutor(2) as threads:
            write = threads.submit(cases.upsert, {"x": range(3_000)})
            change = threads.submit(next, watch)
            start_server(None, "--port", first.address.rpartition(":")[2])
            assert len(write.result()) == cases.count() - 1 == 3_000
            assert change.result() == cases.model()  # That write refits the scales.


def test_an_http_proxy_does_not_capture_the_connection(client, idle_port, monkeypatch):
    monkeypatch.setenv("http_proxy", f"http://{address_of(idle_port)}")
    monkeypatch.setenv("no_proxy", "")
    code = f"import likewise; likewise.connect({client.address!r}).list()"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_server_that_cannot_start_is_reported_with_its_log(start_server):
    with pytest.raises(likewise.Unavailable, match=r"(?s)status 2.*colour"):
        start_server(None, "--colour")


def test_a_call_to_a_frozen_server_fails_long_before_its_deadline(start_server, monkeypatch):
    monkeypatch.setattr("likewise._connection._KEEPALIVE_MS", 500)
    server = start_server()
    with likewise.connect(server.address, timeout=15, retry_for=0) as client:
        client.list()
        server.process.send_signal(signal.SIGSTOP)
        with pytest.raises(likewise.Unavailable):
            client.list()
    server.kill()
