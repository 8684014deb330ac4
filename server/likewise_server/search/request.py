"""What a search is given, and what it gives back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from likewise_server.cases.batches import id_text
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
    # The service reads these three: it picks the model before a search, and reads the fields after.
    profile: str = ""
    model: int | None = None
    fields: Sequence[str] | None = None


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
    distances: list[float]  # the first hit's local distance in each measure, then the second's
    shares: list[float]  # in the same order as `distances`
    attributes: Sequence[Sequence[str]]  # [measure]: the attributes that the measure reads


@dataclass(slots=True)
class Results:
    hits: Hits
    truncated: list[bool]  # for each query: more cases lie within the radius than it was given
    scanned: int = 0  # cases that were read
    approximate: bool = False
    explanations: list[Explanation] = field(default_factory=list)  # for each query
    distance: Distance | None = None  # with the options' weights and boost
    # With `keep_queries`, each query's checked values: one set for each case that it is like.
    queries: list[list[Comparable]] = field(default_factory=list)
    # With `Options.vicinity`, the hits followed by the next nearest cases, and for each query how
    # many cases are as near as its last hit.
    vicinity: Hits | None = None
    tied: list[int] = field(default_factory=list)
    # With `after`, the rank of each query's last hit and the query's examples, from which its next
    # page goes on. A query that has no more hits has None.
    next_pages: list[tuple[Rank, Examples] | None] = field(default_factory=list)
