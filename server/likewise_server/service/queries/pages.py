"""A query's hits, a page at a time."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from likewise_server.engine.journal import Journal
from likewise_server.engine.state import DEFAULT_PROFILE, CaseBase
from likewise_server.errors import FailedPrecondition, InvalidArgument, NotFound
from likewise_server.measures.declared import attributes_of
from likewise_server.search.request import Options, Query
from likewise_server.service.queries.cursors import Cursor, digest, in_order
from likewise_server.service.queries.retrieval import Retrieval, Retrieved


class Pages(NamedTuple):
    """One page of hits for each of some queries."""

    found: Retrieved
    revision: int
    # For each query, what makes the cursor of its next page when it is wanted; None after the last.
    cursors: Sequence[Callable[[], str] | None] = ()


def pages_of(
    base: CaseBase, revision: int, retrieval: Retrieval, queries: Sequence[Query]
) -> Pages:
    """The retrieval's `options.after` is `FIRST_PAGE`, unless it goes on from a cursor."""
    found, options = retrieval.answer(base, queries), retrieval.options
    cursors: list[Callable[[], str] | None] = [None] * len(queries)
    for place, next_page in enumerate(found.results.next_pages):
        if next_page:
            (rank, examples), query = next_page, queries[place]
            if examples and not query.examples:
                version = base.version(options.profile, found.model_version)
                read = attributes_of(base.fits[version.fit].measures)
                examples = {id_: {n: values[n] for n in read} for id_, values in examples.items()}
            seen = found.model_version, revision, rank, examples
            cursors[place] = partial(_cursor, base.uid, options, query, *seen)
    return Pages(found, revision, cursors)


def next_page(journal: Journal, name: str, query: Query, options: Options, after: str) -> Pages:
    state, cursor = journal.state, Cursor.parse(after)
    if cursor.revision > state.revision:  # The cursor is from a replica that is ahead.
        state = journal.catch_up()
    base = state.case_base(name)
    _check(base, query, options, cursor)
    retrieval = Retrieval.of(base, options._replace(after=cursor.after, model=cursor.model))
    return pages_of(base, state.revision, retrieval, [query._replace(examples=cursor.examples)])


def _cursor(uid: str, options: Options, query: Query, *seen: Any) -> str:
    return Cursor(_digest(uid, options, query), *seen).text()


def _digest(uid: str, options: Options, query: Query) -> str:
    """A hash of everything besides the model that decides the order of the hits.

    It leaves out k, the fields and `explain`, which may change between pages.
    """
    profile = options.profile or DEFAULT_PROFILE
    maps = options.boost, options.weights, options.where, options.within
    rules = options.earlier, options.exclude, *(each and in_order(each) for each in maps)
    search = uid, profile, options.radius, options.distinct, *rules
    return digest(search, in_order(query.values), query.like, query.unlike)


def _check(base: CaseBase, query: Query, options: Options, cursor: Cursor) -> None:
    if options.diversity:
        raise InvalidArgument(
            "diversity chooses its hits as one set, so there is no page after them. Ask for a "
            "greater k instead.",
            "after",
        )
    is_same_model = options.model in (None, cursor.model)
    if not is_same_model or cursor.search != _digest(base.uid, options, query):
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
