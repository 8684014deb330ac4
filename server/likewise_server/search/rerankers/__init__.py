"""Rerankers put a query's candidates in their final order. Each file here registers one."""

from collections.abc import Sequence
from typing import Protocol, TypeVar

from likewise_server.runtime.registration import import_members
from likewise_server.search.request import Hits, Query
from likewise_server.search.validation import CheckedQuery, CheckedRequest


class Reranker(Protocol):
    stage: int  # The rerankers that apply run from the lowest stage to the highest.

    def applies_to(self, request: CheckedRequest) -> bool: ...

    def check(self, request: CheckedRequest, elaborate: Sequence[Query]) -> None:
        """Refuses options or queries that it cannot rerank. `elaborate` omits plain queries."""

    def candidates(self, request: CheckedRequest) -> int:
        """How many nearest cases the reranker needs."""

    def rerank(self, request: CheckedRequest, query: CheckedQuery, hits: Hits) -> Hits:
        """One query's hits in their new order. The first k are kept."""


RERANKERS: list[Reranker] = []

_R = TypeVar("_R", bound=type[Reranker])


def reranker(cls: _R) -> _R:
    RERANKERS.append(cls())
    RERANKERS.sort(key=lambda each: each.stage)
    return cls


import_members(__name__)
