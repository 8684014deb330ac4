"""Rerankers put a query's candidates in their final order. Each file here registers one."""

from typing import Protocol, TypeVar

from likewise_server.registration import import_members
from likewise_server.search.request import Hits
from likewise_server.search.validation import CheckedQuery, Request


class Reranker(Protocol):
    def applies_to(self, request: Request) -> bool: ...

    def candidates(self, request: Request) -> int:
        """How many of the nearest cases it needs. It refuses a request that it cannot serve."""

    def rerank(self, request: Request, query: CheckedQuery, hits: Hits) -> Hits:
        """One query's hits in their new order. The first k are kept."""


RERANKERS: list[Reranker] = []

_R = TypeVar("_R", bound=type[Reranker])


def reranker(cls: _R) -> _R:
    RERANKERS.append(cls())
    return cls


import_members(__name__)
