"""Diagnosis by dialogue: given what is known, what to ask for next."""

import numpy as np

from likewise_server.engine.state import CaseBase
from likewise_server.measures.local import asked_of
from likewise_server.reuse import dialogue
from likewise_server.runtime.limits import current_limits
from likewise_server.search.pipeline import search
from likewise_server.search.request import Options, Query
from likewise_server.search.validation import check_options
from likewise_server.service.queries import reads
from likewise_server.service.queries.retrieval import Retrieval


def next_attributes(base: CaseBase, query: Query, retrieval: Retrieval) -> list[str]:
    """An attribute that the query gives as missing has been asked for already."""
    check_options(Options(limits=current_limits()), [query])
    if not base.fits:
        return []
    snapshot = base.snapshot(base.version(retrieval.profile, retrieval.model))
    distance, where = snapshot.distance.measurable(), reads.filter_of(base, retrieval.where)
    known, values = {*query.values}, base.schema.comparable(query.values)
    if query.like or any(asked_of(m, values) is not None for m in distance.measures.values()):
        options = Options(k=dialogue.CASES, where=where, keep_queries=True)
        found = search(snapshot._replace(distance=distance), [query], options)
        (_, distances, positions), known = found.hits, known.union(*found.queries[0])
    else:
        positions = base.cases.oldest_first(base.cases.matching(where))
        positions = np.random.default_rng(0).permutation(positions)[: dialogue.CASES]
        distances = np.zeros(len(positions))
    return dialogue.by_usefulness(distance, base.cases.select(positions), distances, known)
