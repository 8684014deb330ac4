"""Searches the index for one query, with terms that are made for it. Any measure can take part."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from likewise_server.arrays import Floats, Ints
from likewise_server.search.executors import Executor, SegmentView
from likewise_server.search.executors.probe import Probe
from likewise_server.search.executors.refinement import Refinement
from likewise_server.search.request import Hits
from likewise_server.search.validation import CheckedQuery, CheckedRequest


def _collect(
    request: CheckedRequest,
    view: SegmentView,
    queries: Sequence[CheckedQuery],
    k: int,
    radii: Floats,
    scanned: Ints,
) -> Hits:
    (query,), radius, distance = queries, float(radii[0]), request.distance
    parts = [part for part in request.parts(query) if part.weight]
    form = distance.model.form([part.place for part in parts])
    segment, start, revision, allowed = view
    left_out = query.left_out - start
    probe = Probe(segment, revision, allowed, left_out, distance.schema, form, parts, scanned)
    terms: Any = probe.terms()
    if all(terms):
        distances, rows = probe.by_kernel(terms, k, radius)
    else:
        distances, rows = Refinement(probe, terms, k, radius).run(request.options.exact)
    return Hits(np.array([len(rows)]), distances, rows)


EXECUTOR = Executor(_collect)
