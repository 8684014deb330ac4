"""A write of any size, as the messages of one ImportCases stream."""

from collections.abc import Callable, Generator
from itertools import chain, count, islice

from likewise import _columns, _rows, _values
from likewise._errors import InvalidArgument
from likewise.v1.cases_pb2 import Column, ImportCasesRequest, ImportCasesResponse

Progress = Callable[[int], object]


class Import:
    """Encodes rows while they are sent, so that a large write is never in memory twice."""

    def __init__(self, header: ImportCasesRequest, rows: _rows.Rows, progress: Progress | None):
        self._header = header
        self._rows = rows
        self._progress = progress
        self._rest = _rows.runs(rows)
        self._rest_was_read = False
        self._id_column: str | None = None
        self._sent: list[tuple[int, dict[str, Column]]] = []
        # The first two runs are read ahead. A write with only one run is sent as a single message.
        self.head = list(islice(self._rest, 2))

    @property
    def repeatable(self) -> bool:
        return not self._rest_was_read or _rows.can_be_read_again(self._rows)

    def __iter__(self) -> Generator[ImportCasesRequest, None, None]:
        self._sent.clear()
        yield self._header
        sent = 0
        for run in self._runs():
            if not run.columns:
                raise InvalidArgument(f"Row {sent + 1} is empty. Give it an id or a value.")
            yield ImportCasesRequest(columns=run.columns)
            self._sent.append((run.count, self._possible_ids(run)))
            sent += run.count
            if self._progress:
                self._progress(sent)
        yield ImportCasesRequest(last=True)

    def _runs(self) -> Generator[_rows.Run, None, None]:
        if self._rest_was_read:
            yield from _rows.runs(self._rows)
            return
        yield from self.head
        if len(self.head) == 2:
            self._rest_was_read = True
            yield from self._rest

    def remember_ids(self, id_column: str) -> None:
        self._id_column = id_column

    def _possible_ids(self, run: _rows.Run) -> dict[str, Column]:
        # A case base without a schema takes a column named id, in any letter case, from this write.
        return {
            column.name: column
            for column in run.columns
            if self._id_column is not None
            and (column.name == self._id_column or column.name.lower() == "id")
        }

    def ids(self, reply: ImportCasesResponse) -> list[str]:
        """The ids of the cases written: their own, or the numbers that the server gave them."""
        name, generated = reply.id_column, count(reply.first_generated_id)
        given = chain.from_iterable(
            _columns.decode(columns[name]) if name in columns else [None] * length
            for length, columns in self._sent
        )
        prefix = reply.generated_id_prefix
        return [
            f"{prefix}{next(generated)}" if one is None else _values.id_text(one) for one in given
        ]
