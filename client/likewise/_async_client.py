"""The async client: the blocking one's twin, with every call awaited."""

from collections.abc import Generator
from typing import Any, Self

from likewise import (
    _audit,
    _backup,
    _case_bases,
    _cases,
    _evaluation,
    _feedback,
    _models,
    _retrieval,
    _reuse,
    _sources,
)
from likewise._addresses import DEFAULT_ADDRESS, Addresses
from likewise._async import AsyncConnection, iterator, method
from likewise._connection import DEFAULT_TIMEOUT, File, credentials
from likewise._handles import CaseBaseHandle, ClientHandle
from likewise._import import Progress
from likewise._rows import Rows
from likewise._values import Values


class AsyncCaseBase(CaseBaseHandle[AsyncConnection]):
    """The twin of `CaseBase`. `scan` and `watch_models` are used with `async for`."""

    info = method(_case_bases.info)
    wait_for_embeddings = method(_case_bases.wait_for_embeddings)
    schema = method(_case_bases.schema)
    describe = method(_case_bases.describe)
    update_schema = method(_case_bases.update_schema)
    refit = method(_case_bases.refit)

    upsert = method(_cases.upsert)
    update = method(_cases.update)
    insert = method(_cases.insert)
    sync = method(_cases.sync)
    import_rows = method(_cases.import_rows)
    retain = method(_cases.retain)
    delete = method(_cases.delete)
    get = method(_cases.get)
    scan = iterator(_cases.scan)
    count = method(_cases.count)

    retrieve = method(_retrieval.retrieve)
    retrieve_many = method(_retrieval.retrieve_many)
    compare = method(_retrieval.compare)
    next_attributes = method(_reuse.next_attributes)
    predict = method(_reuse.predict)
    predict_many = method(_reuse.predict_many)
    cluster = method(_reuse.cluster)

    duplicates = method(_audit.duplicates)
    suspects = method(_audit.suspects)
    redundant = method(_audit.redundant)

    feedback = method(_feedback.feedback)
    list_feedback = method(_feedback.list_feedback)
    delete_feedback = method(_feedback.delete_feedback)
    sources = method(_sources.sources)
    ask = method(_feedback.ask)

    train = method(_models.train)
    learners = method(_models.learners)
    compare_learners = method(_models.compare_learners)
    evaluate = method(_evaluation.evaluate)
    model = method(_models.model)
    models = method(_models.models)
    activate = method(_models.activate)
    keep = method(_models.keep)
    set_weights = method(_models.set_weights)
    export_model = method(_models.export_model)
    import_model = method(_models.import_model)
    watch_models = iterator(_models.watch_models)
    profiles = method(_models.profiles)
    drop_profile = method(_models.drop_profile)


class AsyncClient(ClientHandle[AsyncConnection]):
    """The twin of `Client`. It belongs to the event loop of its first call."""

    async def create(
        self,
        name: str,
        rows: Rows = None,
        schema: Values | None = None,
        *,
        progress: Progress | None = None,
        timeout: float | None = None,
    ) -> AsyncCaseBase:
        """Creates a case base together with its cases, as `Client.create` does."""
        await self._connection.run(_case_bases.create(name, rows, schema, progress, timeout))
        return self[name]

    list = method(_case_bases.names)
    drop = method(_case_bases.drop)

    async def backup(self, file: File, *, timeout: float | None = None) -> int:
        """Writes the server's whole store to a file, for `likewise restore`. Returns its size."""
        with _backup.whole_file(file) as opened:
            async for chunk in self._connection.iterate(_backup.chunks(timeout)):
                opened.write(chunk)
            return opened.tell()

    def __getitem__(self, name: str) -> AsyncCaseBase:
        """The case base of this name. Makes no call, so it need not exist yet."""
        return AsyncCaseBase(self._connection, name)

    def __contains__(self, name: str) -> bool:
        raise TypeError("`in` cannot be awaited. Write `name in await client.list()`.")

    async def close(self) -> None:
        """Ends the connection, and any call that is under way."""
        await self._connection.close()

    def __await__(self) -> Generator[Any, None, Self]:
        return self.__aenter__().__await__()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()


def connect_async(
    address: Addresses = DEFAULT_ADDRESS,
    *,
    token: str | None = None,
    tls: bool = False,
    ca: File | None = None,
    cert: File | None = None,
    key: File | None = None,
    timeout: float | None = DEFAULT_TIMEOUT,
    retry_for: float | None = None,
) -> AsyncClient:
    """The twin of `connect`. Use its client as it is, await it, or enter it with `async with`."""
    secure = credentials(tls, ca, cert, key)
    return AsyncClient(AsyncConnection(address, token, secure, timeout, retry_for))
