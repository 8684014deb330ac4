"""Exact search in more cases than one machine holds, on a Dask cluster.

Each partition is indexed once, where it lies. Scheduling, spilling and recovery are Dask's.
"""

from likewise._extras import require

require("dask", "dask", "distributed", "pandas")

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any

import dask
import dask.dataframe as dd
import distributed
import numpy as np
import pandas as pd

from likewise._errors import InvalidArgument
from likewise._import import Progress
from likewise._values import Values, id_text, json_text
from likewise_server.hosting.partition import Partition, check_search, read_model

__all__ = ["Index", "index"]

_DEFAULT_K = 10
_QUERIES_A_TASK = 20_000
_MERGED_AT_ONCE = 8
_BOOLEANS = {"True": True, "true": True, "False": False, "false": False}
_STRUCTURES = ("set", "sequence", "series", "vector", "location", "graph")


def index(cases: dd.DataFrame, model: Values, *, progress: Progress | None = None) -> "Index":
    """Indexes each partition of the cases on the cluster, and waits for that.

    `model` is what a case base's `export_model()` returned. If the cases lack its id column, in
    any letter case, they are numbered from 1. `progress` is told how many partitions are done.
    """
    if not isinstance(cases, dd.DataFrame):
        raise InvalidArgument(
            f"The cases are a Dask DataFrame, not a {type(cases).__name__}. For pandas, use "
            "dask.dataframe.from_pandas."
        )
    cases = _with_id_renamed(cases, text := json_text(model, "model"))
    columns = [*cases.columns, cases.index.name]
    _check_has_compared(text, columns)
    has_ids = read_model(text).schema.id_column in columns
    shared, build = dask.delayed(text), dask.delayed(_indexed)
    parts = [
        build(rows, shared, number, first_id)
        for number, (rows, first_id) in enumerate(_partitions_of(cases, None if has_ids else 1))
    ]
    # The cases are counted now, since a later count would read spilled partitions back from disk.
    held = dask.persist(*parts, *map(dask.delayed(len), parts))
    parts, counts = list(held[: len(parts)]), held[len(parts) :]
    if progress:
        with suppress(ValueError):  # without a cluster, all is done by now
            for done, _ in enumerate(distributed.as_completed(distributed.futures_of(counts)), 1):
                progress(done)
    return Index(parts, text, columns, sum(dask.compute(*counts)))


@dataclass(frozen=True, repr=False)
class Index:
    """An index on the cluster. It is kept while this object or a `with_model` copy is in use."""

    _partitions: list[Any]
    _model: str
    _columns: list[Any]
    _count: int

    def __len__(self) -> int:
        return self._count

    def __repr__(self) -> str:
        return f"<Index of {len(self):,} cases in {len(self._partitions):,} partitions>"

    def with_model(self, model: Values) -> "Index":
        """The same partitions under another exported model. Nothing is indexed again."""
        _check_has_compared(text := json_text(model, "model"), self._columns)
        return replace(self, _model=text)

    def retrieve_many(
        self,
        queries: pd.DataFrame | dd.DataFrame | Sequence[Values],
        k: int | None = None,
        *,
        radius: float | None = None,
        where: Values | None = None,
        exclude_self: bool = False,
    ) -> Any:
        """A frame of `query`, `rank` from 1, `id` and `distance`; a lazy one for a Dask frame.

        `query` is the label in the queries' index. If a Dask frame's index has neither a name nor
        known divisions, as after reading files, it is the row's number from 0. A query that has
        nothing to compare has no hits.
        `k`, `radius` and `where` are as in `retrieve`. With `exclude_self`, the queries have the id
        column too, and no query finds the case with its own id.
        """
        check_search(k, radius)
        if not isinstance(queries, pd.DataFrame | dd.DataFrame):
            queries = _as_frame(queries)
        queries, schema = _with_id_renamed(queries, self._model), read_model(self._model).schema
        known = [*self._columns, *schema.attributes, schema.id_column]
        if unknown := [name for name in queries.columns if name not in known]:
            raise InvalidArgument(f"The queries have the columns {unknown}, but the cases do not.")
        own_id = schema.id_column if exclude_self else None
        if own_id and own_id not in [*queries.columns, queries.index.name]:
            raise InvalidArgument(f"exclude_self needs the column {own_id!r} in the queries.")
        k = _DEFAULT_K if k is None and radius is None else k
        filter_text = "" if where is None else json_text(where, "where")
        search = dask.delayed(_Search(self._model, k, radius, filter_text, own_id), traverse=False)
        if isinstance(queries, pd.DataFrame):
            starts = range(0, len(queries) or 1, _QUERIES_A_TASK)
            chunks = [dask.delayed(queries.iloc[at : at + _QUERIES_A_TASK]) for at in starts]
            found = dask.compute(*(self._hits(search, chunk, None) for chunk in chunks))
            return pd.concat(found, ignore_index=True)
        has_labels = queries.known_divisions or queries.index.name is not None
        first_label = None if has_labels else 0
        parts = [self._hits(search, *each) for each in _partitions_of(queries, first_label)]
        meta = _labelled(_no_hits(), queries._meta, first_label)
        return dd.from_delayed(parts, meta, verify_meta=False)

    def _hits(self, search: Any, queries: Any, first_label: int | None) -> Any:
        found = [
            dask.delayed(_Search.of_partition)(search, part, queries) for part in self._partitions
        ]
        while len(found) > 1:
            groups = (
                found[at : at + _MERGED_AT_ONCE] for at in range(0, len(found), _MERGED_AT_ONCE)
            )
            found = [dask.delayed(_Search.merged)(search, *group) for group in groups]
        return dask.delayed(_labelled)(found[0], queries, first_label)


@dataclass(frozen=True)
class _Search:
    """One search of all partitions. Hits are sorted frames of `query`, `id` and `distance`.

    `query` is the index of the query's row.
    """

    model: str
    k: int | None
    radius: float | None
    where: str
    own_id: str | None

    def of_partition(self, partition: Partition, queries: pd.DataFrame) -> pd.DataFrame:
        values = queries.reset_index(drop=queries.index.name not in partition.schema.attributes)
        values = _as_typed(values, self.model)
        compared = values.columns.intersection([*_compared(self.model)])
        places = np.flatnonzero(values[compared].notna().any(axis=1))
        if not len(places):
            return _no_hits()
        k = self.k + 1 if self.k and self.own_id else self.k
        counts, distances, ids = partition.nearest(
            self.model, values.iloc[places], k, self.radius, self.where
        )
        hits = _frame(places.repeat(counts), ids, distances)
        if self.own_id:
            own = queries[self.own_id] if self.own_id in queries.columns else queries.index
            hits = hits[hits["id"] != np.repeat([*map(id_text, own.array[places])], counts)]
        return self.merged(hits)

    def merged(self, *parts: pd.DataFrame) -> pd.DataFrame:
        """Merges partitions' hits. The sort is stable, so a tie goes to the earlier row."""
        hits = pd.concat(parts, ignore_index=True)
        hits = hits.iloc[np.lexsort((hits["distance"], hits["query"]))]
        return hits if self.k is None else hits.groupby("query", sort=False).head(self.k)


def _with_id_renamed(frame: Any, model: str) -> Any:
    """Gives the model's name to an id column, or an index, whose name differs only in case."""
    schema, names = read_model(model).schema, [*frame.columns, frame.index.name]
    own = schema.id_column
    alike = [n for n in names if str(n).casefold() == own.casefold() and n not in schema.attributes]
    if own in names or not alike:
        return frame
    is_column = alike[0] in frame.columns
    return frame.rename(columns={alike[0]: own}) if is_column else frame.rename_axis(own)


def _as_frame(queries: Any) -> pd.DataFrame:
    is_columns = isinstance(queries, Mapping)
    if is_columns and not all(map(pd.api.types.is_list_like, queries.values())):
        raise InvalidArgument("A dict is read as columns. To give one query, put it in a list.")
    return pd.DataFrame(queries if is_columns else list(queries), dtype=object)


def _frame(places: Any, ids: list[str], distances: Any) -> pd.DataFrame:
    return pd.DataFrame({"query": places, "id": pd.array(ids, "string"), "distance": distances})


def _no_hits() -> pd.DataFrame:
    return _frame(np.zeros(0, np.int64), [], np.zeros(0))


def _labelled(hits: pd.DataFrame, queries: pd.DataFrame, first_label: int | None) -> pd.DataFrame:
    places, ranks = hits["query"].to_numpy(), hits.groupby("query").cumcount().to_numpy() + 1
    labels = queries.index.to_flat_index()[places] if first_label is None else places + first_label
    return hits.assign(query=labels, rank=ranks)[["query", "rank", "id", "distance"]].reset_index(
        drop=True
    )


def _partitions_of(frame: dd.DataFrame, first: int | None) -> list[tuple[Any, int | None]]:
    """Each partition, with the number of its first row if the rows are numbered from `first`.

    Dask's optimiser may fuse partitions, so no other view of the frame need have the same ones.
    """
    parts = frame.to_delayed()
    if first is None:
        return [(part, None) for part in parts]
    lengths = dask.compute(*map(dask.delayed(len), parts[:-1]))
    return [*zip(parts, accumulate(lengths, initial=first), strict=True)]


def _indexed(rows: pd.DataFrame, model: str, number: int, first_id: int | None) -> Partition:
    return Partition.of(_as_typed(rows, model), model, number, first_id)


def _as_typed(rows: pd.DataFrame, model: str) -> pd.DataFrame:
    """Restores the column types that the model expects.

    Dask makes categories of the values in folders' names, and text of Python's objects.
    """
    restored = {}
    for name, kind in read_model(model).schema.types.items():
        if kind.is_label or name not in rows:
            continue
        if isinstance((column := rows[name]).dtype, pd.CategoricalDtype):
            restored[name] = column = column.astype(object)
        if kind.name == "boolean" and column.dtype != bool:
            restored[name] = column.astype(object).map(lambda v: _BOOLEANS.get(v, v))
        elif kind.name in _STRUCTURES and column.dtype == "string" and column.notna().any():
            raise InvalidArgument(
                f"{name!r} is a {kind.name} in the model, but text here. Dask turns lists and "
                "dicts into text, unless you first call "
                'dask.config.set({"dataframe.convert-string": False}).'
            )
    return rows.assign(**restored)


def _compared(model: str) -> dict[str, float]:
    """The attributes that the model's measures read, each with the sum of those weights."""
    imported, weights = read_model(model), defaultdict[str, float](float)
    for measure, weight in zip(imported.measures.values(), imported.model.weights, strict=True):
        for name in measure.attributes:
            weights[name] += weight
    return weights


def _check_has_compared(model: str, columns: list[Any]) -> None:
    for name, weight in _compared(model).items():
        if weight and name not in columns:
            raise InvalidArgument(
                f"The model compares {name!r}, but the cases have no such column."
            )
