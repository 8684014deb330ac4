"""What a search is given, and what it gives back."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from likewise_server.arrays import Floats, Ints
from likewise_server.cases.filters import Filter
from likewise_server.limits import Limits
from likewise_server.measures.local import Comparable
from likewise_server.models.distance import Distance
from likewise_server.search.index.cases import Cases

DEFAULT_K = 10


class Snapshot(NamedTuple):
    """A case base's cases at one revision, under one model."""

    name: str
    cases: Cases
    distance: Distance


class Query(NamedTuple):
    """Values by attribute, or the id of a case to take them from."""

    values: Mapping[str, Any]
    like: str | None = None


class Options(NamedTuple):
    """What holds for all the queries of a search."""

    k: int | None = None  # by default 10, or with a radius all that lie within it
    radius: float | None = None
    where: Filter | None = None
    boost: Mapping[str, float] | None = None
    weights: Mapping[str, float] | None = None
    explain: bool = False
    exact: bool = True
    include_missing: bool = False  # a value that a query lacks is missing, and not left out
    scan: bool = False  # read every case, though the index could be used
    attributes: frozenset[str] | None = None  # the only values that `like` takes from a case
    keep_queries: bool = False  # in the results
    limits: Limits | None = None  # None for the server's own searches
    # It is given each chunk's hits and queries, and may refuse them before any values are read.
    admit: Callable[["Hits", list[Mapping[str, Any]]], None] | None = None


class Hits(NamedTuple):
    """The hits of some queries, end to end: `counts` of them for each, nearest first."""

    counts: Ints
    distances: Floats
    positions: Ints


class Contribution(NamedTuple):
    """What one measure adds to a hit's distance."""

    measure: str
    query_value: Any
    case_value: Any
    distance: float
    weight: float
    share: float


@dataclass(slots=True)
class Results:
    hits: Hits
    truncated: list[bool]  # for each query: more cases lie within the radius than it was given
    scanned: int = 0  # cases that were read
    approximate: bool = False
    explanations: list[list[Contribution]] = field(default_factory=list)  # for each hit
    distance: Distance | None = None  # with the options' weights and boost
    queries: list[Comparable] = field(default_factory=list)  # once checked, if they are kept
