"""Exports a model, without the words and labels that only deleted cases had."""

from typing import Any

from likewise_server.engine.state import CaseBase, Version
from likewise_server.models import portable
from likewise_server.models.distance import Distance
from likewise_server.service.writes.remaining import RemainingCases


def export_model(base: CaseBase, version: Version) -> dict[str, Any]:
    schema, remaining = base.distance(version).schema, RemainingCases(base)
    fit = base.fits[version.fit]
    measures = fit.without_words(remaining.lost_words([fit])).measures
    return portable.exported(Distance(schema, measures, version.model.without_erased(remaining)))
