"""Aggregations: from local distances to one distance. Importing one registers it."""

from likewise_server.models import mean

__all__ = ["mean"]
