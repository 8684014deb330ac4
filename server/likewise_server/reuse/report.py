"""What a user is told of a model's errors: the figures, and one verdict."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from likewise_server.cases.summary import Summary
from likewise_server.cases.types import AttributeType
from likewise_server.errors import show
from likewise_server.kernels.arrays import Floats, Ints
from likewise_server.learning.splits import FEWEST_CASES
from likewise_server.models.effects import class_name
from likewise_server.reuse.scores import Scores

_MISSES = 10
_MOST_CLASSES = 1000


class Predicted(NamedTuple):
    id: str
    solution: Any
    predicted: Any


class Ratios(NamedTuple):
    """An assessor's ratio study of predicted over true values, as the IAAO defines it."""

    median: float
    cod: float  # the mean deviation from the median ratio, in percent of that ratio
    prd: float  # above 1, dear cases are valued too low beside cheap ones
    prb: float  # the share by which the ratio changes when the value doubles
    within_10: float

    @classmethod
    def of(cls, predicted: Floats, truths: Floats) -> "Ratios | None":
        """Returns None if the ratios are too extreme to compute with."""
        with np.errstate(all="ignore"):
            ratios = predicted / truths
            median = np.median(ratios)
            sizes = np.log2((predicted / median + truths) / 2)
            sizes, deviations = sizes - sizes.mean(), (ratios - median) / median
            found = cls(
                float(median),
                float(100 * np.abs(deviations).mean()),
                float(ratios.mean() * truths.sum() / predicted.sum()),
                float(sizes @ deviations / (sizes @ sizes or 1)),
                float((np.abs(ratios - 1) <= 0.1 + 1e-12).mean()),
            )
        return found if np.isfinite(found).all() else None


@dataclass(frozen=True)
class Report:
    """Some solved cases, and how the model, the starting weights and the baseline did on them."""

    model_version: int
    solution: str
    solution_type: AttributeType
    split: str | None  # None if the caller gave the cases
    ids: Sequence[str]
    truths: Sequence[Any]
    live: Scores
    start: Scores  # the same object as `live`, if the model is the starting model
    baseline: Scores
    held: Sequence[bool]  # whether each interval held the truth; empty with too few cases
    by_k: Mapping[int, float] = field(default_factory=dict)
    leaks: Sequence[str] = ()
    without_leaks: Scores | None = None
    remarks: Sequence[str] = ()  # sentences that follow the verdict
    segments: Sequence[tuple[Any, "Report"]] = ()

    def only(self, rows: Ints) -> "Report":
        live = self.live.only(rows)
        return Report(
            self.model_version,
            self.solution,
            self.solution_type,
            self.split,
            [self.ids[row] for row in rows],
            [self.truths[row] for row in rows],
            live,
            live if self.start is self.live else self.start.only(rows),
            self.baseline.only(rows),
            [self.held[row] for row in rows] if self.held else [],
            leaks=self.leaks,
            without_leaks=self.without_leaks and self.without_leaks.only(rows),
        )

    @property
    def coverage(self) -> float | None:
        return float(np.mean(self.held)) if self.held else None

    @property
    def coverage_by_class(self) -> list[tuple[Any, float]]:
        """Each class with its coverage, the commonest first."""
        held, values = defaultdict(list), {}
        for truth, holds in zip(
            self.truths, () if self.live.is_numeric else self.held, strict=False
        ):
            name = class_name(truth, self.solution_type)
            values[name] = truth
            held[name].append(holds)
        names = sorted(held, key=lambda name: (-len(held[name]), name))[:_MOST_CLASSES]
        return [(values[name], float(np.mean(held[name]))) for name in names]

    @property
    def relative_error(self) -> float | None:
        if not self._is_positive:
            return None
        with np.errstate(over="ignore"):
            error = float((2 * (self.live.errors / np.array(self.truths, float))).mean())
        return error if np.isfinite(error) else None

    @property
    def ratios(self) -> Ratios | None:
        if not self._is_positive:
            return None
        predicted = [estimate.value for estimate in self.live.estimates]
        return Ratios.of(np.array(predicted, float), np.array(self.truths, float))

    @property
    def predictions(self) -> list[Predicted]:
        values = (estimate.value for estimate in self.live.estimates)
        return [*map(Predicted, self.ids, self.truths, values)]

    @property
    def worst(self) -> list[Predicted]:
        """The largest errors or, in a vote, the most confident wrong predictions."""
        sizes = self.live.errors
        if not self.live.is_numeric:
            sizes = sizes * [next(iter(each.shares.values()))[1] for each in self.live.estimates]
        predictions, order = self.predictions, np.argsort(-sizes, kind="stable")[:_MISSES]
        return [predictions[place] for place in order if sizes[place]]

    @property
    def verdict(self) -> tuple[str, str]:
        """The verdict as a word and as a sentence. Only two standard errors make a difference."""
        guess, number = f"always answering {self.live.guess}", self.model_version
        predicts = f"model {number} predicts {show(self.solution)}"
        if not self.live.beats(self.baseline) and len(self.ids) < FEWEST_CASES:
            return "unclear", f"So few cases cannot tell whether {predicts} better than {guess}."
        if not self.live.beats(self.baseline):
            # Sales for $0 or $1 have errors so large that they can hide what was learned.
            is_telling = self.split and not self._has_nominal
            opening = "Nothing was learned:" if is_telling else "On these cases,"
            return "nothing", f"{opening} {predicts} no better than {guess}."
        if self.start is self.live and not self.live.gain_over(self.baseline).clearly_better:
            return "unclear", (
                f"With the starting weights, model {number} errs about as often as {guess} "
                "does, but the shares of its votes say more."
            )
        if self.start is self.live:
            return "unclear", f"With the starting weights, {predicts} better than {guess}."
        if (gain := self.live.gain_over(self.start)).clearly_better:
            return "better", f"Learning helped: {predicts} better than the first model."
        if gain.clearly_worse:
            return "worse", f"Learning did harm: {predicts} worse than the first model."
        return "unclear", f"These cases cannot tell whether {predicts} better than the first model."

    @property
    def _has_nominal(self) -> bool:
        return self.live.is_numeric and Summary.of(np.array(self.truths, float)).nominal_count > 0

    @property
    def _is_positive(self) -> bool:
        return self.live.is_numeric and min(self.truths) > 0
