"""A weighted mean learned from solved cases, with what it needs to predict from the hits."""

from typing import Self

import numpy as np

from likewise_server.cases.schema import Schema
from likewise_server.cases.twins import FOLDS
from likewise_server.kernels.arrays import Floats
from likewise_server.measures.measure import Remaining
from likewise_server.models.effects import Effects
from likewise_server.models.mean import Mean
from likewise_server.models.model import Model, model, normalised, replacements_to_json


@model("solutions")
class Solutions(Mean):
    """Each of the `k` nearest solved cases counts by (1 + distance / reach) ^ -sharpness."""

    solution: str
    k: int
    reach: float
    sharpness: float
    effects: Effects
    solved_weights: tuple[float, ...]  # the weights before any feedback moved them
    case_count: int = 0  # the number of solved cases that the model learned from
    folds: list["Solutions"] = []  # for each fold of the cases, a model learned without it

    def log_closeness(self, distances: Floats) -> Floats:
        return -self.sharpness * np.log1p(distances / self.reach)

    def check(self) -> None:
        super().check()
        self.effects.check()
        counts = {len(each.weights) for each in (self, *self.folds)} | {len(self.solved_weights)}
        if len(counts) > 1 or len(self.folds) > FOLDS or min(self.k, self.reach) <= 0:
            raise ValueError("its k, its reach or its folds are wrong")
        for fold in self.folds:
            fold.check()

    def check_reads(self, schema: Schema) -> None:
        super().check_reads(schema)
        self.effects.check_reads(schema.types)
        for fold in self.folds:
            fold.check_reads(schema)

    @property
    def learned_solution(self) -> str:
        return self.solution

    @property
    def learned_k(self) -> int:
        return self.k

    @property
    def solved_count(self) -> int:
        return self.case_count

    @property
    def adjusted_attributes(self) -> list[str]:
        return self.effects.all_attributes

    @property
    def has_trees(self) -> bool:
        return self.effects.trees is not None

    @property
    def fold_count(self) -> int:
        return len(self.folds) or FOLDS

    def time_index(self, schema: Schema) -> list[tuple[float, float]]:
        return schema.market or self.effects.levels(schema.time)

    def base_model(self) -> Self:
        return self.model_copy(update={"weights": self.solved_weights, "prediction_weights": ()})

    def fold_models(self) -> list[Model]:
        """Returns the folds' models, each changed by the factors that feedback applied here."""
        moved = np.array(self.weights) / np.maximum(self.solved_weights, 1e-300)
        return [fold.with_weights(moved * fold.weights) for fold in self.folds] or [self]

    def refitted(self, growth: Floats) -> Self:
        factors = self.own_growth(growth)
        solved = factors * self.solved_weights
        changes = {
            "weights": normalised(factors * self.weights),
            "solved_weights": normalised(solved),
            "reach": self.reach / float(solved.sum()),
            "folds": [fold.refitted(growth) for fold in self.folds],
        }
        return self.model_copy(update=changes)

    def without_erased(self, remaining: Remaining) -> Self:
        kept = [own and own.without_erased(remaining) for own in self._replacements]
        changes = {
            "replacements": replacements_to_json(kept),
            "effects": self.effects.without_erased(remaining, self.solution),
            "folds": [fold.without_erased(remaining) for fold in self.folds],
        }
        is_same = all(getattr(self, name) == new for name, new in changes.items())
        return self if is_same else self.model_validate({**self.model_dump(), **changes})
