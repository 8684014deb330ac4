"""Fits boosted trees to all the solved cases, with LightGBM, on top of the additive effects.

The trees start from half of those effects, and the result is mixed with the effects alone. The two
err in different ways, so the mix is better than either. The trees do not read the time, which is
left to one market index.
"""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from likewise_server.cases.summary import SIGMAS_A_MAD
from likewise_server.kernels.arrays import Bools, Floats, Ints
from likewise_server.learning.solved_cases import SolvedCases
from likewise_server.learning.supervised.additive import MOST_CLASSES
from likewise_server.learning.supervised.tree_inputs import Design, design_of
from likewise_server.learning.supervised.tree_targets import additive_scores, centred, targets_of
from likewise_server.models.effects import Effects
from likewise_server.models.trees import GREATEST_INPUT, NODE, Term, Trees

FEWEST_CASES = 300

_HEAD_START = 0.5  # the share of the additive effects that the trees start from
_SHARE_OF_TREES = 0.75  # in the mix
_ROUNDS, _MOST_TREES = 300, 600  # Every tree makes each prediction slower.
_PATIENCE = 25  # Boosting stops after so many rounds without a gain on the held-out cases.
_LEAST_GAIN = 0.02  # of the loss; trees that gain less over the additive effects are dropped
_MOST_HELD_OUT = 20_000
_CASES_A_LEAF, _LEAVES = 1000, (31, 127)
_CELLS_FOR_THREADS, _MOST_THREADS = 1_000_000, 8
_SETTINGS = {
    "min_data_in_leaf": 5,
    "feature_fraction": 0.5,
    "lambda_l2": 3,
    "alpha": 1.5,  # where the Huber loss turns linear, in deviations of the additive residuals
    "monotone_constraints_method": "intermediate",
    "metric": "none",
    "deterministic": True,
    "force_col_wise": True,
    "verbosity": -1,
}


class Boosted(NamedTuple):
    """Each fold's additive effects with trees added, and the best number of boosting rounds."""

    folds: list[Effects]
    rounds: int
    gain: float  # the share of the additive effects' held-out loss that the trees remove


def obstacle() -> str:
    """Returns why LightGBM cannot run on this machine, or "" if it can."""
    try:
        import lightgbm  # noqa: F401
    except OSError:
        return (
            "It would be more accurate with trees, which need OpenMP: install libomp with "
            "Homebrew, or libgomp with the system's packages."
        )
    return ""


def applies_to(cases: SolvedCases) -> bool:
    if len(cases) < FEWEST_CASES:
        return False
    if cases.is_numeric:
        return bool(np.abs(cases.table.column(cases.solution).numbers()).max() < GREATEST_INPUT)
    return len(cases.solution_counts) <= MOST_CLASSES


def boost_folds(cases: SolvedCases, additives: Sequence[Effects]) -> Boosted | None:
    """Adds trees to each fold's additive effects. None if that does not help the held-out cases.

    All the folds stop at the same round, so that none is tuned to its own held-out cases.
    """
    made = [
        _Run.of(cases, effects, cases.split.may_teach(cases.folds, fold), cases.folds == fold)
        for fold, effects in enumerate(additives)
    ]
    if not all(made):
        return None
    runs, losses = [run for run in made if run], list[float]()
    while len(losses) < runs[0].most_rounds and len(losses) - _best(losses) < _PATIENCE:
        losses.append(sum(run.step() for run in runs))
    before = sum(run.additive_loss for run in runs)
    if min(losses) >= (1 - _LEAST_GAIN) * before:
        return None
    return Boosted(
        [run.effects(_best(losses)) for run in runs], _best(losses), 1 - min(losses) / before
    )


def boost(cases: SolvedCases, additive: Effects, rounds: int) -> Effects:
    """Boosts the effects on all the cases, which bear a few more rounds than a fold's do."""
    run = _Run.of(cases, additive, np.ones(len(cases), np.bool_), np.zeros(len(cases), np.bool_))
    if run is None:
        return additive
    for _ in range(rounds := min(round(1.2 * rounds), run.most_rounds)):
        run.booster.update()
    return run.effects(rounds)


def _best(losses: Sequence[float]) -> int:
    return int(np.argmin(losses)) + 1 if losses else 0


@dataclass
class _Run:
    """One booster. Its scores are in units of `unit`, as [case, output]."""

    booster: Any
    additive: Effects
    terms: list[Term]
    time: str | None
    ranges: dict[str, tuple[float, float]]  # of the numbers that the trees have seen
    unit: float
    most_rounds: int
    truths: Floats  # of the held-out cases
    plain: Floats  # the held-out cases' scores under the additive effects alone

    @classmethod
    def of(
        cls, cases: SolvedCases, additive: Effects, is_taught: Bools, is_held_out: Bools
    ) -> "_Run | None":
        import lightgbm  # slow to import

        targets, (market, rest) = targets_of(cases, additive), additive_scores(cases, additive)
        taught, held_out = (
            np.flatnonzero(m & ~np.isnan(targets)) for m in (is_taught, is_held_out)
        )
        held_out, unit, outputs = held_out[:_MOST_HELD_OUT], 1.0, rest.shape[1]
        if len(taught) < FEWEST_CASES // 4 or (is_held_out.any() and not len(held_out)):
            return None
        if cases.is_numeric:
            residuals = (targets - market[:, 0] - rest[:, 0])[taught]
            deviations = np.abs(residuals - np.median(residuals))
            unit = max(SIGMAS_A_MAD * float(np.median(deviations)), deviations.mean() / 2) or 1.0
            targets, market, rest = targets / unit, market / unit, rest / unit
        start, plain = (
            centred(market + share * rest, targets, taught, cases.is_numeric)
            for share in (_HEAD_START, 1)
        )
        design = design_of(cases, targets - market[:, 0] * cases.is_numeric, taught)
        if not design.terms:
            return None
        most_rounds = min(_ROUNDS, _MOST_TREES // outputs)
        settings = _settings(cases, design, len(taught), outputs, most_rounds)

        def dataset(rows: Ints, **more: Any) -> Any:
            return lightgbm.Dataset(
                design.inputs[rows], targets[rows], init_score=start[rows].squeeze(), **more
            )

        booster = lightgbm.Booster(settings, known := dataset(taught, params=settings))
        if len(held_out):
            booster.add_valid(dataset(held_out, reference=known), "held out")
        time, numbers = cases.schema.time, [e.attribute for e in additive.effects if e.knots]
        ranges = {
            name: (float(np.nanmin(own)), float(np.nanmax(own)))
            for name in numbers
            if name != time
            and not np.isnan(own := cases.table.column(name).numbers()[taught]).all()
        }
        return cls(
            booster,
            additive,
            design.terms,
            time,
            ranges,
            unit,
            most_rounds,
            targets[held_out],
            plain[held_out],
        )

    @property
    def additive_loss(self) -> float:
        return self._loss(self.plain)

    def step(self) -> float:
        """Adds a round of trees, and returns the mix's loss on the held-out cases."""
        self.booster.update()

        def of_mix(predicted: Floats, _: object) -> tuple[str, float, bool]:
            scores: Floats = predicted.reshape(self.plain.shape)
            if self.additive.classes:  # LightGBM gives probabilities.
                scores = np.log(
                    scores.clip(1e-15) / (1 if scores.shape[1] > 1 else 1 - scores + 1e-15)
                )
            return (
                "",
                self._loss(_SHARE_OF_TREES * scores + (1 - _SHARE_OF_TREES) * self.plain),
                False,
            )

        return float(self.booster.eval_valid(of_mix)[0][2])

    def effects(self, rounds: int) -> Effects:
        dumped = self.booster.dump_model(num_iteration=rounds)["tree_info"]
        nodes = [_nodes(each["tree_structure"], _SHARE_OF_TREES * self.unit) for each in dumped]
        trees = Trees.of(self.terms, self.plain.shape[1], nodes)
        # Trees are level beyond the cases, so there the trends stay whole.
        kept = self.additive.extended_to(self.ranges).scaled(
            1 - _SHARE_OF_TREES * (1 - _HEAD_START), 1, self.time
        )
        return kept.changed(trees=trees)

    def _loss(self, scores: Floats) -> float:
        """The summed absolute error or log loss."""
        if not self.additive.classes:
            return self.unit * float(np.abs(scores[:, 0] - self.truths).sum())
        scores = scores if scores.shape[1] > 1 else np.column_stack([0 * scores, scores])
        own = scores[np.arange(len(scores)), self.truths.astype(int)]
        return float((np.logaddexp.reduce(scores, axis=1) - own).sum())


def _settings(
    cases: SolvedCases, design: Design, count: int, outputs: int, rounds: int
) -> dict[str, Any]:
    is_large = count * design.inputs.shape[1] > _CELLS_FOR_THREADS
    leaves = int(np.clip(count // _CASES_A_LEAF, *_LEAVES))
    directions = {"up": 1, "down": -1, None: 0}
    constraints = [
        directions[cases.schema.monotone.get(term.name)]
        for term in design.terms
        for _ in range(term.width)
    ]
    return _SETTINGS | {
        "objective": "huber" if cases.is_numeric else "multiclass" if outputs > 1 else "binary",
        "num_class": outputs,
        "learning_rate": 0.1 * (_ROUNDS / rounds) ** 0.5,
        "num_leaves": leaves,
        "max_depth": leaves.bit_length() + 3,
        "monotone_constraints": constraints if any(constraints) else [],
        "num_threads": min(os.cpu_count() or 1, _MOST_THREADS) if is_large else 1,
    }


def _nodes(root: Mapping[str, Any], factor: float) -> NDArray[Any]:
    """Lays one of LightGBM's trees out level by level, with its leaves multiplied by `factor`."""
    waiting, nodes = [root], list[tuple[Any, ...]]()
    for node in waiting:
        if "leaf_value" in node:
            nodes.append((factor * node["leaf_value"], 0, 0, 0))
            continue
        # The inputs are float32, so the next float32 down parts them as the threshold does.
        limit = np.float32(min(node["threshold"], 2 * GREATEST_INPUT))
        limit = np.nextafter(limit, -np.inf) if float(limit) > node["threshold"] else limit
        missing_left = node["default_left"] if node["missing_type"] == "NaN" else limit >= 0
        nodes.append((limit, node["split_feature"], len(waiting), missing_left))
        waiting += node["left_child"], node["right_child"]
    return np.array(nodes, NODE)
