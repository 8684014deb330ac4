"""Aggregations: from local distances to one distance. Importing one registers it."""

from likewise_server.models import extremes, mean, minkowski

__all__ = ["extremes", "mean", "minkowski"]
