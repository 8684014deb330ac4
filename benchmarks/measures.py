"""Costly measures on 100,000 cases: an edit distance beside rapidfuzz, vectors beside faiss."""

from collections.abc import Iterator

import faiss
import numpy as np
from rapidfuzz import process
from rapidfuzz.distance import Levenshtein

from benchmarks.report import Row, faster, medians, within
from benchmarks.tables import Engine, flights, queries_near

_CASES = 100_000
_QUERIES = 200


def run() -> Iterator[Row]:
    faiss.omp_set_num_threads(1)
    yield _strings()
    yield from _vectors()


def _strings() -> Row:
    random = np.random.default_rng(0)
    cheap = ["month", "day", "dep_time", "arr_delay", "carrier", "origin", "dest", "distance"]
    table = flights().sample(_CASES, random_state=0)[cheap]
    letters = np.array(list("abcdefghijklmnopqrstuvwxyz "))
    names = [
        "".join(random.choice(letters, random.integers(15, 40))) for _ in range(_CASES + _QUERIES)
    ]
    names, wanted = names[:_CASES], names[_CASES:]
    engine = Engine(
        {**{c: table[c].tolist() for c in cheap}, "name": names}, {"measures": {"name": "edit"}}
    )
    queries = [q | {"name": n} for q, n in zip(queries_near(table, _QUERIES), wanted, strict=True)]
    ours, theirs = medians(
        (lambda query: engine.nearest(engine.distance, query), queries),
        (lambda name: process.extract(name, names, scorer=Levenshtein.distance, limit=10), wanted),
    )
    return faster("8 flight attributes and an edit distance", ours, "rapidfuzz alone", theirs, 3)


def _vectors() -> Iterator[Row]:
    random, count = np.random.default_rng(0), _CASES + _QUERIES
    # Like sentence embeddings: 200 topics, within which vectors vary along a few directions.
    centres, directions = random.normal(size=(200, 384)), random.normal(size=(24, 384)) / 8
    vectors = (
        centres[random.integers(200, size=count)] + random.normal(size=(count, 24)) @ directions
    )
    vectors += 0.1 * random.normal(size=vectors.shape)
    columns = {f"x{n}": random.random(count) for n in range(5)} | {"v": list(vectors)}
    schema = {"attributes": {"v": "vector"}, "lengths": {"v": 384}}
    engine = Engine({name: values[:_CASES] for name, values in columns.items()}, schema)
    mixed = [
        {name: column[row].tolist() for name, column in columns.items()}
        for row in range(_CASES, count)
    ]
    singles = vectors.astype(np.float32)
    faiss.normalize_L2(singles)
    flat = faiss.IndexFlatIP(384)
    flat.add(singles[:_CASES])
    pool = engine.cases.segments[0].table.column("v").pool
    engine.measures["v"].prepared(pool, bytes).build_graph()
    alone = [{"v": query["v"]} for query in mixed]
    for query, single in zip(alone[:20], singles[_CASES:], strict=False):
        if set(engine.rows(engine.nearest(engine.distance, query))) != set(
            flat.search(single[None], 10)[1][0]
        ):
            raise SystemExit("the engine and faiss differ on a vector's nearest")
    for name, queries in (("a vector of 384 and 5 numbers", mixed), ("that vector alone", alone)):

        def search(query: dict, exact: bool) -> set[int]:
            return set(engine.nearest(engine.distance, query, exact=exact).positions.tolist())

        exact, rough, theirs = medians(
            (lambda query: search(query, True), queries),
            (lambda query: search(query, False), queries),
            (lambda single: flat.search(single, 10), singles[_CASES:, None]),
        )
        recall = np.mean([len(search(q, True) & search(q, False)) / 10 for q in queries])
        yield within(f"{name}, exact", exact, "faiss flat", theirs, 1.5)
        row = faster(
            f"{name}, exact=False, recall@10 {recall:.3f}", rough, "faiss flat", theirs, 10
        )
        yield row._replace(target=f"{row.target} at 0.95", met=row.met and recall >= 0.95)
