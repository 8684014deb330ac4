"""Runs plans on a blocking channel."""

import functools
import math
import time
from collections.abc import Callable, Generator, Iterator
from threading import TIMEOUT_MAX, Lock, Semaphore, Thread
from typing import Any, Concatenate, ParamSpec, TypeVar

import grpc

from likewise._bundles import Queue, Waiter
from likewise._connection import Attempts, Connection
from likewise._errors import Refusal
from likewise._plans import Listing, Plan, Rpc, Stream
from likewise._upload import Upload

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
        if patience := queue.join(waiter := Waiter(attempts, woken.release)):
            self._wait(queue, waiter, woken, patience)
            return waiter.reply() or self.start(attempts, rpc.request)
        try:
            return self.start(attempts, rpc.request)
        finally:
            if queue.arrive(waiter):
                self._dispatch(queue)

    def _wait(self, queue: Queue, waiter: Waiter, woken: Lock, patience: float) -> None:
        time_left = waiter.attempts.time_left
        try:
            if patience < math.inf:
                if woken.acquire(timeout=_at_most(patience, time_left())):
                    return
                if queue.is_first(waiter):
                    self._dispatch(queue)
            if not woken.acquire(timeout=_at_most(TIMEOUT_MAX, time_left())):
                raise Refusal(grpc.StatusCode.DEADLINE_EXCEEDED, "")
        except BaseException:
            if queue.leave(waiter):
                self._dispatch(queue)
            raise

    def _dispatch(self, queue: Queue) -> None:
        Thread(target=self._carry, args=(queue,), name="likewise-bundles", daemon=True).start()

    def _carry(self, queue: Queue) -> None:
        is_due = True
        while is_due and (bundle := queue.take()):
            try:
                if queue.is_overdue:
                    self._dispatch(queue)
                for response in self.send(queue, bundle):
                    bundle.deliver(response)
            except Exception as failure:
                self.bundle_failed(queue, failure)
            finally:
                is_due = queue.arrive(bundle)
                bundle.end()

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
                    attempts.succeeded(reply)
                    yield reply
                return
            except grpc.RpcError as failure:
                time.sleep(attempts.pause_after(failure))
            finally:
                call.cancel()


def _at_most(seconds: float, left: float | None) -> float:
    return seconds if left is None else max(min(seconds, left), 0)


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
