"""Reading cases and descriptions of case bases."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from likewise_server.cases.filters import Filter, compile_filter
from likewise_server.cases.strings import Strings
from likewise_server.engine.state import CaseBase
from likewise_server.kernels.arrays import Ints
from likewise_server.measures.declared import spelled_out
from likewise_server.runtime.pacing import paced
from likewise_server.service.queries.replies import PAGE_BYTES, ReplySize, case_sizes

Columns = dict[str, list[Any]]


class Page(NamedTuple):
    columns: Columns
    total: int
    resume_after: int | None  # None on the last page


def schema_of(base: CaseBase) -> dict[str, Any]:
    return spelled_out(base.schema, base.fit.measures) if base.fits else base.stated.as_written()


def types_of(base: CaseBase) -> dict[str, str]:
    """The type of each column, starting with the id column."""
    return {base.schema.id_column: "category", **base.schema.attributes}


def filter_of(base: CaseBase, where: Any) -> Filter | None:
    return None if where is None or not base.fits else compile_filter(where, base.schema)


def whole_cases(base: CaseBase, positions: Ints) -> Columns:
    names, selection = list(base.schema.attributes), base.cases.select(positions)
    ReplySize(base, names).add(positions)
    return {base.schema.id_column: selection.ids(), **selection.all_values(names)}


def as_rows(columns: Columns) -> list[dict[str, Any]]:
    rows = paced(zip(*columns.values(), strict=True))
    return [dict(zip(columns, row, strict=True)) for row in rows]


def positions_of(base: CaseBase, ids: Sequence[str], field: str) -> Ints:
    return base.cases.positions_of(ids, base.name, field)


def get(base: CaseBase, ids: Sequence[str]) -> Columns:
    """The cases with these ids. An id that no case has is skipped."""
    positions = base.cases.find(Strings.of([case_id.encode() for case_id in ids]))
    return whole_cases(base, positions[positions >= 0])


def count(base: CaseBase, where: Any) -> int:
    passes = filter_of(base, where)
    return len(base.cases.matching(passes)) if passes else base.cases.count


def page(base: CaseBase, where: Any, after: int, size: int) -> Page:
    """Cases in their order of creation, so a write between pages repeats and skips none."""
    positions = base.cases.matching(filter_of(base, where))
    created = base.cases.select(positions).created()
    places = np.flatnonzero(created > after)
    left = len(places)
    if left > size:
        places = places[np.argpartition(created[places], size)[:size]]
    places = places[np.argsort(created[places])]
    sizes = np.add(*case_sizes(base, positions[places], list(base.schema.attributes)))
    places = places[: sizes.cumsum().searchsorted(PAGE_BYTES) + 1]
    columns, more = whole_cases(base, positions[places]), left > len(places)
    return Page(columns, len(positions), int(created[places[-1]]) if more else None)
