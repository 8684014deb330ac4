"""A real, temporary server for an application's tests."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from likewise._client import Client, connect
from likewise._server_process import ServerProcess

__all__ = ["server"]


@contextmanager
def server() -> Iterator[Client]:
    """Runs an empty server on a free loopback port, and yields a client for it.

    `client.address` is where other clients find it. The server and its data go with the block.
    """
    with TemporaryDirectory(prefix="likewise-") as folder:
        process = ServerProcess(Path(folder, "data"), Path(folder, "server.log"))
        try:
            with connect(process.address) as client:
                yield client
        finally:
            process.stop()
