"""What the reports on held-out cases and on given cases have in common."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from likewise_server.engine.state import CaseBase, Version
from likewise_server.errors import show
from likewise_server.reuse.methods import is_numeric
from likewise_server.reuse.report import Report
from likewise_server.reuse.segments import segments_of
from likewise_server.service.queries.prediction import solution_of


def in_segments(report: Report, values: Sequence[Any], name: str, base: CaseBase) -> Report:
    segments = segments_of(values, name, base.schema)
    return replace(report, segments=[(value, report.only(rows)) for value, rows in segments])


def is_start(base: CaseBase, version: Version) -> bool:
    """Whether the version predicts with the schema's own model, apart from rounding errors."""
    model, start = base.predicting(version).model, base.fit.start
    same_rule = version.fit == base.fit.number and model.parameters() == start.parameters()
    return same_rule and np.allclose(model.weights, start.weights, rtol=1e-12, atol=0)


def on_nominal_solutions(base: CaseBase) -> Iterator[str]:
    solution = solution_of(base)
    if is_numeric(base.starting_distance) and (usual := base.cases.summary(solution)).nominal_count:
        amount = f"{usual.nominal:,.10g}" + " or less" * (usual.nominal > usual.least)
        yield (
            f"In {usual.nominal_count:,} of the cases, {show(solution)} is {amount}, far below the "
            "rest. They count little as hits, but the errors and the intervals include them. If "
            "they are no real solutions, empty them."
        )
