"""Searches the index for one query, with terms that are made for it. Any measure can take part."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np

from likewise_server.arrays import Floats, Ints
from likewise_server.models.distance import Part
from likewise_server.models.forms import SUM, Form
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
    (query,), radius, (segment, _, revision, allowed) = queries, float(radii[0]), view
    schema, (form, parts) = request.distance.schema, _form_and_parts(request, query)
    probe = Probe(segment, revision, allowed, request.after, schema, form, parts, scanned)
    terms: Any = probe.terms()
    if all(terms):
        distances, rows = probe.by_kernel(terms, k, radius)
    else:
        distances, rows = Refinement(probe, terms, k, radius).run(request.options.exact)
    return Hits(np.array([len(rows)]), distances, rows)


EXECUTOR = Executor(_collect)


def _form_and_parts(request: CheckedRequest, query: CheckedQuery) -> tuple[Form, list[Part]]:
    """Those of all its anchors, end to end."""
    each = [[part for part in request.parts(anchor) if part.weight] for anchor in query.anchors]
    forms = [request.distance.model.form([part.place for part in parts]) for parts in each]
    if len(each) == 1:
        return forms[0], each[0]
    parts = [*chain(*each)]
    if forms[0].kind == SUM:  # a mean of sums is a sum, and the kernel is quickest on those
        return forms[0], [part._replace(weight=part.weight / len(each)) for part in parts]
    return Form.mean_of(forms, [*map(len, each)]), parts
