"""Learns the distance, k and the adjustments from solved cases; feedback moves on from there."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from likewise_server.cases.twins import FOLDS
from likewise_server.errors import listing, show
from likewise_server.learning.inside_vectors import solved_vectors
from likewise_server.learning.learner import (
    DEFAULT_LEARNER,
    Asked,
    Learned,
    Learner,
    learner,
    learner_named,
)
from likewise_server.learning.questions import Pool
from likewise_server.learning.solved_cases import FEWEST_CASES, SolvedCases
from likewise_server.learning.supervised.features import (
    GAP,
    Feature,
    Features,
    affordable_count,
    between,
    nearest,
)
from likewise_server.learning.supervised.fitting import fit
from likewise_server.learning.supervised.sample import Sample
from likewise_server.learning.supervised.validation import Validation, validate
from likewise_server.learning.training_set import TrainingSet
from likewise_server.models.model import Model
from likewise_server.models.solutions import Solutions

_FEWEST_TO_CALL_UNIQUE = 5
_KEPT = "It keeps what it had learned from the solved cases."


@learner(
    "solutions",
    "From solved cases: the distance, k and adjustments that predict best.",
    position=9,
    compared=False,
    compared_by_error=True,
)
class FromSolutions(Learner):
    learns_from_solutions = True
    builds_on_solutions = True

    def obstacle(self, training_set: TrainingSet) -> str:
        cases = training_set.solved
        if cases is None:
            return "it needs a solution attribute in which cases have different solutions."
        singles = int((cases.solution_counts == 1).sum())
        if cases.is_numeric or len(cases) < _FEWEST_TO_CALL_UNIQUE or singles <= len(cases) / 2:
            return ""
        is_prose = cases.schema.attributes[cases.solution] == "text"
        return (
            f"{show(cases.solution)} is {'prose' if is_prose else 'nearly unique'}: {singles:,} of "
            f"{len(cases):,} solved cases have one that no other has, so no neighbour could "
            "predict it. Name a class or a number as the solution, or teach with feedback."
        )

    def fit(self, training_set: TrainingSet) -> Learned:
        solved, earlier = training_set.solved, training_set.earlier
        if earlier is not None:
            model = earlier.without_feedback() if isinstance(earlier, Solutions) else None
            learned = Learned(model or _start(training_set), note=_KEPT if model else "")
        elif solved is None or self.obstacle(training_set):
            note = f"It cannot learn from solutions: {self.obstacle(training_set)}"
            learned = Learned(_start(training_set), note=note)
        else:
            learned = _from_solutions(solved, training_set)
        if not len(training_set):
            return learned
        moved = _MovedByFeedback(learned.model).fit(training_set)
        return learned._replace(model=moved.model, intervals=moved.intervals)

    def fit_folds(self, training_set: TrainingSet) -> list[Model]:
        model = self.fit(training_set).model
        return [*model.folds] if isinstance(model, Solutions) else [model] * FOLDS

    def for_folds(self, model: Model) -> Learner:
        if isinstance(model, Solutions):
            return _MovedByFeedback(model.without_feedback())
        return learner_named(DEFAULT_LEARNER)

    def ask(self, training_set: TrainingSet, pool: Pool, random: Generator) -> Asked:
        if isinstance(training_set.earlier, Solutions):
            training_set = replace(training_set, start=training_set.earlier.without_feedback())
        return super().ask(training_set, pool, random)

    def warm_up(self, training_set: TrainingSet) -> None:
        rows, features = np.arange(2), Features.of([Feature(GAP, np.zeros(2), 1.0)])
        between(features, rows, nearest(features, np.ones(1), rows, rows, 1))


@dataclass(frozen=True)
class _MovedByFeedback(Learner):
    """The default learner, with a model's weights as its start."""

    model: Model

    def fit(self, training_set: TrainingSet) -> Learned:
        return learner_named(DEFAULT_LEARNER).fit(replace(training_set, start=self.model))


def _start(training_set: TrainingSet) -> Model:
    return training_set.start.with_weights(training_set.starting_weights)


def _from_solutions(cases: SolvedCases, training_set: TrainingSet) -> Learned:
    vectors = dict(solved_vectors(cases))
    cases = cases.only(np.arange(affordable_count(cases)))
    folds, constraints = cases.folds, training_set.constraints
    if len(cases) < FEWEST_CASES or np.bincount(folds).max() > len(cases) - 2:
        reason = f"It takes {FEWEST_CASES} solved cases that differ from each other to learn from."
        return Learned(_start(training_set), note=f"{reason} It keeps the starting weights.")
    sample = Sample.of(cases, vectors)
    fits = [fit(sample, np.flatnonzero(folds != fold), constraints) for fold in range(FOLDS)]
    found = validate(sample, fits, folds)
    is_better, note = _verdict(sample, found)
    if not is_better:
        return Learned(_start(training_set), note=note)
    whole = fit(sample, np.arange(len(sample)), constraints)
    model, names = whole.model(found.k, constraints), [*cases.measures]
    if whole.mapped:
        note += f" It learned a map inside {listing(names[place] for place in whole.mapped)}."
    held_out = [each.model(found.k, constraints) for each in fits]
    return Learned(
        model.model_copy(update={"folds": held_out, "case_count": len(sample)}), note=note
    )


def _verdict(sample: Sample, found: Validation) -> tuple[bool, str]:
    """Whether the learned model is worth having, and why."""
    k, learned, best, starting, baseline = found
    cases, kept = f"{len(sample):,} solved cases", "so it keeps the starting weights."
    if not best.gain_over(baseline).clearly_better:
        guess = "the commonest solution" if sample.classes else "the median"
        return False, (
            f"Nothing was learned from {cases}: on held-out ones, neighbours predict "
            f"{show(sample.cases.solution)} no better than {guess} does, {kept}"
        )
    if learned.gain_over(starting).mean <= 0 or learned.errors.sum() > starting.errors.sum():
        return False, f"What it learned from {cases} was no better on held-out ones, {kept}"
    return True, f"It learned from {cases}, and predicts from the nearest {k}."
