"""Learners find the directions inside a vector that tell solutions apart, and none in noise."""

import numpy as np
import pytest

pytestmark = pytest.mark.filterwarnings("ignore::likewise.PinnedWarning")


def hidden_classes(count, seed):
    """The classes differ along three quiet directions, and nine loud ones say nothing."""
    fixed, random = np.random.default_rng(0), np.random.default_rng(seed)
    turn, centres = np.linalg.qr(fixed.normal(size=(12, 12)))[0], np.eye(6, 3) - np.eye(6, 3, -3)
    classes = random.integers(6, size=count)
    quiet = centres[classes] + 0.2 * random.normal(size=(count, 3))
    vectors = np.hstack([quiet, 3 * random.normal(size=(count, 9))]) @ turn
    return {"v": vectors.tolist(), "kind": [f"k{each}" for each in classes]}


def accuracy(cases):
    unseen = hidden_classes(200, seed=2)
    found = cases.retrieve_many({"v": unseen["v"]}, k=1)
    return np.mean(
        [hits[0].case["kind"] == k for hits, k in zip(found, unseen["kind"], strict=True)]
    )


@pytest.mark.parametrize(
    ("learner", "kind"), [("solutions", "cosine"), ("solutions", "euclidean"), ("bed", "manhattan")]
)
def test_a_map_finds_the_right_neighbours_of_unseen_vectors(client, name, learner, kind):
    schema = {"solution": "kind", "measures": {"v": kind}}
    cases = client.create(name, hidden_classes(400, seed=1), schema)
    assert accuracy(cases) < 0.5
    cases.train(learner)
    assert accuracy(cases) > 0.9
    everything = cases.retrieve(like=1, k=400, explain=True)
    assert cases.retrieve(like=1, explain=True)[:] == everything[:10]
    assert everything[3].explanation[0].share == pytest.approx(everything[3].distance)
    cases.refit()
    assert accuracy(cases) > 0.9


@pytest.mark.parametrize("learner", ["solutions", "bed"])
def test_random_solutions_leave_a_vector_as_it_is(client, name, learner):
    table = hidden_classes(400, seed=1) | {"kind": hidden_classes(400, seed=5)["kind"]}
    cases = client.create(name, table, {"solution": "kind"})
    before = [hit.id for hit in cases.retrieve(like=1)]
    cases.train(learner)
    assert [hit.id for hit in cases.retrieve(like=1)] == before


def test_a_map_survives_an_export(client, name, command):
    cases = client.create(name, hidden_classes(400, seed=1), {"solution": "kind"})
    cases.train("solutions")
    command(f"export {name} cases.jsonl")
    command(f"models {name} --export schema.yaml")
    command(f"import cases.jsonl --name {name}-copy --schema schema.yaml")
    assert accuracy(client[f"{name}-copy"]) == accuracy(cases)
