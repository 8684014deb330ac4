"""Scores a model's hits for queries whose relevant cases are known."""

from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from likewise_server.engine.state import CaseBase, Version
from likewise_server.errors import InvalidArgument
from likewise_server.reuse.relevance import Relevance
from likewise_server.search.request import DEFAULT_K, Options, Queries
from likewise_server.service.queries import reads
from likewise_server.service.queries.retrieval import retrieve


class RelevanceReport(NamedTuple):
    model_version: int
    found: Relevance
    starting: Relevance  # the same scores under the schema's own model


def on_queries(
    base: CaseBase, queries: Queries, relevant: Sequence[Sequence[str]], asked: Options
) -> RelevanceReport:
    if len(queries) != len(relevant) or not queries:
        raise InvalidArgument(
            f"There are {len(queries):,} queries and {len(relevant):,} lists of relevant ids. Give "
            "one or more queries, and a list for each.",
            "relevant",
        )
    for number, ids in enumerate(relevant, 1):
        if not ids:
            raise InvalidArgument("it has no relevant case.", "relevant").about_item(
                "Query number", number
            )
    reads.positions_of(base, [case for ids in relevant for case in ids], "relevant")
    k = DEFAULT_K if asked.k is None else asked.k
    asked, version = asked._replace(fields=[]), base.version(asked.profile, asked.model)

    def relevance(each: Version) -> Relevance:
        found = retrieve(base, queries, asked, each)
        hits, counts = iter(found.ids), found.results.hits.counts.tolist()
        pairs = zip(counts, relevant, strict=True)
        return Relevance.mean([Relevance.of([*islice(hits, n)], {*ids}, k) for n, ids in pairs])

    return RelevanceReport(version.number, relevance(version), relevance(base.starting_version))
