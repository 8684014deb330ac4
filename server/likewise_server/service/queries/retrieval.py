"""Retrieval: a search under a profile's model, and the values of its hits."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from likewise_server.engine.state import CaseBase, Version
from likewise_server.errors import InvalidArgument
from likewise_server.runtime.limits import current_limits
from likewise_server.search.merge import no_hits
from likewise_server.search.pipeline import search
from likewise_server.search.request import Options, Query, Results
from likewise_server.search.validation import check_options
from likewise_server.service.queries import reads
from likewise_server.service.queries.replies import ReplySize

_FEW_HITS = 100
_QUICKLY_SEARCHED = 4_000_000  # cases: about 10 ms, if the index rules none out


class Retrieval(NamedTuple):
    """A search's options, and those that only a case base can resolve."""

    options: Options
    where: Any = None  # as written; compiled, it becomes that of the options
    profile: str = ""
    model: int | None = None
    fields: Sequence[str] | None = None


class Retrieved(NamedTuple):
    """`ids` and each column of `cases` have an entry for each of the results' hits."""

    model_version: int
    results: Results
    ids: list[str]
    cases: reads.Columns


def retrieve(
    base: CaseBase, queries: Sequence[Query], retrieval: Retrieval, version: Version | None = None
) -> Retrieved:
    """Under that version, or the one that `retrieval` names."""
    options, limits = retrieval.options, current_limits()
    if not base.fits:
        check_options(options._replace(limits=limits), queries)
        return Retrieved(0, Results(no_hits(len(queries)), [False] * len(queries)), [], {})
    version = version or base.version(retrieval.profile, retrieval.model)
    snapshot, fields = base.snapshot(version), _fields(base, retrieval.fields)
    where = reads.filter_of(base, retrieval.where)
    measures = snapshot.distance.measures.values() if options.explain else ()
    size = ReplySize(base, fields, [name for measure in measures for name in measure.attributes])
    options = options._replace(where=where, limits=limits, admit=size.add_hits)
    results, searched = search(snapshot, queries, options), len(queries) * base.cases.count
    base.activity["searched_cases"] += searched
    base.activity["scanned_cases"] += min(results.scanned, searched)
    selection = base.cases.select(results.hits.positions)
    ids, cases = selection.ids(), selection.all_values(fields)
    if base.schema.id_column in cases:
        cases[base.schema.id_column] = ids
    return Retrieved(version.number, results, ids, cases)


def most_at_once(base: CaseBase, queries: Sequence[Query], retrieval: Retrieval) -> int:
    """So many of these queries are so soon over that none would mind waiting for the others."""
    options = retrieval.options
    is_quick = (
        (options.k <= _FEW_HITS if options.k else options.radius is None)
        and not (options.distinct or options.diversity)
        and all(query.is_plain for query in queries)
        and base.distance(base.version(retrieval.profile, retrieval.model)).has_fixed_terms
    )
    return _QUICKLY_SEARCHED // max(base.cases.count, 1) if is_quick else 1


def compare(base: CaseBase, query: Query, case_id: str, retrieval: Retrieval) -> Retrieved:
    """That case as the query's one hit. A model with no distances gives those of its weights."""
    if query.unlike:
        raise InvalidArgument("unlike drops hits, and changes no distance. Leave it out.", "query")
    reads.positions_of(base, [case_id], "id")
    version = base.version(retrieval.profile, retrieval.model)
    options = retrieval.options._replace(explain=True, examples_may_be_hits=True)
    if not version.model.has_distance and options.weights is None:
        names = base.fits[version.fit].measures
        options = options._replace(weights=dict(zip(names, version.model.weights, strict=True)))
    only_it = retrieval._replace(options=options, where={base.schema.id_column: case_id})
    return retrieve(base, [query], only_it, version)


def _fields(base: CaseBase, fields: Sequence[str] | None) -> Sequence[str]:
    if fields is None:
        return [base.schema.id_column, *base.schema.attributes]
    for name in fields:
        if name != base.schema.id_column:
            base.schema.type_of(name, "The list of fields", "fields")
    return fields
