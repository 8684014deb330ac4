"""A query's hits, a page at a time."""

from collections.abc import Sequence
from typing import NamedTuple

from likewise_server.engine.journal import Journal
from likewise_server.engine.state import DEFAULT_PROFILE, CaseBase
from likewise_server.errors import FailedPrecondition, InvalidArgument, NotFound
from likewise_server.measures.declared import attributes_of
from likewise_server.search.request import Options, Query
from likewise_server.service.queries.cursors import Cursor, digest, in_order
from likewise_server.service.queries.retrieval import Retrieved, retrieve


class Pages(NamedTuple):
    """One page of hits for each of some queries."""

    found: Retrieved
    revision: int
    cursors: Sequence[str] = ()  # For each query's next page; empty after its last page.


def pages(
    journal: Journal, name: str, queries: Sequence[Query], options: Options, after: str = ""
) -> Pages:
    """Gives each query's first page or, for one query, the page that follows the cursor `after`.

    `options.after` must be `FIRST_PAGE`. A cursor replaces it.
    """
    state, cursor = journal.state, Cursor.parse(after) if after else None
    if cursor and cursor.revision > state.revision:  # The cursor is from a replica that is ahead.
        state = journal.catch_up()
    base = state.case_base(name)
    if cursor:
        _check(base, queries[0], options, cursor)
        queries = [queries[0]._replace(examples=cursor.examples)]
        options = options._replace(after=cursor.after, model=cursor.model)
    found = retrieve(base, queries, options)
    cursors, search = [""] * len(queries), _order_of_hits(base, options)
    for place, next_page in enumerate(found.results.next_pages):
        if next_page:
            (rank, examples), query = next_page, queries[place]
            if examples and not query.examples:
                version = base.version(options.profile, found.model_version)
                read = attributes_of(base.fits[version.fit].measures)
                examples = {id_: {n: values[n] for n in read} for id_, values in examples.items()}
            seen = found.model_version, state.revision
            cursors[place] = Cursor(_digest(search, query), *seen, rank, examples).text()
    return Pages(found, state.revision, cursors)


def _order_of_hits(base: CaseBase, options: Options) -> tuple[object, ...]:
    """Everything besides the query and the model that decides the order of the hits.

    It leaves out k, the fields and `explain`, which may change between pages.
    """
    profile = options.profile or DEFAULT_PROFILE
    maps = map(in_order, (options.boost, options.weights, options.where, options.within))
    rules = options.earlier, options.exclude
    return base.uid, profile, options.radius, options.distinct, *rules, *maps


def _digest(search: tuple[object, ...], query: Query) -> str:
    return digest(search, in_order(query.values), query.like, query.unlike)


def _check(base: CaseBase, query: Query, options: Options, cursor: Cursor) -> None:
    if options.diversity:
        raise InvalidArgument(
            "diversity chooses its hits as one set, so there is no page after them. Ask for a "
            "greater k instead.",
            "after",
        )
    is_same_model = options.model in (None, cursor.model)
    if not is_same_model or cursor.search != _digest(_order_of_hits(base, options), query):
        raise InvalidArgument(
            "after is the cursor of another query. Send the same query and options, but for k, "
            "fields and explain.",
            "after",
        )
    try:
        base.distance(base.version(options.profile, cursor.model))
    except (NotFound, FailedPrecondition):
        raise FailedPrecondition(
            f"The cursor's model {cursor.model} is gone, or no longer suits the schema. Start "
            "again from the first page.",
            "after",
        ) from None
