"""The first stage of the learner `solutions`: the distance, k and adjustments from solved cases.

`learning/supervised/` fits the models. They are judged by the same `Evaluation` that writes the
user's report.
"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from likewise_server.cases.summary import Summary
from likewise_server.embeddings.recipes import Recipe
from likewise_server.embeddings.stored import Run
from likewise_server.errors import listing, show
from likewise_server.kernels.arrays import Ints
from likewise_server.learning.constraints import Constraints
from likewise_server.learning.inside_vectors import solved_vectors
from likewise_server.learning.learner import Learned
from likewise_server.learning.solved_cases import SolvedCases
from likewise_server.learning.splits import FEWEST_CASES
from likewise_server.learning.supervised import boosting
from likewise_server.learning.supervised.features import affordable_count
from likewise_server.learning.supervised.fitting import fit
from likewise_server.learning.supervised.sample import Sample
from likewise_server.measures.declared import attributes_of
from likewise_server.models.distance import Distance
from likewise_server.models.effects import Effects
from likewise_server.models.mean import Mean
from likewise_server.models.model import Model
from likewise_server.models.solutions import Solutions
from likewise_server.reuse.evaluation import CASES, KS, Evaluation, best_k
from likewise_server.reuse.held_out import HeldOut, Solved, affordable, fold_distances
from likewise_server.reuse.outliers import FEWEST_WITH_NOMINAL
from likewise_server.reuse.scores import Scores
from likewise_server.search.index.cases import Cases
from likewise_server.search.request import Snapshot

_FEWEST_TO_CALL_UNIQUE = 5
_MANY = 200
_FORESEEN = 0.2
_LARGE_GAIN = 0.1
_FEWEST_WITH_TREES, _SHARPNESS_WITH_TREES = 12, 0.55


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


def fit_base_model(
    cases: SolvedCases | None, start: Model, constraints: Constraints, ks: Sequence[int] = KS
) -> Learned:
    """Fits a base model. If it is no better than `start`, returns `start` with a note why."""
    if cases is None or obstacle(cases):
        return Learned(start, note=f"It cannot learn from solutions: {obstacle(cases)}")
    given, vectors = cases, dict(solved_vectors(cases))
    if (count := affordable_count(cases)) < len(cases):
        cases = cases.only(np.arange(count))
    evaluation = _evaluation(cases)
    if evaluation is None or not _has_enough_groups(cases, cases.rows_to_learn_from()):
        reason = f"It takes {FEWEST_CASES} solved cases that differ from each other to learn from."
        return Learned(start, note=reason)
    sample, numbers = Sample.of(cases, vectors), cases.table.column(cases.solution).numbers()
    if (usual := Summary.of(numbers) if cases.is_numeric else Summary()).nominal_count:
        ks = [k for k in ks if k >= FEWEST_WITH_NOMINAL]
    everyone = given.everyone or given
    may_boost = boosting.applies_to(everyone)
    remark = boosting.obstacle() if may_boost else ""
    # Fitting and boosting leave the GIL free, so they go on beside the evaluations, which do not.
    with ThreadPoolExecutor(1) as beside:
        whole = beside.submit(fit, sample, np.arange(len(sample)), constraints)
        fits = [fit(sample, rows, constraints) for rows in cases.rows_to_learn_from()]
        additives, richer = [each.effects for each in fits], None
        boosted = (
            beside.submit(boosting.boost_folds, everyone, additives)
            if may_boost and not remark
            else None
        )
        tried = _Tried.of([each.model(constraints) for each in fits], evaluation, ks)
        # Sales for $0 only spoil the fit, but claims that paid nothing may be worth predicting.
        if usual.nominal_count and _are_unforeseen(tried.scores, evaluation.held_out.truths, usual):
            return fit_base_model(given.above(usual.nominal), start, constraints, ks)
        if boosted and (found := boosted.result()):
            richer = beside.submit(boosting.boost, everyone, whole.result().effects, found.rounds)
            tried = _with_trees_if_better(tried, found, evaluation, ks)
        count = len(everyone) if tried.has_trees else len(sample)
        source = f"{count:,} " + f"of {cases.total:,} " * (count < cases.total) + "solved cases"
        if instead := _if_no_better(tried.scores, evaluation, start, source):
            return instead
    model, names = whole.result().model(constraints), [*cases.measures]
    note = f"It learned from {source}, and predicts from the nearest {tried.k}."
    if richer and tried.has_trees:
        model = _with_trees(model, richer.result())
        note += " Its adjustments use boosted trees."
    if mapped := whole.result().mapped:
        note += f" It learned a map inside {listing(names[place] for place in mapped)}."
    folds = [fold.model_copy(update={"k": tried.k}) for fold in tried.folds]
    model = model.model_copy(update={"k": tried.k, "folds": folds, "case_count": count})
    return Learned(model, note=f"{note} {remark}".strip())


class _Tried(NamedTuple):
    """The folds' models, with the k that suits them and their scores at that k."""

    folds: list[Solutions]
    k: int
    scores: Scores

    @classmethod
    def of(cls, folds: list[Solutions], evaluation: Evaluation, ks: Sequence[int]) -> "_Tried":
        first = evaluation.held_out.snapshot.distance
        by_k, _ = evaluation.by_k(fold_distances(first, folds), ks)
        k = best_k(by_k, is_strict=folds[0].has_trees)
        return cls(folds, k, by_k[k])

    @property
    def has_trees(self) -> bool:
        return self.folds[0].has_trees


def _with_trees_if_better(
    simple: _Tried, boosted: boosting.Boosted, evaluation: Evaluation, ks: Sequence[int]
) -> _Tried:
    folds = [*map(_with_trees, simple.folds, boosted.folds)]
    richer = _Tried.of(folds, evaluation, [k for k in ks if k >= _FEWEST_WITH_TREES])
    # The few held-out predictions need only not contradict a large gain on many more cases.
    if boosted.gain > _LARGE_GAIN and not simple.scores.beats(richer.scores):
        return richer
    return richer if richer.scores.loss < simple.scores.loss else simple


def _with_trees(model: Solutions, effects: Effects) -> Solutions:
    """Better adjustments make farther hits of use, so the weights fall off more slowly."""
    sharpness = _SHARPNESS_WITH_TREES * model.sharpness
    return model.model_copy(update={"effects": effects, "sharpness": sharpness})


def _if_no_better(
    learned: Scores, evaluation: Evaluation, start: Model, source: str
) -> Learned | None:
    """Returns what to use instead, if learning did not beat the baseline and the first model."""
    baseline, solution = evaluation.baseline, evaluation.held_out.solution
    starting = evaluation.scores([evaluation.held_out.snapshot.distance])
    beats_baseline = learned.beats(baseline)
    if not beats_baseline and not starting.beats(baseline):
        note = (
            f"Nothing was learned from {source}: on held-out ones, neighbours predict "
            f"{show(solution)} no better than {baseline.guess} does."
        )
        if starting.gain_over(baseline).clearly_worse and type(start) is Mean:
            note += f" So that it does no worse, it goes by as many as {_MANY} cases."
            return Learned(_cautious(start, solution), note=note)
        return Learned(start, note=note)
    if beats_baseline and learned.loss < starting.loss and learned.gain_over(starting).mean >= 0:
        return None
    note = f"What it learned from {source} was no better than the first model on held-out ones."
    return Learned(start, note=note)


def _are_unforeseen(scores: Scores, truths: Sequence[float], usual: Summary) -> bool:
    """Whether hardly any held-out case with a nominal solution was predicted to have one."""
    values, is_nominal = (
        np.array([each.value for each in scores.estimates]),
        np.array(truths) <= usual.nominal,
    )
    are_low = values[is_nominal] < np.median(truths) / 10
    return bool(are_low.sum() <= _FORESEEN * len(are_low))


def _has_enough_groups(cases: SolvedCases, rows: list[Ints]) -> bool:
    return all(len(np.unique(cases.groups[own])) > 1 for own in rows)


def _cautious(start: Model, solution: str) -> Solutions:
    """The starting weights, with so many equal hits that the answer stays near the baseline's."""
    return Solutions(
        weights=start.weights,
        solved_weights=start.weights,
        solution=solution,
        k=_MANY,
        reach=1,
        sharpness=0,
        effects=Effects(),
    )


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
    everyone = Solved(cases, cases.oldest_first(cases.matching()), solved.split)
    held_out = HeldOut.of(
        Snapshot("", cases, distance), everyone, affordable(CASES, cases, [distance])
    )
    return Evaluation(held_out) if len(held_out) >= FEWEST_CASES else None
