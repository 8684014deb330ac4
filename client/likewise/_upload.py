"""One attempt at a streamed request, fed by its caller."""

from collections.abc import Callable, Iterator
from queue import SimpleQueue
from typing import Any, Self

from likewise._connection import Attempts, Connection


class Upload:
    """Hands messages to gRPC, and calls `wake` when it has taken one or the call has ended.

    Left to itself, gRPC would read the rows on a thread of its own, where a database cursor
    refuses to work and an error is lost.
    """

    def __init__(self, connection: Connection, attempts: Attempts, wake: Callable[[], object]):
        self._handed: SimpleQueue[Any] = SimpleQueue()
        self._wake = wake
        self.call = connection.start(attempts, self._messages(), form="future")
        self.call.add_done_callback(lambda _: wake())

    def _messages(self) -> Iterator[Any]:
        while (message := self._handed.get()) is not None:
            self._wake()
            yield message

    def send(self, message: Any) -> None:
        self._handed.put(message)

    def finish(self) -> None:
        self._handed.put(None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.call.cancel()
        self.finish()
