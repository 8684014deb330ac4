"""Runs plans on a blocking channel."""

import functools
import time
from collections.abc import Callable, Generator, Iterator
from threading import TIMEOUT_MAX, Lock, Semaphore, Thread
from typing import Any, Concatenate, ParamSpec, TypeVar

import grpc

from likewise._bundles import BundlingConnection, Queue, QueuedCall
from likewise._connection import Attempts
from likewise._plans import Listing, Plan, Rpc, Stream
from likewise._upload import Upload

P = ParamSpec("P")
T = TypeVar("T")


class BlockingConnection(BundlingConnection):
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
        for channel in self.channels():
            channel.close()

    def _call(self, rpc: Rpc) -> Any:
        attempts = Attempts(self, rpc)
        while True:
            try:
                reply = self._attempt(attempts)
            except grpc.RpcError as failure:
                time.sleep(attempts.pause_after(failure))
            else:
                attempts.succeeded(reply)
                return reply

    def _attempt(self, attempts: Attempts) -> Any:
        rpc = attempts.rpc
        rpc.encode_query()
        if rpc.method == "ImportCases":
            return self._upload(attempts, rpc.request)
        if not (queue := self.queue_for(rpc)):
            return self.start(attempts, rpc.request)
        (woken := Lock()).acquire()
        with QueuedCall(self, queue, attempts, woken.release) as call:
            for seconds in call.waits():
                woken.acquire(timeout=-1 if seconds is None else min(max(seconds, 0), TIMEOUT_MAX))
            reply = call.reply()
            return self.start(attempts, rpc.request) if reply is None else reply

    def dispatch(self, queue: Queue) -> None:
        Thread(
            target=self._send_bundles, args=(queue,), name="likewise-bundles", daemon=True
        ).start()

    def _send_bundles(self, queue: Queue) -> None:
        for bundle in queue.bundles():
            with bundle:
                for response in bundle.send(self):
                    bundle.deliver(response)

    def _upload(self, attempts: Attempts, stream: Stream) -> Any:
        woken = Semaphore(0)
        with Upload(self, attempts, woken.release) as upload:
            for message in stream:
                upload.send(message)
                woken.acquire()
                if upload.call.done():
                    break
            upload.finish()
            return upload.call.result()

    def _pages(self, rpc: Rpc) -> Iterator[Any]:
        yield (reply := self._call(rpc))
        while rpc.turn_page(reply):
            yield (reply := self._call(rpc))

    def _stream(self, rpc: Rpc) -> Iterator[Any]:
        attempts = Attempts(self, rpc)
        while True:
            call = self.start(attempts, rpc.request)
            try:
                for reply in call:
                    attempts.succeeded(reply)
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
