"""Searches the index for one query, with terms that are made for it. Any measure can take part."""

from typing import Any

import numpy as np

from likewise_server.models.forms import SUM
from likewise_server.search.executors import Executor, SegmentSearch, examples
from likewise_server.search.executors.probe import Probe
from likewise_server.search.executors.refinement import Refinement
from likewise_server.search.request import Hits


def _collect(search: SegmentSearch) -> Hits:
    request, (segment, _, revision, allowed), (query,), k, radii, scanned = search
    radius = radii.item(0)
    each = [[part for part in request.parts(anchor) if part.weight] for anchor in query.anchors]
    forms = [request.distance.model.form([part.place for part in parts]) for parts in each]
    form, parts = examples.mean_of(forms, each) if each[1:] else (forms[0], each[0])
    schema, rules = request.distance.schema, search.rules()
    probe = Probe(segment, revision, allowed, request.after, schema, form, parts, scanned, rules)
    terms: Any = probe.terms()
    if each[1:] and form.kind == SUM:
        terms = examples.bounded_together(parts, terms)
    if all(terms):
        distances, rows = probe.by_kernel(terms, k, radius)
    else:
        distances, rows = Refinement(probe, terms, k, radius).run(request.options.exact)
    return Hits(np.array([len(rows)]), distances, rows)


EXECUTOR = Executor(_collect)
