"""What a search is given, and what it gives back."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from likewise_server.cases.batches import id_text
from likewise_server.cases.filters import Filter
from likewise_server.cases.scalars import is_missing
from likewise_server.kernels.arrays import Floats, Ints
from likewise_server.measures.local import Comparable
from likewise_server.models.distance import Distance
from likewise_server.runtime.limits import Limits
from likewise_server.search.index.cases import Cases

DEFAULT_K = 10
LIKE, UNLIKE = "$like", "$unlike"

Examples = Mapping[str, Mapping[str, Any]]  # some cases' values, by id


class Snapshot(NamedTuple):
    """A case base's cases at one revision, under one model."""

    name: str
    cases: Cases
    distance: Distance


class Query(NamedTuple):
    """Values by attribute. With cases to be `like`, they are changes to each of those."""

    values: Mapping[str, Any]
    like: Sequence[str] = ()
    unlike: Sequence[str] = ()
    examples: Examples | None = None  # in place of the values that those cases have now

    @classmethod
    def of(
        cls, values: Mapping[str, Any], like: Sequence[str] = (), unlike: Sequence[str] = ()
    ) -> "Query":
        """The values may name more examples, as $like and $unlike."""
        if LIKE in values or UNLIKE in values:
            like, unlike = [*like, *_ids(values, LIKE)], [*unlike, *_ids(values, UNLIKE)]
            values = {name: value for name, value in values.items() if name not in (LIKE, UNLIKE)}
        return cls(values, like and [*dict.fromkeys(like)], unlike and [*dict.fromkeys(unlike)])

    @property
    def is_plain(self) -> bool:
        """Whether it surely has one value for each attribute, and drops no hit."""
        has_no_wish = dict not in map(type, self.values.values())
        return has_no_wish and len(self.like) < 2 and not self.unlike

    def check_size(self, limits: Limits) -> None:
        limits.check("examples", len(self.like) + len(self.unlike), "A query has {} examples")
        lists = [value.get("$in") for value in self.values.values() if type(value) is dict]
        count = sum(len(each) for each in lists if type(each) is list) * (len(self.like) or 1)
        limits.check("alternatives", count, "A query has {} alternatives over its examples")


def _ids(values: Mapping[str, Any], key: str) -> list[str]:
    given = [] if is_missing(values.get(key)) else values[key]
    return [id_text(one, key) for one in (given if isinstance(given, list) else [given])]


class Rank(NamedTuple):
    """A hit's place among all cases, which is the same on every replica."""

    distance: float
    created: int


class Options(NamedTuple):
    """What holds for all the queries of a search."""

    k: int | None = None  # by default 10, or with a radius all that lie within it
    radius: float | None = None
    where: Filter | None = None
    boost: Mapping[str, float] | None = None
    weights: Mapping[str, float] | None = None
    explain: bool = False
    exact: bool = True
    distinct: str | None = None  # only the nearest case with each value of this attribute is a hit
    diversity: float = 0.0
    after: Rank | None = None
    paged: bool = False  # the results say where each query's next page begins
    examples_may_be_hits: bool = False
    include_missing: bool = False  # a value that a query lacks is missing, and not left out
    scan: bool = False  # read every case, though the index could be used
    attributes: frozenset[str] | None = None  # the only values that `like` takes from a case
    keep_queries: bool = False  # in the results
    limits: Limits | None = None  # None for the server's own searches
    # It is given each chunk's hits and queries, and may refuse them before any values are read.
    admit: Callable[["Hits", Iterable[object]], None] | None = None


class Hits(NamedTuple):
    """The hits of some queries, end to end: `counts` of them for each, nearest first."""

    counts: Ints
    distances: Floats
    positions: Ints


class Explanation(NamedTuple):
    """What each measure that one query uses adds to the distance of each of its hits."""

    measures: list[str]
    attributes: Sequence[Sequence[str]]  # [measure]: those that it reads
    query_values: list[Any]  # [measure]
    case_values: list[list[Any]]  # [measure][hit]
    weights: list[float]  # [measure]
    distances: list[float]  # the first hit's local distance in each measure, then the second's
    shares: list[float]  # likewise


@dataclass(slots=True)
class Results:
    hits: Hits
    truncated: list[bool]  # for each query: more cases lie within the radius than it was given
    scanned: int = 0  # cases that were read
    approximate: bool = False
    explanations: list[Explanation] = field(default_factory=list)  # for each query
    distance: Distance | None = None  # with the options' weights and boost
    # If they are kept, each query once checked: one set of values for each case that it is like.
    queries: list[list[Comparable]] = field(default_factory=list)
    # If they are paged: for each query, where its next page begins, if it has one.
    next_pages: list[tuple[Rank, Examples] | None] = field(default_factory=list)
