"""A model that is exported and read back gives the same distances."""

from pathlib import Path

import pytest
import yaml

from likewise import Triplet
from support.solved_files import sales

ROWS = [
    {"id": row, "x": row * 7 % 11, "y": row * row / 3, "ink": "rgb"[row % 3], "blank": None}
    for row in range(1, 13)
]
SAID = [Triplet(anchor="1", closer="12", farther=str(row)) for row in range(2, 8)]


def distances(cases):
    query = {"x": 3, "y": 9, "ink": "g"}
    hits = cases.retrieve(query, k=100, where={"id": {"$ne": "far"}})
    return {hit.id: hit.distance for hit in hits}


@pytest.mark.parametrize(("aggregation", "file"), [("mean", "m.yaml"), ("euclidean", "m.json")])
def test_a_learned_model_reads_back_where_the_scales_differ(
    command, client, name, aggregation, file
):
    schema = {"aggregation": aggregation, "measures": {"x": {"kind": "curve", "below": "constant"}}}
    taught = client.create(name, ROWS, schema)
    taught.feedback(SAID)
    taught.train(learner="bayes")
    other = client.create(f"{name}-other", [*ROWS, {"id": "far", "x": 99, "y": 1e4}], schema)
    command(f"models {name} --export {file}")
    command(f"weights {other.name} --file {file}")
    assert other.model().pinned
    assert distances(other) == pytest.approx(distances(taught), abs=1e-11)

    command(f"export {name} cases.jsonl")
    command(f"import cases.jsonl --schema {file} --name {name}-copy")
    assert distances(client[f"{name}-copy"]) == pytest.approx(distances(taught), abs=1e-11)


def test_a_model_learned_from_solutions_reads_back_both_ways(command, client, name):
    def to_all(cases):
        hits = cases.retrieve({"district": "lake", "area": 120, "door": 7}, k=200)
        return {hit.id: hit.distance for hit in hits}

    schema = {"solution": "price", "learner": "solutions"}
    taught, other = (client.create(each, sales(), schema) for each in (name, f"{name}-other"))
    assert taught.train().measures
    other.set_weights({"area": 1})
    command(f"models {other.name} --export plain.yaml")
    plain = to_all(other)
    command(f"models {name} --export m.yaml")
    assert "learner" not in yaml.safe_load(Path("m.yaml").read_text())

    command(f"weights {other.name} --file m.yaml")
    assert to_all(other) == to_all(taught)
    assert other.predict({"area": 99}).value == taught.predict({"area": 99}).value
    command(f"weights {other.name} --file plain.yaml")
    assert to_all(other) == pytest.approx(plain, abs=1e-11)

    command(f"export {name} cases.jsonl")
    command(f"import cases.jsonl --schema m.yaml --name {name}-copy")
    assert to_all(client[f"{name}-copy"]) == pytest.approx(to_all(taught), abs=1e-11)


def test_the_schema_stays_if_the_scales_agree(command, client, name):
    cases = client.create(name, ROWS)
    cases.set_weights({"x": 3, "ink": 1})
    schema, before = cases.schema(), distances(cases)
    command(f"models {name} --export m.yaml")
    cases.set_weights({"y": 1})
    command(f"weights {name} --file m.yaml")
    assert (cases.schema(), distances(cases)) == (schema, before)


@pytest.mark.parametrize("learner", ["interaction", "power"])
def test_a_non_linear_model_reads_back(command, client, name, learner):
    cases = client.create(name, ROWS)
    cases.feedback(SAID)
    cases.train(learner=learner)
    command(f"models {name} --export m.yaml")
    command(f"export {name} cases.jsonl")
    for _ in range(2):
        command(f"import cases.jsonl --schema m.yaml --name {name}-copy")
    assert distances(client[f"{name}-copy"]) == distances(cases)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("attributes: {z: number}", '"z"'),
        ("attributes: {x: category}", '"x"'),
        ("{attributes: {x: number}, measures: {x: {kind: linear, scale: 0}}}", "scale"),
        ("{attributes: {x: number}, measures: {x: {kind: curve, scale: wide}}}", "scale"),
        ("measures: {x: {kind: linear, weight: 1}}", "not what export_model gives"),
        ("id: id", "not what export_model gives"),
    ],
)
def test_a_file_that_does_not_fit_changes_nothing(command, client, name, text, cause):
    cases = client.create(name, ROWS)
    Path("m.yaml").write_text(text)
    assert cause in command(f"weights {name} --file m.yaml", status=1).err
    assert cases.model().version == 1
