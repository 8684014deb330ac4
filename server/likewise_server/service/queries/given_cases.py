"""Scores a model on solved cases that a caller gives, which are not stored."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from likewise_server.cases.batches import batch_of, encode, is_blank
from likewise_server.cases.table import Table
from likewise_server.cases.twins import fingerprints
from likewise_server.engine.state import CaseBase, Version
from likewise_server.errors import InvalidArgument, show
from likewise_server.reuse.calibration import holds
from likewise_server.reuse.estimates import Estimate
from likewise_server.reuse.evaluation import CASES
from likewise_server.reuse.methods import default_k
from likewise_server.reuse.report import Report
from likewise_server.reuse.scores import Scores, baseline_of
from likewise_server.reuse.segments import attribute_for
from likewise_server.runtime.limits import current_limits
from likewise_server.search.request import Options, Query
from likewise_server.service.queries.prediction import Predictor, check_coverage, solution_of
from likewise_server.service.queries.reports import in_segments, is_start, on_nominal_solutions

_MANY_STORED = 0.05


def on_given(
    base: CaseBase, version: Version, rows: Sequence[Mapping[str, Any]], coverage: float, by: str
) -> Report:
    """Scores the predictions that a caller would get for solved cases, which are not stored."""
    solution, schema = solution_of(base), base.schema
    check_coverage(coverage)
    current_limits().check("batch_queries", len(rows), "There are {} cases to score")
    name, kind = by and attribute_for(by, schema), schema.types[solution]
    table = encode(schema, [batch_of([{**row, schema.id_column: None} for row in rows])])
    places = np.flatnonzero(table.column(solution).present)
    if not len(places) or not base.solved_count:
        lacking = "None of the given cases" if base.solved_count else "No stored case"
        raise InvalidArgument(f"{lacking} has a {show(solution)}.", "cases")
    table, stored = table.take(places), base.cases.solved(solution)
    given = Given.of(base, table, usual_solution(base))
    live, held = given.scored(version, coverage)
    ids = [rows[place].get(schema.id_column) for place in places.tolist()]
    remarks = [*on_nominal_solutions(base)]
    names = [*schema.compared, solution]
    known = np.isin(fingerprints(table, names), base.cases.fingerprints(names)[stored])
    if known.mean() >= _MANY_STORED:
        remarks.append(
            f"A stored case equals {known.sum():,} of the {len(known):,} given. If they are the "
            "same cases, these figures are too good."
        )
    report = Report(
        version.number,
        solution,
        kind,
        None,
        [str(p + 1 if is_blank(id_) else id_) for p, id_ in zip(places, ids, strict=True)],
        given.truths,
        live,
        live if is_start(base, version) else given.scored(base.starting_version, None)[0],
        given.baseline,
        held,
        {default_k(base.distance(base.predicting(version))): live.error},
        remarks=remarks,
    )
    return in_segments(report, table.column(name).values(), name, base) if name else report


def usual_solution(base: CaseBase) -> Estimate:
    """The median or the commonest of a sample of the stored solutions."""
    stored = base.cases.solved(solution := solution_of(base))
    sample = base.cases.select(stored[:: len(stored) // CASES + 1])
    return baseline_of(sample.values(solution), base.schema.types[solution])


class Given(NamedTuple):
    """Solved cases that are not among those of `base`."""

    base: CaseBase
    queries: Sequence[Query]
    truths: Sequence[Any]
    guess: Estimate  # the answer for a case that the model cannot answer

    @classmethod
    def of(cls, base: CaseBase, table: Table, guess: Estimate) -> "Given":
        return cls(base, _queries(table, base), table.column(solution_of(base)).values(), guess)

    @property
    def baseline(self) -> Scores:
        kind = self.base.schema.types[solution_of(self.base)]
        return Scores.of([self.guess] * len(self.truths), self.truths, kind)

    def scored(self, version: Version, coverage: float | None) -> tuple[Scores, list[bool]]:
        """Returns the scores, and whether each interval held."""
        base, queries, truths, guess = self
        kind, held = base.schema.types[solution_of(base)], {}
        estimates = [guess] * len(truths)
        askable = [place for place, query in enumerate(queries) if _can_ask(base, version, query)]
        predictor = Predictor.of(base, Options(), "", coverage, version)
        found = predictor.predict(base, [queries[n] for n in askable], hits=False, is_watched=False)
        for place, prediction in zip(askable, found, strict=True):
            estimate, offered = prediction.estimate, prediction.uncertainty
            if estimate.value is not None:
                estimates[place] = estimate
            if offered.interval or offered.candidates:
                held[place] = holds(offered, truths[place], kind)
        each = [held.get(place, False) for place in range(len(truths))] if held else []
        return Scores.of(estimates, truths, kind), each


def _queries(table: Table, base: CaseBase) -> list[Query]:
    columns = {
        n: table.column(n).values() for n in base.schema.attributes if n != base.schema.solution
    }
    rows = zip(*columns.values(), strict=True)
    return [
        Query({n: v for n, v in zip(columns, row, strict=True) if v is not None}) for row in rows
    ]


def _can_ask(base: CaseBase, version: Version, query: Query) -> bool:
    measures = base.fits[version.fit].measures.values()
    return any(query.values.keys() >= {*measure.attributes} for measure in measures)
