"""Searches through the inverted index are those of a scan."""

import bm25s
import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics.pairwise import cosine_distances


def zipf_texts(count, seed, longest=30):
    random = np.random.default_rng(seed)
    sizes = random.integers(1, longest, count)
    return [" ".join(f"w{n}" for n in random.zipf(1.3, size) % 3000) for size in sizes]


def test_bm25_ranks_as_bm25s_does(client, name):
    """Many cases outscore a short query's own text."""
    texts = zipf_texts(9000, seed=0)
    schema = {"attributes": {"x": "text"}, "measures": {"x": "bm25"}}
    cases = client.create(name, {"id": range(len(texts)), "x": texts}, schema)
    peer = bm25s.BM25(k1=1.2, dtype="float64")
    peer.index([text.split() for text in texts], show_progress=False)
    queries = ["w1", "w40", *zipf_texts(30, seed=1, longest=4), *zipf_texts(30, seed=2)]
    for query, hits in zip(queries, cases.retrieve_many({"x": queries}), strict=True):
        scores = peer.get_scores([*{*query.split()}])
        assert scores[[int(hit.id) for hit in hits]] == pytest.approx(-np.sort(-scores)[:10])
        assert all(hit.distance > 0 for hit in hits)


@pytest.mark.parametrize("sublinear", [False, True])
def test_words_with_other_measures_filters_and_writes_are_exact(client, name, sublinear):
    random, texts = np.random.default_rng(3), zipf_texts(6000, seed=3)
    sizes, live = random.random(6000), np.ones(6000, bool)
    measures = {"x": {"sublinear": sublinear}, "size": {"scale": 1, "weight": 0.25}}
    schema = {"attributes": {"x": "text"}, "measures": measures}
    cases = client.create(name, {"id": range(6000), "x": texts, "size": sizes}, schema)
    fitted = TfidfVectorizer(sublinear_tf=sublinear, vocabulary=[f"w{n}" for n in range(3000)])
    fitted.fit(texts)

    def check(seed):
        queries = [*zipf_texts(8, seed), "w2999 w2998", texts[17]]
        by_words = cosine_distances(fitted.transform(queries), fitted.transform(texts))
        mixed = 0.8 * by_words + 0.2 * np.abs(sizes - 0.5)
        for more, distances in [({}, by_words), ({"size": 0.5}, mixed)]:
            for where, allowed in [(None, live), ({"size": {"$lt": 0.1}}, live & (sizes < 0.1))]:
                found = cases.retrieve_many([{"x": text, **more} for text in queries], where=where)
                for hits, row in zip(found, np.where(allowed, distances, np.inf), strict=True):
                    best = np.argsort(row.round(10), kind="stable")[:10]
                    assert [int(hit.id) for hit in hits] == best.tolist()
                    assert [hit.distance for hit in hits] == pytest.approx(row[best], abs=1e-9)
        return [int(hit.id) for hits in cases.retrieve_many({"x": queries}, k=30) for hit in hits]

    gone = sorted({*check(seed=4)})
    cases.delete(gone)
    live[gone] = False
    check(seed=4)
    for count in (3, 1500):
        rows = random.choice(np.flatnonzero(live), count, replace=False)
        for row, text in zip(rows, zipf_texts(count, seed=count), strict=True):
            texts[row] = text
        cases.upsert({"id": rows, "x": [texts[row] for row in rows], "size": sizes[rows]})
        check(seed=count)
