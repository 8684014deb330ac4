"""A DNS name with several addresses, as a headless service has."""

import socket
import struct
import sys
import threading
from contextlib import suppress

import pytest

import likewise
from support.waiting import eventually

HOSTS = ["127.0.0.2", "127.0.0.3"]


def answer(query):
    """HOSTS for any question of the type A, and nothing for the others."""
    end = query.index(b"\0", 12) + 5
    hosts = HOSTS if query[end - 4 : end - 2] == b"\0\1" else []
    records = [struct.pack(">HHHIH", 0xC00C, 1, 1, 0, 4) + socket.inet_aton(h) for h in hosts]
    header = query[:2] + struct.pack(">5H", 0x8180, 1, len(records), 0, 0)
    return header + query[12:end] + b"".join(records)


@pytest.fixture
def name_server():
    def serve():
        with suppress(OSError):
            while True:
                query, sender = listener.recvfrom(512)
                listener.sendto(answer(query), sender)

    with socket.socket(type=socket.SOCK_DGRAM) as listener:
        listener.bind(("127.0.0.1", 0))
        threading.Thread(target=serve, daemon=True).start()
        yield f"127.0.0.1:{listener.getsockname()[1]}"


@pytest.mark.skipif(sys.platform != "linux", reason="Others have only one loopback address.")
def test_calls_are_spread_over_a_name_and_fail_over(name_server, start_server, tmp_path):
    first = start_server(tmp_path / "first", "--host", HOSTS[0])
    port = first.address.rpartition(":")[2]
    second = start_server(tmp_path / "second", "--host", HOSTS[1], "--port", port)
    first.client.create("first")  # to tell who answers
    second.client.create("second")
    with likewise.connect(f"dns://{name_server}/likewise.test:{port}") as client:
        eventually(lambda: sorted(client.list() + client.list()) == ["first", "second"], 20)
        first.kill()
        assert [client.list() for _ in range(4)] == [["second"]] * 4
