"""Local measures, one family a file. Importing a family registers its measures."""

from likewise_server.measures import (
    embeddings,
    graphs,
    numbers,
    places,
    sequences,
    sets,
    strings,
    symbols,
    taxonomies,
    text,
    vectors,
)

__all__ = [
    "embeddings",
    "graphs",
    "numbers",
    "places",
    "sequences",
    "sets",
    "strings",
    "symbols",
    "taxonomies",
    "text",
    "vectors",
]
