"""Retrieval: a search under a profile's model, and the values of its hits."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from likewise_server.cases.filters import named_values
from likewise_server.cases.schema import Schema
from likewise_server.engine.recent_queries import WATCHED_TYPES, Asked
from likewise_server.engine.state import CaseBase, Version
from likewise_server.errors import InvalidArgument, suggest
from likewise_server.kernels.arrays import Floats
from likewise_server.runtime.limits import current_limits
from likewise_server.search.merge import no_hits, only
from likewise_server.search.pipeline import run
from likewise_server.search.planning import SearchPlan, plan_for
from likewise_server.search.queries import CheckedQueries, elaborate_among
from likewise_server.search.request import FIRST_PAGE, Hits, Options, Queries, Query, Results
from likewise_server.search.validation import check_options
from likewise_server.service.queries import reads
from likewise_server.service.queries.outcomes import penalties_for
from likewise_server.service.queries.replies import ReplySize
from likewise_server.service.queries.spacing import Spacing

_FEW_HITS = 100
# So many cases are searched in about 10 ms, even if the index rules none out.
_QUICKLY_SEARCHED = 4_000_000


class Retrieved(NamedTuple):
    """The answer to one or more queries, which each transport encodes in its own way.

    `ids` and each column of `cases` have one entry for each hit in `results`.
    """

    model_version: int
    results: Results
    ids: list[str]
    cases: reads.Columns


class Retrieval(NamedTuple):
    """All that searches with the same options share, on one snapshot of a case base."""

    options: Options
    model_version: int = 0
    plan: SearchPlan | None = None  # None until the case base has a schema
    fields: Sequence[str] = ()
    explained: Sequence[str] = ()  # the attributes that each hit's explanation shows
    version: Version | None = None

    @classmethod
    def of(cls, base: CaseBase, options: Options, version: Version | None = None) -> "Retrieval":
        """Plans under the model `version` or, without one, under the model that `options` name."""
        if not base.fits:
            check_options(options, current_limits())
            return cls(options)
        version = version or base.version(options.profile, options.model)
        if base.schema.extensible and _asks_for_the_unseen(options.where, base.schema):
            options = options._replace(where={base.schema.id_column: ""})  # No case has this id.
        snapshot, fields = base.snapshot(version), _fields(base, options.fields)
        measures = snapshot.distance.measures.values() if options.explain else ()
        explained = [name for measure in measures for name in measure.attributes]
        plan = plan_for(snapshot, options, current_limits())
        if penalties := penalties_for(base, version, options):
            plan = plan._replace(request=plan.request._replace(penalties=penalties))
        return cls(options, version.number, plan, fields, explained, version)

    def answer(self, base: CaseBase, queries: Queries) -> Retrieved:
        if not self.plan:
            elaborate_among(queries, current_limits())
            return Retrieved(0, Results(no_hits(len(queries)), [False] * len(queries)), [], {})
        size = ReplySize(base, self.fields, self.explained)

        def admit(results: Results, checked: CheckedQueries) -> None:
            self.watch(base, checked, results.hits)
            if (most := self.options.max_novelty) is not None and self.version:
                spacing = Spacing.of(base, self.version, self.options)
                spacing = spacing._replace(where=self.options.where)
                _drop_novel(results, spacing.novelties(checked, results.hits), most)
            size.add_hits(results, checked)

        results = run(self.plan, queries, admit)
        count_search(base, results)
        return self.with_cases(base, results)

    def watch(self, base: CaseBase, queries: CheckedQueries, hits: Hits) -> None:
        """Notes plain queries for the metrics. Later pages or other weights would look novel."""
        options = self.options
        is_later = options.after and options.after != FIRST_PAGE
        if is_later or options.boost or options.weights or not queries.is_plain:
            return
        if base.recent_queries.wants_more():
            names = base.planned("watched attributes", lambda: _watched(base.schema))
            if len(queries) == 1:  # NumPy is slow for so few.
                nearest = hits.distances[:1] if len(hits.distances) else np.full(1, np.nan)
            else:
                firsts = np.where(hits.counts > 0, hits.counts.cumsum() - hits.counts, -1)
                nearest = np.append(hits.distances, np.nan)[firsts]
            values = dict(zip(names, queries.columns(names), strict=True))
            base.recent_queries.add(Asked(self.version, queries.weights(), nearest.copy(), values))

    def with_cases(self, base: CaseBase, results: Results) -> Retrieved:
        selection = base.cases.select(results.hits.positions)
        ids, cases = selection.ids(), selection.all_values(self.fields)
        if base.schema.id_column in cases:
            cases[base.schema.id_column] = ids
        return Retrieved(self.model_version, results, ids, cases)


def retrieve(
    base: CaseBase, queries: Queries, options: Options, version: Version | None = None
) -> Retrieved:
    return Retrieval.of(base, options, version).answer(base, queries)


def _asks_for_the_unseen(where: Any, schema: Schema) -> bool:
    """Whether a filter needs a value for an attribute that is still to come, and is no typo."""
    known, each = [*schema.attributes, schema.id_column], named_values(where)
    return bool(each) and all(
        any(name not in known and not suggest(name, known, 0.8) for name in values)
        for values in each
    )


def _watched(schema: Schema) -> list[str]:
    return [name for name in schema.compared if schema.attributes[name] in WATCHED_TYPES]


def _drop_novel(results: Results, novelties: Floats, most: float) -> None:
    """Novelty rises with distance, so a query that loses a hit has no more to come."""
    counts, is_kept = results.hits.counts, novelties <= most
    results.hits, results.novelties = only(results.hits, is_kept), novelties[is_kept].tolist()
    for place in np.flatnonzero(results.hits.counts < counts).tolist():
        results.truncated[place] = False
        if results.next_pages:
            results.next_pages[place] = None


def count_search(base: CaseBase, results: Results) -> None:
    searched = len(results.truncated) * base.cases.count
    base.activity["searched_cases"] += searched
    base.activity["scanned_cases"] += min(results.scanned, searched)


def most_at_once(base: CaseBase, queries: Sequence[Query], options: Options) -> int:
    """How many of these queries can share one batch without delaying each other noticeably."""
    is_quick = (
        (options.k <= _FEW_HITS if options.k else options.radius is None)
        and not (options.distinct or options.diversity or options.max_novelty)
        and all(query.is_plain for query in queries)
        and base.distance(base.version(options.profile, options.model)).has_fixed_terms
    )
    return _QUICKLY_SEARCHED // max(base.cases.count, 1) if is_quick else 1


def compare(base: CaseBase, query: Query, case_id: str, options: Options) -> Retrieved:
    """Returns the case as the query's only hit, with its explanation.

    Under a model that only orders cases, the distance is the mean with that model's weights.
    """
    if query.unlike:
        raise InvalidArgument("unlike drops hits, and changes no distance. Leave it out.", "query")
    reads.positions_of(base, [case_id], "id")
    version = base.version(options.profile, options.model)
    options = options._replace(explain=True, where={base.schema.id_column: case_id})
    if not version.model.has_distance and options.weights is None:
        names = base.fits[version.fit].measures
        options = options._replace(weights=dict(zip(names, version.model.weights, strict=True)))
    return retrieve(base, [query._replace(examples_may_be_hits=True)], options, version)


def _fields(base: CaseBase, fields: Sequence[str] | None) -> Sequence[str]:
    if fields is None:
        return [base.schema.id_column, *base.schema.attributes]
    for name in fields:
        if name != base.schema.id_column:
            base.schema.type_of(name, "The list of fields", "fields")
    return fields
