"""Checks a search's queries, a chunk at a time. Later steps read them one by one or in columns."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import compress, repeat, zip_longest
from typing import Any

import numpy as np

from likewise_server.cases.batches import OMITTED, Values, as_list
from likewise_server.cases.scalars import is_missing
from likewise_server.cases.schema import Schema
from likewise_server.cases.soft_constraints import SoftConstraint
from likewise_server.cases.strings import Strings
from likewise_server.errors import InvalidArgument, NotFound, show
from likewise_server.kernels.arrays import Bools, Floats, Ints
from likewise_server.measures.local import comparable_column
from likewise_server.runtime.limits import Limits
from likewise_server.runtime.pacing import paced
from likewise_server.search.index.embedded import check_ready
from likewise_server.search.request import Queries, Query, QueryColumns
from likewise_server.search.validation import Anchor, CheckedQuery, CheckedRequest

_Stored = Mapping[str, tuple[int, dict[str, Any]]]  # by id, a case's position and its values


class CheckedQueries:
    """Some checked queries. Their columns have the values of each one's first anchor."""

    def __init__(self, each: Sequence[CheckedQuery], is_plain: bool) -> None:
        self.each = each
        self.is_plain = is_plain  # If so, `Query.is_plain` holds for every query.

    def __len__(self) -> int:
        return len(self.each)

    def __iter__(self) -> Iterator[CheckedQuery]:
        return iter(self.each)

    def only(self, places: Sequence[int] | Ints) -> "CheckedQueries":
        return CheckedQueries([self.each[place] for place in places], self.is_plain)

    def columns(self, names: Sequence[str]) -> Sequence[Sequence[Any]]:
        """The values in the form that measures compare. A missing one is None or NaN."""
        return columns_of([query.anchors[0] for query in self.each], names)

    def weights(self) -> Floats:
        """[query, measure]"""
        return np.array([query.anchors[0].weights for query in self.each])

    def left_out(self) -> Sequence[Sequence[int]]:
        """[turn, query]: the positions that must not be hits, filled up with -1."""
        return [*zip_longest(*[query.left_out for query in self.each], fillvalue=-1)]

    def numbers(self, names: Sequence[str]) -> Floats:
        """[name, query], with NaN where a query has no single number."""
        columns = self.columns(names)
        if not self.is_plain:
            columns = [[v if type(v) is float else None for v in column] for column in columns]
        return np.array(columns, float).reshape(len(names), len(self))

    def present(self, names: Sequence[str]) -> Bools:
        """[name, query]: whether the query has a value. A soft constraint does not count."""
        return np.array([*map(_present, self.columns(names))], bool).reshape(len(names), len(self))


class _CheckedColumns(CheckedQueries):
    """`QueryColumns`, checked a column at a time. The `like` cases' columns are read on demand."""

    def __init__(self, request: CheckedRequest, given: QueryColumns, like: Ints | None) -> None:
        self.is_plain, self._request, self._given, self._like = True, request, given, like
        self._columns: dict[str, Any] = {}
        distance = request.distance
        self.columns([name for name in given.values if name != distance.schema.id_column])
        self._weights = distance.weights_of_each(self.present(distance.attributes))

    @cached_property
    def each(self) -> Sequence[CheckedQuery]:  # type: ignore[override]
        return _one_by_one(self._request, [*self._given], None)

    def __len__(self) -> int:
        return len(self._given)

    def only(self, places: Sequence[int] | Ints) -> CheckedQueries:
        like, rows = self._like, np.asarray(places)
        values = {name: _taken(column, rows) for name, column in self._given.values.items()}
        given = QueryColumns(values, self._given.like and _taken([*self._given.like], rows))  # type: ignore[arg-type]
        return _CheckedColumns(self._request, given, like if like is None else like[rows])

    def columns(self, names: Sequence[str]) -> Sequence[Sequence[Any]]:
        for name in names:
            if name not in self._columns:
                self._columns[name] = self._column(name)
        return [self._columns[name] for name in names]

    def weights(self) -> Floats:
        return self._weights

    def left_out(self) -> Sequence[Any]:
        return [] if self._like is None else [self._like]

    def _column(self, name: str) -> Values:
        schema, given = self._request.distance.schema, self._given.values.get(name)
        if given is not None and (isinstance(given, np.ndarray) or OMITTED not in given):
            return _comparable(schema, name, given)
        stored: Values = [None] * len(self)
        if self._like is not None and name in schema.types:
            column = self._request.cases.select(self._like).column(name)
            stored = comparable_column(schema.types[name], column)
        if given is None:
            return stored
        changes = _comparable(schema, name, [None if v is OMITTED else v for v in given])
        each = zip(given, as_list(stored), as_list(changes), strict=True)
        return [old if value is OMITTED else new for value, old, new in each]


def columns_of(anchors: Sequence[Anchor], names: Sequence[str]) -> Sequence[Sequence[Any]]:
    return [*zip(*[map(anchor.values.get, names) for anchor in anchors], strict=True)]


def _present(column: Any) -> Any:
    if isinstance(column, np.ndarray):
        return column == column
    return [not is_missing(v) and type(v) is not SoftConstraint for v in column]


def _taken(column: Values, rows: Ints) -> Values:
    return column[rows] if isinstance(column, np.ndarray) else [column[r] for r in rows.tolist()]


def _comparable(schema: Schema, name: str, given: Values) -> Values:
    """Checks a column of values, and converts each distinct one once."""
    if isinstance(given, np.ndarray):
        if schema.attributes.get(name) == "number" and not np.isinf(given).any():
            return given.astype(float)
        given = given.tolist()
    # 1, 1.0 and True are equal as keys, so values of several types are converted one by one.
    if len(kinds := {*map(type, given)} - {type(None)}) > 1 or kinds & {list, dict}:
        return [schema.comparable({name: value}).get(name) for value in given]
    known = {value: schema.comparable({name: value}).get(name) for value in {*given}}
    return [*map(known.__getitem__, given)]


def elaborate_among(queries: Queries, limits: Limits | None) -> list[Query]:
    """Checks the queries' sizes, and returns those that are not plain."""
    found = [] if type(queries) is QueryColumns else [q for q in queries if not q.is_plain]
    if limits:
        limits.check("batch_queries", len(queries), "The batch has {} queries")
        for query in found:
            query.check_size(limits)
    return found


def checked_queries(
    request: CheckedRequest, queries: Queries, is_plain: bool, start: int | None
) -> CheckedQueries:
    """Checks one chunk. `start` is the index of its first query, or None for a lone query."""
    distance, options = request.distance, request.options
    if isinstance(queries, QueryColumns):
        if distance.has_fixed_terms and not (options.explain or request.rules):
            # One by one, an error can name the query at fault.
            with suppress(InvalidArgument, NotFound):
                like = (
                    request.cases.positions_of(queries.like, request.name, "like")
                    if queries.like
                    else None
                )
                return _CheckedColumns(request, queries, like)
        queries = [*queries]
    checked = _one_by_one(request, queries, start)
    if distance.has_embeddings and checked:
        anchors = (anchor for query in checked for anchor in (*query.anchors, *query.unlike))
        is_used = np.any([anchor.weights for anchor in anchors], axis=0)
        check_ready(request.name, request.cases, dict(compress(distance.measures.items(), is_used)))
    return CheckedQueries(checked, is_plain)


def _one_by_one(
    request: CheckedRequest, queries: Sequence[Query], start: int | None
) -> list[CheckedQuery]:
    ids = [id_ for query in queries if not query.examples for id_ in (*query.like, *query.unlike)]
    stored, checked = _stored(request, ids) if ids else {}, list[CheckedQuery]()
    try:
        for query in paced(queries) if len(queries) > 1 else queries:
            if query.like or query.unlike:
                own = _with_examples(request, query, stored)
            else:
                own = CheckedQuery([request.anchor(query.values, query.include_missing)])
            if request.rules:
                ruled = [rule.asked(each.values) for each in own.anchors for rule in request.rules]
                own = own._replace(ruled=ruled)
            checked.append(own)
    except (InvalidArgument, NotFound) as error:
        if start is None:
            raise
        raise error.about_item("Query number", start + len(checked) + 1) from None
    return checked


def _with_examples(request: CheckedRequest, query: Query, stored: _Stored) -> CheckedQuery:
    changes, like, unlike, examples, may_be_hits, include_missing = query
    ids = [*like, *unlike]
    if both := {*like}.intersection(unlike):
        raise InvalidArgument(f"Case {show(min(both))} is in both like and unlike.", "unlike")
    if not like and not changes:
        raise InvalidArgument("unlike only drops hits. Give a query or like too.", "unlike")
    if examples:  # A cursor has the examples' values, so paging survives a change to those cases.
        positions = request.cases.find(Strings.of([id_.encode() for id_ in ids])).tolist()
    else:
        if not stored.keys() >= {*ids}:
            request.cases.positions_of(ids, request.name, "like")  # raises NotFound
        positions, examples = [stored[id_][0] for id_ in ids], {id_: stored[id_][1] for id_ in ids}

    def anchor(id_: str, changes: Mapping[str, Any]) -> Anchor:
        try:
            return request.anchor({**examples.get(id_, {}), **changes}, include_missing)
        except InvalidArgument as error:
            place = f"With the case {show(id_)}: " if ids[1:] else ""
            raise InvalidArgument(f"{place}{error}", error.field) from None

    return CheckedQuery(
        [anchor(id_, changes) for id_ in like] or [request.anchor(changes, include_missing)],
        [anchor(id_, {}) for id_ in unlike],
        () if may_be_hits else positions,
        examples,
    )


def _stored(request: CheckedRequest, ids: Sequence[str]) -> _Stored:
    positions = request.cases.find(Strings.of([id_.encode() for id_ in ids]))
    ids, positions = [*compress(ids, positions >= 0)], positions[positions >= 0]
    names = request.example_attributes or request.distance.schema.attributes
    columns = request.cases.select(positions).all_values(list(names))
    cases = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    return dict(zip(ids, zip(positions.tolist(), cases or repeat({}), strict=False), strict=True))
