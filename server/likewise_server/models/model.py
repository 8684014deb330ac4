"""What a model is, and the register of their kinds."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
from pydantic import BaseModel, ConfigDict

from likewise_server.arrays import Floats


class Model(BaseModel):
    """Turns local distances into one distance. Its fields must be plain JSON data.

    In `local[case, measure]` and `weights[measure]`, a measure that the query does not use has
    the distance 0 and the weight 0, and the other weights sum to 1.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    kind: ClassVar[str]

    weights: tuple[float, ...]

    def distances(self, local: Floats, weights: Floats) -> Floats:
        raise NotImplementedError

    def shares(self, local: Floats, weights: Floats) -> Floats:
        """Each measure's part of each case's distance."""
        raise NotImplementedError

    def with_weights(self, weights: Floats) -> Self:
        return self.model_copy(update={"weights": normalised(weights)})

    def converted(self, growth: Floats) -> Self:
        """The model that ranks as this one does, once each scale has grown by that factor."""
        return self.with_weights(np.array(self.weights) * growth)

    def to_json(self) -> dict[str, Any]:
        return {"kind": self.kind, **self.model_dump(mode="json")}

    @staticmethod
    def from_json(stored: Mapping[str, Any]) -> "Model":
        return MODELS[stored["kind"]].model_validate(
            {key: value for key, value in stored.items() if key != "kind"}
        )


def normalised(weights: Floats) -> tuple[float, ...]:
    """Weights that sum to 1; equal ones if all are 0.

    >>> normalised(np.array([3.0, 1.0])), normalised(np.zeros(2))
    ((0.75, 0.25), (0.5, 0.5))
    """
    if not weights.any():
        weights = np.ones(len(weights))
    elif weights.max() > 1e150:
        weights = weights / weights.max()
    return tuple((weights / weights.sum()).tolist())


MODELS: dict[str, type[Model]] = {}

_M = TypeVar("_M", bound=type[Model])


def model(kind: str) -> Callable[[_M], _M]:
    """Registers a model under the name that the store uses."""

    def register(cls: _M) -> _M:
        cls.kind = kind
        MODELS[kind] = cls
        return cls

    return register
