"""Ranges, alternatives, examples and pages on the flights, beside a plain query."""

import time
from collections.abc import Iterator

import numpy as np

import likewise
from benchmarks.report import Row, medians, within
from benchmarks.serving import read
from benchmarks.tables import flights, queries_near

_QUERIES = 300


def run() -> Iterator[Row]:
    table, random = flights(), np.random.default_rng(0)
    with likewise.testing.server() as client:
        cases = client.create("flights", table.assign(id=range(len(table))))
        time.sleep(3)  # for the checkpoint that follows an import
        plain, ids = queries_near(table, _QUERIES), random.integers(len(table), size=(_QUERIES, 3))

        def asking(**changes) -> list[dict]:
            return [{"query": query | {n: f(query) for n, f in changes.items()}} for query in plain]

        def any_of(name: str) -> list[dict]:
            values = table[name].dropna().to_numpy()
            return asking(**{name: lambda query: {"$in": [query[name], *random.choice(values, 2)]}})

        def page_ten(query: dict) -> dict:
            return {"query": query, "after": cases.retrieve(query, k=90, fields=[]).cursor}

        alike = [
            [hit.id for hit in cases.retrieve(query, k=1000, fields=[])[::400]] for query in plain
        ]
        miles = asking(
            distance=lambda q: {"$gte": q["distance"] - 200, "$lte": q["distance"] + 200}
        )
        for work, requests, target in [
            ("a range", miles, 2),
            ("three alternatives of a category", any_of("dest"), 2),
            ("three alternatives of a number", any_of("dep_time"), 2),
            ("three examples that are alike", [{"like": three} for three in alike], 4),
            ("three random examples", [{"like": three} for three in ids], 4),
            ("the tenth page", [*map(page_ten, plain)], 3),
            ("like one, unlike another", [{"like": a, "unlike": b} for a, b, _ in alike], None),
            ("distinct destinations", [{"query": q, "distinct": "dest"} for q in plain], None),
            ("diversity 0.3", [{"query": q, "diversity": 0.3} for q in plain], None),
        ]:
            ours, usual = medians(
                *((lambda how: read(cases.retrieve(**how)), each) for each in (requests, asking()))
            )
            row = within(work, ours, "a plain query", usual, target or 0)
            yield row if target else row._replace(target="", met=None)
