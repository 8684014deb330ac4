"""The blocking client."""

from typing import Self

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
from likewise._blocking import BlockingConnection, iterator, method
from likewise._connection import DEFAULT_TIMEOUT, File, credentials
from likewise._handles import CaseBaseHandle, ClientHandle
from likewise._import import Progress
from likewise._rows import Rows
from likewise._values import Values


class CaseBase(CaseBaseHandle[BlockingConnection]):
    """A named set of cases on a server, with its feedback and its models."""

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


class Client(ClientHandle[BlockingConnection]):
    """A connection that `connect` or `open` has made. Threads may share it."""

    def create(
        self,
        name: str,
        rows: Rows = None,
        schema: Values | None = None,
        *,
        progress: Progress | None = None,
        timeout: float | None = None,
    ) -> CaseBase:
        """Creates a case base together with its cases, or not at all.

        `rows` are dicts, a dict of columns, a DataFrame or an Arrow table. What `schema` leaves
        out is inferred. `progress` is called with the number of cases sent so far.
        """
        self._connection.run(_case_bases.create(name, rows, schema, progress, timeout))
        return self[name]

    list = method(_case_bases.names)
    drop = method(_case_bases.drop)

    def backup(self, file: File, *, timeout: float | None = None) -> int:
        """Writes the server's whole store to a file, for `likewise restore`. Returns its size."""
        with _backup.whole_file(file) as opened:
            return sum(map(opened.write, self._connection.iterate(_backup.chunks(timeout))))

    def __getitem__(self, name: str) -> CaseBase:
        """The case base of this name. Makes no call, so it need not exist yet."""
        return CaseBase(self._connection, name)

    def __contains__(self, name: str) -> bool:
        return name in self.list()

    def close(self) -> None:
        """Ends the connection, and any call that is under way."""
        self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def connect(
    address: Addresses = DEFAULT_ADDRESS,
    *,
    token: str | None = None,
    tls: bool = False,
    ca: File | None = None,
    cert: File | None = None,
    key: File | None = None,
    timeout: float | None = DEFAULT_TIMEOUT,
    retry_for: float | None = None,
) -> Client:
    """A client for the server at HOST:PORT. The first call makes the connection.

    Given several addresses, or a name that has several, it spreads calls over those that answer.
    `tls` trusts the usual authorities and `ca` those of a PEM file; `cert` and `key` are PEM files
    for mutual TLS. `timeout` is the seconds that a call may take, except imports and training.
    `retry_for` is the seconds for which a call is retried while the server is unavailable:
    by default 15, or 1 if the server has never answered.
    """
    secure = credentials(tls, ca, cert, key)
    connection = BlockingConnection(address, token, secure, timeout, retry_for)
    connection.open()  # Now, so that threads cannot race to open it.
    return Client(connection)
