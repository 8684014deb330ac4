"""One query's hits, a page at a time."""

from likewise_server.engine.journal import Journal
from likewise_server.engine.state import CaseBase, State
from likewise_server.errors import FailedPrecondition, InvalidArgument, NotFound
from likewise_server.measures.declared import attributes_of
from likewise_server.search.request import Query
from likewise_server.service.queries.cursors import Cursor, digest
from likewise_server.service.queries.retrieval import Retrieval, Retrieved, retrieve


def page(
    journal: Journal, name: str, query: Query, retrieval: Retrieval, after: str
) -> tuple[State, Retrieved, str]:
    """The state that was read, the hits, and the next cursor, which is empty after the last."""
    state, cursor = journal.state, Cursor.parse(after) if after else None
    if cursor and cursor.revision > state.revision:  # another replica gave it
        state = journal.catch_up()
    base, options = state.case_base(name), retrieval.options._replace(paged=True)
    if cursor:
        _check(base, query, retrieval, cursor)
        query = query._replace(examples=cursor.examples)
        options = options._replace(after=cursor.after)
        retrieval = retrieval._replace(model=cursor.model)
    found = retrieve(base, [query], retrieval._replace(options=options))
    if not found.results.next_page:
        return state, found, ""
    rank, examples = found.results.next_page
    if examples and not cursor:
        version = base.version(retrieval.profile, found.model_version)
        read = attributes_of(base.fits[version.fit].measures)
        examples = {id_: {n: values[n] for n in read} for id_, values in examples.items()}
    search = _digest(base, query, retrieval)
    return state, found, Cursor(search, found.model_version, state.revision, rank, examples).text()


def _digest(base: CaseBase, query: Query, retrieval: Retrieval) -> str:
    """k, the fields and whether to explain may change from page to page."""
    options, profile = retrieval.options, base.profile(retrieval.profile).name
    how = options.radius, options.boost, options.weights, options.distinct, retrieval.where
    return digest(base.uid, profile, query.values, [*query.like], [*query.unlike], how)


def _check(base: CaseBase, query: Query, retrieval: Retrieval, cursor: Cursor) -> None:
    if retrieval.options.diversity:
        raise InvalidArgument(
            "diversity chooses its hits as one set, so there is no page after them. Ask for a "
            "greater k instead.",
            "after",
        )
    is_same_model = retrieval.model in (None, cursor.model)
    if not is_same_model or cursor.search != _digest(base, query, retrieval):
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
