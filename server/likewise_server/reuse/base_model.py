"""The first stage of the learner `solutions`: the distance, k and adjustments from solved cases.

`learning/supervised/` fits the models. They are judged by the same `Evaluation` that writes the
user's report.
"""

from dataclasses import replace

import numpy as np

from likewise_server.cases.twins import FOLDS
from likewise_server.embeddings.recipes import Recipe
from likewise_server.embeddings.stored import Run
from likewise_server.errors import listing, show
from likewise_server.learning.constraints import Constraints
from likewise_server.learning.inside_vectors import solved_vectors
from likewise_server.learning.learner import Learned
from likewise_server.learning.solved_cases import FEWEST_CASES, SolvedCases
from likewise_server.learning.supervised.features import affordable_count
from likewise_server.learning.supervised.fitting import fit
from likewise_server.learning.supervised.sample import Sample
from likewise_server.measures.declared import attributes_of
from likewise_server.models.distance import Distance
from likewise_server.models.model import Model
from likewise_server.reuse.evaluation import CASES, KS, Evaluation
from likewise_server.reuse.held_out import HeldOut, affordable, fold_distances
from likewise_server.search.index.cases import Cases
from likewise_server.search.request import Options, Snapshot

_FEWEST_TO_CALL_UNIQUE = 5


def obstacle(cases: SolvedCases | None) -> str:
    """Returns why no base model can be fitted to these cases, or "" if one can."""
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


def fit_base_model(cases: SolvedCases | None, start: Model, constraints: Constraints) -> Learned:
    """Fits a base model. If it is no better than `start`, returns `start` with a note why."""
    if cases is None or obstacle(cases):
        return Learned(start, note=f"It cannot learn from solutions: {obstacle(cases)}")
    vectors = dict(solved_vectors(cases))
    cases = cases.only(np.arange(affordable_count(cases)))
    evaluation = _evaluation(cases)
    if evaluation is None or np.bincount(cases.folds).max() > len(cases) - 2:
        reason = f"It takes {FEWEST_CASES} solved cases that differ from each other to learn from."
        return Learned(start, note=reason)
    sample, first = Sample.of(cases, vectors), evaluation.held_out.snapshot.distance
    others = (np.flatnonzero(cases.folds != fold) for fold in range(FOLDS))
    folds = [fit(sample, rows, constraints).model(constraints) for rows in others]
    by_k = evaluation.by_k(fold_distances(first, folds), KS)
    k, source = evaluation.best_k(by_k), f"{len(cases):,} solved cases"
    learned, starting = by_k[k], evaluation.scored(fold_distances(first))
    beats_baseline = learned.beats(evaluation.baseline)
    if not beats_baseline and not starting.beats(evaluation.baseline):
        note = (
            f"Nothing was learned from {source}: on held-out ones, neighbours predict "
            f"{show(cases.solution)} no better than {evaluation.guess} does."
        )
        return Learned(start, note=note)
    has_less_loss = evaluation.mean(learned.losses) < evaluation.mean(starting.losses)
    if not (beats_baseline and has_less_loss) or learned.gain_over(starting).mean < 0:
        note = f"What it learned from {source} was no better than the first model on held-out ones."
        return Learned(start, note=note)
    whole, names = fit(sample, np.arange(len(cases)), constraints), [*cases.measures]
    note = f"It learned from {source}, and predicts from the nearest {k}."
    if whole.mapped:
        note += f" It learned a map inside {listing(names[place] for place in whole.mapped)}."
    chosen = {"k": k, "folds": [fold.model_copy(update={"k": k}) for fold in folds]}
    model = whole.model(constraints).model_copy(update={**chosen, "case_count": len(cases)})
    return Learned(model, note=note)


def _evaluation(solved: SolvedCases) -> Evaluation | None:
    """Returns an evaluation on the sample, or None if too few cases can be held out.

    If the sample has all the solved cases, this holds out the same cases as the user's report.
    """
    distance = Distance(solved.schema, solved.measures, solved.start)
    table = solved.table.take(np.argsort(solved.ages))
    cases = Cases().written(table, 1, attributes_of(solved.measures))
    embeddings: dict[Recipe, list[Run]] = {}
    for run in solved.embeddings:
        embeddings.setdefault(run.recipe, []).append(run)
    cases = replace(cases, embeddings=embeddings)
    everyone, count = cases.oldest_first(cases.matching()), affordable(CASES, cases, [distance])
    snapshot = Snapshot("", cases, distance)
    held_out = HeldOut(snapshot, everyone, everyone, count, Options(), solved.split)
    return Evaluation(held_out) if len(held_out) >= FEWEST_CASES else None
