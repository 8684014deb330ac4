"""Runs plans on a blocking channel."""

import functools
import time
from collections.abc import Callable, Generator, Iterator
from queue import SimpleQueue
from threading import Semaphore
from typing import Any, Concatenate, ParamSpec, TypeVar

import grpc

from likewise._connection import Attempts, Connection
from likewise._plans import Listing, Plan, Rpc, Stream

P = ParamSpec("P")
T = TypeVar("T")


class BlockingConnection(Connection):
    transport = grpc

    def run(self, plan: Plan[T]) -> T:
        reply = None
        while True:
            try:
                rpc = plan.send(reply)
            except StopIteration as end:
                result: T = end.value
                return result
            reply = self._call(rpc)

    def iterate(self, listing: Listing[T]) -> Generator[T, None, None]:
        rpc = listing.rpc
        for reply in self._pages(rpc) if hasattr(rpc.request, "page_token") else self._stream(rpc):
            yield from listing.items(reply)

    def close(self) -> None:
        self.closed = True
        self.channel.close()

    def _call(self, rpc: Rpc) -> Any:
        attempts = Attempts(self, rpc)
        while True:
            try:
                if rpc.method == "ImportCases":
                    reply = self._upload(attempts, rpc.request)
                else:
                    reply = self.start(attempts, rpc.request)
            except grpc.RpcError as failure:
                time.sleep(attempts.pause_after(failure))
            else:
                attempts.succeeded()
                return reply

    def _upload(self, attempts: Attempts, stream: Stream) -> Any:
        # gRPC would read the rows on a thread of its own, where a database cursor refuses to
        # work and an error is lost. So they are read here, and handed over one message ahead.
        handed: SimpleQueue[Any] = SimpleQueue()
        room = Semaphore(0)

        def messages() -> Iterator[Any]:
            while (message := handed.get()) is not None:
                room.release()
                yield message

        call = self.start(attempts, messages(), form="future")
        call.add_done_callback(lambda _: room.release())
        try:
            for message in stream:
                handed.put(message)
                room.acquire()
                if call.done():
                    break
            handed.put(None)
            return call.result()
        finally:
            call.cancel()
            handed.put(None)

    def _pages(self, rpc: Rpc) -> Iterator[Any]:
        while True:
            reply = self._call(rpc)
            yield reply
            if not reply.next_page_token:
                return
            rpc.request.page_token = reply.next_page_token

    def _stream(self, rpc: Rpc) -> Iterator[Any]:
        attempts = Attempts(self, rpc)
        while True:
            call = self.start(attempts, rpc.request)
            try:
                for reply in call:
                    attempts.succeeded()
                    yield reply
                return
            except grpc.RpcError as failure:
                time.sleep(attempts.pause_after(failure))
            finally:
                call.cancel()


def method(plan: Callable[Concatenate[Any, P], Plan[T]]) -> Callable[Concatenate[Any, P], T]:
    """The method that runs a plan on its object's connection."""

    @functools.wraps(plan)
    def call(self: Any, /, *args: P.args, **kwargs: P.kwargs) -> T:
        connection: BlockingConnection = self._connection
        return connection.run(plan(self, *args, **kwargs))

    return call


def iterator(
    listing: Callable[Concatenate[Any, P], Listing[T]],
) -> Callable[Concatenate[Any, P], Generator[T, None, None]]:
    """The method that iterates over a listing on its object's connection."""

    @functools.wraps(listing)
    def call(self: Any, /, *args: P.args, **kwargs: P.kwargs) -> Generator[T, None, None]:
        connection: BlockingConnection = self._connection
        return connection.iterate(listing(self, *args, **kwargs))

    return call
