"""Conformal prediction: how far to trust an answer, from how far off held-out answers were."""

from collections.abc import Sequence
from typing import Any

from likewise_server.cases.types import AttributeType
from likewise_server.models.effects import class_name
from likewise_server.reuse.calibration.candidates import Candidates
from likewise_server.reuse.calibration.conformal import (
    HeldOutPrediction,
    Uncertainty,
    Vicinity,
    vicinity_size,
)
from likewise_server.reuse.calibration.intervals import Intervals

__all__ = ["Calibration", "HeldOutPrediction", "Uncertainty", "Vicinity", "vicinity_size"]

Calibration = Candidates | Intervals


def calibrated(predictions: Sequence[HeldOutPrediction], kind: AttributeType) -> Calibration:
    is_vote = not predictions or predictions[0].vicinity.numbers is None
    return Candidates(predictions, kind) if is_vote else Intervals(predictions)


def holds(offered: Uncertainty, truth: Any, kind: AttributeType) -> bool:
    """Whether the interval or the candidates contain the truth."""
    if offered.interval:
        rounding = 1e-12 * abs(truth)  # A mean of equal numbers may differ from them by this.
        return bool(offered.interval[0] - rounding <= truth <= offered.interval[1] + rounding)
    return class_name(truth, kind) in (class_name(each, kind) for each in offered.candidates or ())
