"""What a search is given, and what it gives back."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import repeat
from typing import Any, NamedTuple

from likewise_server.cases.batches import OMITTED, Batch, as_list, id_text, length
from likewise_server.cases.scalars import is_missing
from likewise_server.kernels.arrays import Floats, Ints
from likewise_server.models.distance import Distance
from likewise_server.runtime.limits import Limits
from likewise_server.runtime.pacing import paced
from likewise_server.search.index.cases import Cases

DEFAULT_K = 10
LIKE, UNLIKE = "$like", "$unlike"

Examples = Mapping[str, Mapping[str, Any]]  # some cases' values, by id


class Snapshot(NamedTuple):
    """A case base's cases at one revision, under one model."""

    name: str
    cases: Cases
    distance: Distance
    # If this is set, a query takes only these attributes from the cases that it is `like`.
    example_attributes: frozenset[str] | None = None


class Query(NamedTuple):
    """One query's values by attribute.

    With `like`, the query is each of those cases, and `values` are changes to them.
    """

    values: Mapping[str, Any]
    like: Sequence[str] = ()
    unlike: Sequence[str] = ()
    # The values to use for the `like` and `unlike` cases, instead of those that they have now.
    examples: Examples | None = None
    # Normally the `like` and `unlike` cases are left out of the hits.
    examples_may_be_hits: bool = False
    # Normally a measure is ignored if the query has no value for it. With this, it counts as
    # a missing value.
    include_missing: bool = False

    @classmethod
    def of(
        cls, values: Mapping[str, Any], like: Sequence[str] = (), unlike: Sequence[str] = ()
    ) -> "Query":
        """Makes a query of values that may name more examples, as $like and $unlike."""
        if LIKE in values or UNLIKE in values:
            like, unlike = [*like, *_ids(values, LIKE)], [*unlike, *_ids(values, UNLIKE)]
            values = {name: value for name, value in values.items() if name not in (LIKE, UNLIKE)}
        return cls(values, like and [*dict.fromkeys(like)], unlike and [*dict.fromkeys(unlike)])

    @property
    def is_plain(self) -> bool:
        """Whether the query has no range or alternatives, at most one `like` and no `unlike`."""
        has_no_constraint = dict not in map(type, self.values.values())
        return has_no_constraint and len(self.like) < 2 and not self.unlike

    def check_size(self, limits: Limits) -> None:
        limits.check("examples", len(self.like) + len(self.unlike), "A query has {} examples")
        lists = [value.get("$in") for value in self.values.values() if type(value) is dict]
        count = sum(len(each) for each in lists if type(each) is list) * (len(self.like) or 1)
        limits.check("alternatives", count, "A query has {} alternatives over its examples")


@dataclass(frozen=True)
class QueryColumns:
    """Many plain queries by attribute, which can be checked and searched without a loop over them.

    With `like`, each query is that case, and `values` are changes to it.
    """

    values: Batch
    like: Sequence[str] = ()

    def __len__(self) -> int:
        return len(self.like) or length(self.values)

    def __getitem__(self, rows: slice) -> "QueryColumns":
        values = {name: column[rows] for name, column in self.values.items()}
        return QueryColumns(values, self.like[rows])

    def __iter__(self) -> Iterator[Query]:
        rows = zip(*map(as_list, self.values.values()), strict=True) if self.values else repeat(())
        for place, row in zip(range(len(self)), rows, strict=False):
            values = {n: v for n, v in zip(self.values, row, strict=True) if v is not OMITTED}
            yield Query(values, self.like[place : place + 1])


Queries = Sequence[Query] | QueryColumns


def queries_in(batch: Batch, unlike: Sequence[str] = ()) -> Queries:
    """The queries of some columns, which stay in columns if all are plain."""
    values = {name: column for name, column in batch.items() if name != LIKE}
    like = as_list(batch.get(LIKE, []))
    is_plain = not unlike and UNLIKE not in batch and {*map(type, like)} <= {str, int}
    if is_plain and not any(type(c) is list and dict in map(type, c) for c in values.values()):
        return QueryColumns(values, [id_text(one, LIKE) for one in like])
    return [Query.of(query.values, (), unlike) for query in paced(QueryColumns(batch))]


def _ids(values: Mapping[str, Any], key: str) -> list[str]:
    given = [] if is_missing(values.get(key)) else values[key]
    return [id_text(one, key) for one in (given if isinstance(given, list) else [given])]


class Rank(NamedTuple):
    """A hit's place among all cases, which is the same on every replica."""

    distance: float
    created: int


# This rank comes before that of every hit, since no distance is negative.
FIRST_PAGE = Rank(-1.0, 0)


class Options(NamedTuple):
    """What the user asks for, apart from the queries. It holds for every query of a search."""

    k: int | None = None  # by default 10, or with a radius all that lie within it
    radius: float | None = None
    where: Any = None  # a filter, either as the user wrote it or as a compiled `Filter`
    earlier: bool = False  # only cases from before the query's time
    within: Any = None  # the greatest difference from the query, by attribute or place
    exclude: Sequence[str] = ()  # the ids of cases that must not be hits
    boost: Mapping[str, float] | None = None
    weights: Mapping[str, float] | None = None
    explain: bool = False
    exact: bool = True
    distinct: str | None = None  # only the nearest case with each value of this attribute is a hit
    diversity: float = 0.0
    # Asks for the page of hits that follows this rank, and for where the next page begins.
    after: Rank | None = None
    # A prediction sets this. The hits then include the cases that tie with the last of them, and
    # `Results.vicinity` has at least this many cases.
    vicinity: int | None = None
    # The service reads these four: it picks the model before a search, and the rest come after it.
    profile: str = ""
    model: int | None = None
    fields: Sequence[str] | None = None
    max_novelty: float | None = None


class Hits(NamedTuple):
    """The hits of some queries, end to end: `counts` of them for each, nearest first."""

    counts: Ints
    distances: Floats
    positions: Ints


class Explanation(NamedTuple):
    """What each measure that one query uses adds to the distance of each of its hits."""

    measures: list[str]
    query_values: list[Any]  # [measure]
    case_values: list[list[Any]]  # [measure][hit]
    weights: list[float]  # [measure]
    distances: Floats  # [hit, measure]: the local distances
    shares: Floats  # [hit, measure]
    attributes: Sequence[Sequence[str]]  # [measure]: the attributes that the measure reads


@dataclass(slots=True)
class Results:
    hits: Hits
    truncated: list[bool]  # for each query: more cases lie within the radius than it was given
    scanned: int = 0  # cases that were read
    approximate: bool = False
    explanations: list[Explanation] = field(default_factory=list)  # for each query
    # With `Options.vicinity`, the hits followed by the next nearest cases, and for each query how
    # many cases are as near as its last hit.
    vicinity: Hits | None = None
    tied: list[int] = field(default_factory=list)
    # With `after`, the rank of each query's last hit and the query's examples, from which its next
    # page goes on. A query that has no more hits has None.
    next_pages: list[tuple[Rank, Examples] | None] = field(default_factory=list)
    novelties: list[float] = field(default_factory=list)  # with `max_novelty`, one for each hit
