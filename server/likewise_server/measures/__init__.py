"""Local measures, one family a file. Importing a family registers its measures."""

from likewise_server.measures import numbers, symbols

__all__ = ["numbers", "symbols"]
