"""Runs plans on an asyncio channel."""

import asyncio
import functools
from collections.abc import AsyncGenerator, Callable, Coroutine
from contextlib import aclosing, suppress
from typing import Any, Concatenate, ParamSpec, TypeVar

import grpc

from likewise._blocking import BlockingConnection
from likewise._bundles import BundlingConnection, Queue, QueuedCall
from likewise._connection import Attempts
from likewise._plans import Listing, Plan, Rpc, Stream
from likewise._upload import Upload

P = ParamSpec("P")
T = TypeVar("T")


class AsyncConnection(BundlingConnection):
    transport = grpc.aio

    def __init__(self, *settings: Any):
        super().__init__(*settings)
        # When a server ends a stream early, grpc.aio sometimes replaces its status with INTERNAL.
        # So uploads use a blocking channel, through futures that never block the loop.
        self._uploads = BlockingConnection(*settings)
        # The loop holds its tasks only weakly, so this keeps the senders of bundles alive.
        self._senders: set[asyncio.Task[None]] = set()

    async def run(self, plan: Plan[T]) -> T:
        reply = None
        while True:
            try:
                rpc = plan.send(reply)
            except StopIteration as end:
                result: T = end.value
                return result
            reply = await self._call(rpc)

    async def iterate(self, listing: Listing[T]) -> AsyncGenerator[T, None]:
        rpc = listing.rpc
        replies = self._pages(rpc) if hasattr(rpc.request, "page_token") else self._stream(rpc)
        async with aclosing(replies):
            async for reply in replies:
                for item in listing.items(reply):
                    yield item

    def resolve_again(self) -> None:
        super().resolve_again()
        self._uploads.resolve_again()

    async def close(self) -> None:
        self.closed = True
        self._uploads.close()
        for channel in self.channels():
            await channel.close()

    async def _call(self, rpc: Rpc) -> Any:
        attempts = Attempts(self, rpc)
        while True:
            try:
                reply = await self._attempt(attempts)
            except grpc.RpcError as failure:
                await asyncio.sleep(attempts.pause_after(failure))
            else:
                attempts.succeeded(reply)
                return reply

    async def _attempt(self, attempts: Attempts) -> Any:
        rpc = attempts.rpc
        rpc.encode_query()
        if rpc.method == "ImportCases":
            return await self._upload(attempts, rpc.request)
        if not (queue := self.queue_for(rpc)):
            return await self.start(attempts, rpc.request)
        woken = asyncio.Event()
        with QueuedCall(self, queue, attempts, woken.set) as call:
            for seconds in call.waits():
                with suppress(TimeoutError):
                    async with asyncio.timeout(seconds):
                        await woken.wait()
            reply = call.reply()
            return await self.start(attempts, rpc.request) if reply is None else reply

    def dispatch(self, queue: Queue) -> None:
        self._senders.add(task := asyncio.create_task(self._send_bundles(queue)))
        task.add_done_callback(self._senders.discard)

    async def _send_bundles(self, queue: Queue) -> None:
        for bundle in queue.bundles():
            with bundle:
                async for response in bundle.send(self):
                    bundle.deliver(response)

    async def _upload(self, attempts: Attempts, stream: Stream) -> Any:
        loop, woken = asyncio.get_running_loop(), asyncio.Semaphore(0)

        def wake() -> None:
            with suppress(RuntimeError):  # A cancelled call may end after its loop has closed.
                loop.call_soon_threadsafe(woken.release)

        with Upload(self._uploads, attempts, wake) as upload:
            for message in stream:
                upload.send(message)
                await woken.acquire()
                if upload.call.done():
                    break
            upload.finish()
            while not upload.call.done():
                await woken.acquire()
            return upload.call.result()

    async def _pages(self, rpc: Rpc) -> AsyncGenerator[Any, None]:
        yield (reply := await self._call(rpc))
        while rpc.turn_page(reply):
            yield (reply := await self._call(rpc))

    async def _stream(self, rpc: Rpc) -> AsyncGenerator[Any, None]:
        attempts = Attempts(self, rpc)
        while True:
            call = self.start(attempts, rpc.request)
            try:
                async for reply in call:
                    attempts.succeeded(reply)
                    yield reply
                return
            except grpc.RpcError as failure:
                await asyncio.sleep(attempts.pause_after(failure))
            finally:
                call.cancel()


def method(
    plan: Callable[Concatenate[Any, P], Plan[T]],
) -> Callable[Concatenate[Any, P], Coroutine[Any, Any, T]]:
    """The coroutine method that runs a plan on its object's connection."""

    @functools.wraps(plan)
    async def call(self: Any, /, *args: P.args, **kwargs: P.kwargs) -> T:
        connection: AsyncConnection = self._connection
        return await connection.run(plan(self, *args, **kwargs))

    return call


def iterator(
    listing: Callable[Concatenate[Any, P], Listing[T]],
) -> Callable[Concatenate[Any, P], AsyncGenerator[T, None]]:
    """The method that iterates over a listing, with `async for`, on its object's connection."""

    @functools.wraps(listing)
    def call(self: Any, /, *args: P.args, **kwargs: P.kwargs) -> AsyncGenerator[T, None]:
        connection: AsyncConnection = self._connection
        return connection.iterate(listing(self, *args, **kwargs))

    return call
