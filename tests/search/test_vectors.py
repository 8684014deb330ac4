"""Vectors and sentence embeddings: exact by default, and approximate on request."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest
from huggingface_hub import hf_hub_download
from scipy.spatial.distance import cdist

import likewise
from likewise_server.measures.vector_index import Vectors
from support.waiting import eventually

MODEL = "Xenova/all-MiniLM-L6-v2"
FAULTS = ["The car will not start.", "My cake did not rise.", "The laptop's display is dark.", None]
METRICS = {"cosine": "cosine", "euclidean": "euclidean", "manhattan": "cityblock"}


def clustered(rng, count):
    centres = np.random.default_rng(0).normal(size=(20, 16))
    return centres[rng.integers(20, size=count)] + 0.4 * rng.normal(size=(count, 16))


def ids(hits):
    return [int(hit.id) for hit in hits]


@pytest.mark.parametrize("kind", METRICS)
def test_vectors_are_found_through_writes_and_filters(opened, name, kind, monkeypatch):
    found_by_graph, candidates = [], Vectors.candidates

    def recorded(*arguments):
        found_by_graph.append(candidates(*arguments))
        return found_by_graph[-1]

    monkeypatch.setattr(Vectors, "candidates", recorded)
    rng = np.random.default_rng(1)
    vectors, queries, lots = clustered(rng, 3000), clustered(rng, 20), np.arange(3000) % 50
    columns = {"id": np.arange(3000), "v": vectors.tolist(), "lot": lots}
    base = opened.create(name, columns, {"measures": {"v": kind}})
    asked, live = [{"v": query} for query in queries], np.ones(3000, bool)

    def check(allowed, where=None):
        gaps = np.where(allowed, cdist(queries, vectors, METRICS[kind]), np.inf)
        nearest = gaps.argsort(axis=1)[:, :10].tolist()
        exact, rough = (base.retrieve_many(asked, where=where, exact=e) for e in (True, False))
        assert list(map(ids, exact)) == nearest
        assert not any(hits.approximate for hits in exact)
        assert all(hits.approximate and len(hits) == 10 for hits in rough)
        shared = [len({*ids(hits)} & {*right}) for hits, right in zip(rough, nearest, strict=True)]
        assert np.mean(shared) >= 9.5
        scale = base.model().scales.get("v", 1)
        for hits, row in zip(rough, gaps, strict=True):
            assert [hit.distance for hit in hits] == pytest.approx(row[ids(hits)] / scale, abs=1e-9)
        return nearest

    check(live)
    # The first approximate query has the graph built in the background.
    eventually(lambda: base.retrieve(asked[0], exact=False) and any(found_by_graph), 20)
    nearest = check(live)
    gone = sorted({id for row in nearest for id in row[:5]})
    base.delete(gone)
    live[gone] = False
    moved = np.flatnonzero(live)[:20]
    vectors[moved] = queries * 1.001
    base.upsert({"id": moved, "v": vectors[moved].tolist(), "lot": lots[moved]})
    assert [row[0] for row in check(live)] == moved.tolist()
    check(live & (lots < 25), {"lot": {"$lt": 25}})
    check(live & (lots == 7), {"lot": 7})


def create_faults(client, name, model):
    schema = {"measures": {"fault": {"kind": "embedding", "model": model}}}
    return client.create(name, {"fault": FAULTS}, schema)


def test_an_embedding_finds_text_by_its_meaning(client, name):
    base = create_faults(client, name, MODEL)
    texts = ["vehicle engine dead", "baking went flat", "computer screen black"]
    results = base.retrieve_many({"fault": texts}, k=1, explain=True)
    assert list(map(ids, results)) == [[1], [2], [3]]
    assert all(hits[0].explanation[0].share == pytest.approx(hits[0].distance) for hits in results)
    assert base.retrieve({"fault": FAULTS[1]})[0].distance == 0
    assert base.retrieve(like=1, where={"id": "4"})[0].distance == 1
    base.upsert([{"id": 9, "fault": "The dog barks all night."}])
    assert ids(base.retrieve({"fault": "noisy puppy"}, k=1, exact=False)) == [9]
    base.feedback([likewise.Triplet(1, 3, 2)])
    assert base.train().weights == {"fault": 1}


def test_an_embedding_gives_the_similarities_that_its_makers_publish(client, name):
    """The example is that of the Sentence Transformers quickstart."""
    base = create_faults(client, name, MODEL)
    base.upsert({"id": [5, 6], "fault": ["It's so sunny outside!", "He drove to the stadium."]})
    hits = base.retrieve({"fault": "The weather is lovely today."}, where={"id": {"$in": [5, 6]}})
    assert [hit.similarity for hit in hits] == pytest.approx([0.6660, 0.1046], abs=1e-3)


@pytest.mark.parametrize("model", ["/models/mini", "../mini"])
def test_a_client_cannot_name_a_path_as_a_model(client, name, model):
    with pytest.raises(likewise.InvalidArgument, match="not a model's name"):
        create_faults(client, name, model)


def test_a_model_may_be_a_folder_of_the_operator_s(client, name, tmp_path):
    for folder in ("mini", "empty"):
        (tmp_path / folder).mkdir()
    for file in ("onnx/model.onnx", "tokenizer.json"):
        (tmp_path / "mini" / os.path.basename(file)).symlink_to(hf_hub_download(MODEL, file))
    command = [
        sys.executable,
        "-m",
        "likewise_server",
        "serve",
        "--json",
        "--port=0",
        "--http-port=0",
    ]
    settings = os.environ | {"LIKEWISE_MODELS": str(tmp_path), "HF_HUB_OFFLINE": "1"}
    with subprocess.Popen(command, cwd=tmp_path, env=settings, stdout=subprocess.PIPE) as server:
        try:
            with likewise.connect(json.loads(server.stdout.readline())["address"]) as own:
                hits = create_faults(own, name, "mini").retrieve(like=1)
                for model, complaint in [
                    ("empty", "has no model.onnx"),
                    ("absent", "Cannot fetch"),
                ]:
                    with pytest.raises(likewise.FailedPrecondition, match=complaint):
                        create_faults(own, model, model)
        finally:
            server.terminate()
    assert hits[:] == create_faults(client, name, MODEL).retrieve(like=1)[:]
