"""A real, temporary server for an application's tests."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from likewise._client import Client, connect
from likewise._connection import File
from likewise._server_process import ServerProcess, models_folder

__all__ = ["server"]


@contextmanager
def server(*, models: File | None = None) -> Iterator[Client]:
    """Runs an empty server on a free loopback port, and yields a client for it.

    `client.address` is where other clients find it. The server and its data go with the block.
    `models` is the server's `--models`, a folder of embedding models.
    """
    arguments = [] if models is None else [f"--models={models_folder(models)}"]
    with TemporaryDirectory(prefix="likewise-") as folder:
        process = ServerProcess(Path(folder, "data"), Path(folder, "server.log"), arguments)
        try:
            with connect(process.address) as client:
                yield client
        finally:
            process.stop()
