"""Diagnosis by dialogue: given what is known, what to ask for next."""

import numpy as np

from likewise_server.engine.state import CaseBase
from likewise_server.measures.local import asked_of
from likewise_server.reuse import dialogue
from likewise_server.runtime.limits import current_limits
from likewise_server.search.pipeline import in_chunks
from likewise_server.search.planning import plan_for
from likewise_server.search.queries import elaborate_among
from likewise_server.search.request import Options, Query
from likewise_server.search.validation import check_options
from likewise_server.service.queries import reads


def next_attributes(base: CaseBase, query: Query, options: Options) -> list[str]:
    """The attributes that the query does not name, the most useful to ask for first.

    An attribute that the query gives as missing has been asked for already, and is left out.
    """
    check_options(options, current_limits())
    elaborate_among([query], current_limits())
    if not base.fits:
        return []
    snapshot = base.snapshot(base.version(options.profile, options.model))
    distance, where = snapshot.distance.measurable(), reads.filter_of(base, options.where)
    known, values = {*query.values}, base.schema.comparable(query.values)
    if query.like or any(asked_of(m, values) is not None for m in distance.measures.values()):
        nearest = Options(k=dialogue.CASES, where=where)
        plan = plan_for(snapshot._replace(distance=distance), nearest)
        (((checked,), found),) = in_chunks(plan, [query])
        _, distances, positions = found.hits
        known = known.union(*(anchor.values for anchor in checked.anchors))
    else:
        positions = base.cases.oldest_first(base.cases.matching(where))
        positions = np.random.default_rng(0).permutation(positions)[: dialogue.CASES]
        distances = np.zeros(len(positions))
    return dialogue.by_usefulness(distance, base.cases.select(positions), distances, known)
