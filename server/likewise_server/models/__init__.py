"""Aggregations: from local distances to one distance. Importing one registers it."""

from likewise_server.models import (
    ensemble,
    extremes,
    interaction,
    machines,
    mean,
    minkowski,
    shapes,
)

__all__ = ["ensemble", "extremes", "interaction", "machines", "mean", "minkowski", "shapes"]
