"""A query's hits, a page at a time."""

from collections.abc import Sequence

from likewise_server.engine.journal import Journal
from likewise_server.engine.state import DEFAULT_PROFILE, CaseBase, State
from likewise_server.errors import FailedPrecondition, InvalidArgument, NotFound
from likewise_server.measures.declared import attributes_of
from likewise_server.search.request import Query
from likewise_server.service.queries.cursors import Cursor, digest, in_order
from likewise_server.service.queries.retrieval import Retrieval, Retrieved, retrieve


def page(
    journal: Journal, name: str, query: Query, retrieval: Retrieval, after: str
) -> tuple[State, Retrieved, str]:
    """The state that was read, the hits, and the next cursor, which is empty after the last.

    The options are `paged` ones.
    """
    state, cursor = journal.state, Cursor.parse(after) if after else None
    if cursor and cursor.revision > state.revision:  # another replica gave it
        state = journal.catch_up()
    base = state.case_base(name)
    if cursor:
        _check(base, query, retrieval, cursor)
        query = query._replace(examples=cursor.examples)
        options = retrieval.options._replace(after=cursor.after)
        retrieval = retrieval._replace(options=options, model=cursor.model)
    found = retrieve(base, [query], retrieval)
    return state, found, cursors_after(state, base, [query], retrieval, found)[0]


def cursors_after(
    state: State, base: CaseBase, queries: Sequence[Query], retrieval: Retrieval, found: Retrieved
) -> list[str]:
    """For each of the queries that found those hits."""
    cursors, search = [""] * len(queries), _order_of_hits(base, retrieval)
    for place, next_page in enumerate(found.results.next_pages):
        if next_page:
            (rank, examples), query = next_page, queries[place]
            if examples and not query.examples:
                version = base.version(retrieval.profile, found.model_version)
                read = attributes_of(base.fits[version.fit].measures)
                examples = {id_: {n: values[n] for n in read} for id_, values in examples.items()}
            seen = found.model_version, state.revision
            cursors[place] = Cursor(_digest(search, query), *seen, rank, examples).text()
    return cursors


def _order_of_hits(base: CaseBase, retrieval: Retrieval) -> tuple[object, ...]:
    """What decides it, besides the query. k, the fields and `explain` may change between pages."""
    options, profile = retrieval.options, retrieval.profile or DEFAULT_PROFILE
    maps = map(in_order, (options.boost, options.weights, retrieval.where))
    return base.uid, profile, options.radius, options.distinct, *maps


def _digest(search: tuple[object, ...], query: Query) -> str:
    return digest(search, in_order(query.values), query.like, query.unlike)


def _check(base: CaseBase, query: Query, retrieval: Retrieval, cursor: Cursor) -> None:
    if retrieval.options.diversity:
        raise InvalidArgument(
            "diversity chooses its hits as one set, so there is no page after them. Ask for a "
            "greater k instead.",
            "after",
        )
    is_same_model = retrieval.model in (None, cursor.model)
    if not is_same_model or cursor.search != _digest(_order_of_hits(base, retrieval), query):
        raise InvalidArgument(
            "after is the cursor of another query. Send the same query and options, but for k, "
            "fields and explain.",
            "after",
        )
    try:
        base.distance(base.version(retrieval.profile, cursor.model))
    except (NotFound, FailedPrecondition):
        raise FailedPrecondition(
            f"The cursor's model {cursor.model} is gone, or no longer suits the schema. Start "
            "again from the first page.",
            "after",
        ) from None
