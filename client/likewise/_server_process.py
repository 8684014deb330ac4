"""A server run as a child process, on free loopback ports."""

import json
import os
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from threading import Timer

from likewise._errors import FailedPrecondition, InvalidArgument, Unavailable

_START_SECONDS = 300
_STOP_SECONDS = 30
_LOG_TAIL_CHARACTERS = 4_000


def models_folder(models: object) -> Path | None:
    """Checks a folder of embedding models. It is made absolute, as the directory may change."""
    if models is None:
        return None
    if not isinstance(models, str | os.PathLike) or not os.path.isdir(os.path.expanduser(models)):
        raise InvalidArgument(f"models is the path of a folder that exists, not {models!r}.")
    return Path(models).expanduser().absolute()


class ServerProcess:
    """Starts `likewise serve` on a folder or a database's URL, and waits until it is ready."""

    _launch = subprocess.Popen[bytes]

    def __init__(self, data: Path | str, log: Path, arguments: Sequence[str] = ()):
        if find_spec("likewise_server") is None:
            raise FailedPrecondition(
                "A temporary server needs the whole of Likewise, but only its SDK is installed. "
                "Install the likewise distribution in place of likewise-client."
            )
        command = [sys.executable, "-m", "likewise_server", "serve"]
        command += ["--data" if isinstance(data, Path) else "--store", str(data)]
        command += ["--port", "0", "--http-port", "0", "--json", *arguments]
        settings = {
            name: value for name, value in os.environ.items() if not name.startswith("LIKEWISE_")
        }
        self.data = data
        self.log = log
        with log.open("ab") as errors:
            self.process = self._launch(
                command,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=errors,
                env=settings,
            )
        try:
            addresses = self._wait_until_ready()
        except BaseException:
            self.kill()
            raise
        self.address = addresses["address"]
        self.http_address = addresses["http_address"]

    def _wait_until_ready(self) -> dict[str, str]:
        watchdog = Timer(_START_SECONDS, self.process.kill)
        watchdog.start()
        try:
            for line in self.process.stdout or ():
                if line.startswith(b"{"):
                    addresses: dict[str, str] = json.loads(line)
                    return addresses
            status = self.process.wait()
        finally:
            watchdog.cancel()
        tail = self.log.read_text("utf-8", "replace")[-_LOG_TAIL_CHARACTERS:]
        raise Unavailable(f"The server ended with status {status} before it was ready:\n{tail}")

    def stop(self) -> int:
        """Asks the server to stop (SIGTERM), and returns its exit status."""
        self.process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(_STOP_SECONDS)
        return self.kill()

    def kill(self) -> int:
        """Ends the server at once (SIGKILL), and returns its exit status."""
        self.process.kill()
        if self.process.stdout:
            self.process.stdout.close()
        return self.process.wait()
