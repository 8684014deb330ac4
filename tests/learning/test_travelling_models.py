"""An exported model gives the same distances in any case base that takes it in."""

import copy
import json

import pytest

import likewise
from support.mixed_table import SCHEMA, mixed, teach
from support.web import Api

TABLE, OTHERS = (
    mixed(150),
    mixed(400, seed=1).assign(id=lambda t: "far" + t.id, miles=lambda t: 9 * t.miles),
)
QUERIES = mixed(12, seed=2).drop(columns=["id", "cost"])
OURS = {"id": {"$in": list(TABLE.id)}}


def answers(base):
    hits = base.retrieve_many(QUERIES, k=20, where=OURS, fields=[])
    predictions = base.predict_many(QUERIES, where=OURS)
    return [[(h.id, h.distance) for h in each] for each in hits], [p.value for p in predictions]


@pytest.fixture(scope="module")
def taught(connected):
    teach(base := connected.create("travelling", TABLE, SCHEMA), TABLE)
    return base


@pytest.mark.parametrize(
    "learner", ["bayes", "solutions", "shapes", "interaction", "power", "kernel", "pairwise", "bed"]
)
def test_every_kind_of_model_travels_whole(taught, client, name, learner):
    taught.train(learner)
    exported, expected = json.loads(json.dumps(taught.export_model())), answers(taught)
    stated = {"solution": "cost", "attributes": {"note": "text"}}
    other = client.create(name, TABLE[TABLE.columns[::-1]], stated)
    schema = other.schema()
    model = other.import_model(exported)
    other.upsert(OTHERS)  # which has its own measures fitted again
    assert (model.kind, model.pinned) == (taught.model().kind, True)
    assert answers(other) == expected and other.schema() == schema
    new = client.create(f"{name}-new", TABLE[TABLE.columns[::-1]], other.export_model())
    new.upsert(OTHERS)
    assert answers(new) == expected


def test_an_imported_model_outlives_a_restart_and_training_goes_on(taught, start_server):
    taught.train("solutions")
    server = start_server()
    base = server.client.create("c", TABLE, taught.export_model())
    base.refit()
    server.kill()
    base = start_server().client["c"]
    assert answers(base) == answers(taught)
    assert base.evaluate().error == pytest.approx(taught.evaluate().error)
    teach(base.profile("team"), TABLE, 5)
    assert not base.train("bayes").pinned and base.profile("team").train().weights


def test_weights_are_plain_to_edit_and_all_goes_over_json(server, client, name):
    base, api = client.create(name, TABLE, SCHEMA), Api(server)
    exported = api("GET", f"case-bases/{name}/model/export")["exported"]
    assert exported == base.export_model()
    for measure, declared in exported["measures"].items():
        declared["weight"] = {"miles": 3, "note": 1}.get(measure, 0)
    api("POST", f"case-bases/{name}/model/import", {"exported": exported})
    assert {n: w for n, w in base.model().weights.items() if w} == {"miles": 0.75, "note": 0.25}


def test_a_model_that_does_not_fit_is_refused_by_its_cause(taught, client, name):
    taught.train("solutions")
    exported = taught.export_model()
    for number, (rows, schema, cause) in enumerate(
        [
            (TABLE.drop(columns="doors"), {}, '"doors" is number, but .* absent'),
            (TABLE.assign(doors="two"), {}, '"doors" is number, but .* category'),
            (TABLE, {"units": {"miles": "km"}}, "number in km"),
            (TABLE, {"ignore": ["make"]}, '"make", which is ignored'),
        ]
    ):
        other = client.create(f"{name}-{number}", rows, schema)
        with pytest.raises(likewise.FailedPrecondition, match=cause):
            other.import_model(exported)
        assert other.model().version == 1
    with pytest.raises(likewise.InvalidArgument, match="import_model"):
        other.update_schema(exported)


def test_a_model_of_another_solution_is_taken_with_a_warning(taught, client, name):
    taught.train("solutions")
    other = client.create(name, TABLE.rename(columns={"cost": "fee"}), SCHEMA | {"solution": "fee"})
    with pytest.warns(likewise.DoubtWarning, match='predict "cost", but .* "fee"'):
        other.import_model(taught.export_model())


DAMAGE = {
    "an adjustment": lambda m: m["parameters"]["effects"]["effects"][0]["heights"].pop(),
    "a fold": lambda m: m["parameters"]["folds"][0]["weights"].pop(),
    "the order": lambda m: m["order"].pop(),
    "the kind": lambda m: m["parameters"].update(kind="shapes"),
    "the counts": lambda m: m["fitted"].update(note={"corpus": 5}),
    "all": lambda m: m.clear(),
    "an attribute": lambda m: m["parameters"]["effects"]["effects"][0].update(attribute="other"),
    "a fold's attribute": lambda m: m["parameters"]["folds"][1]["effects"]["effects"][0].update(
        attribute="other"
    ),
    "the texts": lambda m: m["fitted"]["note"]["corpus"].update(texts=-1),
    "a word's count": lambda m: m["fitted"]["note"]["corpus"]["frequencies"].update(pump=-1),
}


@pytest.mark.parametrize("part", DAMAGE)
def test_a_damaged_model_is_refused(taught, client, name, part):
    if taught.model().kind != "solutions":
        taught.train("solutions")
    DAMAGE[part]((exported := copy.deepcopy(taught.export_model()))["model"])
    with pytest.raises(likewise.InvalidArgument, match="damaged"):
        client.create(name, TABLE, exported)
    assert name not in client


def test_a_model_that_is_nested_very_deeply_is_refused(taught, server):
    exported = taught.export_model() | {"model": "[" * 200_000 + "]" * 200_000}
    with pytest.raises(likewise.InvalidArgument, match="damaged"):
        taught.import_model(exported)
    text = json.dumps({"exported": exported | {"model": "X"}}).replace('"X"', exported["model"])
    path, headers = f"case-bases/{taught.name}/model/import", {"Content-Type": "application/json"}
    assert Api(server).refusal("POST", path, data=text, headers=headers)["code"] < 500


def test_an_export_of_format_2_is_taken(client, name):
    cases = client.create(name, TABLE, SCHEMA | {"measures": SCHEMA["measures"] | {"note": "bm25"}})
    before, exported = answers(cases), cases.export_model()
    exported["model"]["fitted"]["note"]["bends"] = True
    cases.import_model(exported)
    assert answers(cases) == before
