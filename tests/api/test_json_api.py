"""The JSON API gives the answers that gRPC gives, through the SDK and the command line."""

import json
import random
from dataclasses import asdict
from datetime import datetime

import pytest

import likewise
from support.floods import floods
from support.web import Api

SCHEMA = {"solution": "price", "attributes": {"notes": "text", "sold": "datetime", "tags": "set"}}


def cars():
    chance = random.Random(9)
    return [
        {
            "id": f"c/{number}",
            "make": chance.choice(["audi", "škoda", "mazda", None]),
            "miles": chance.choice([None, chance.uniform(0, 2e5)]) if number % 9 == 0 else number,
            "serial": 2**60 + number % 3,
            "used": chance.random() < 0.5,
            "sold": f"2020-0{number % 9 + 1}-11T10:00:00",
            "tags": chance.sample(["roof", "tow", "radio"], chance.randint(0, 2)),
            "notes": " ".join(chance.sample(["rust", "new", "tyres", "dent", "<b>"], 3)),
            "place": {"lat": chance.uniform(48, 52), "lon": chance.uniform(6, 12)},
            "price": chance.randint(1000, 30_000),
        }
        for number in range(120)
    ]


@pytest.fixture(scope="module")
def api(server):
    return Api(server)


@pytest.fixture
def base(client, name):
    return client.create(name, cars(), SCHEMA)


@pytest.fixture
def call(api, name):
    return lambda method, path, *body, **how: api(method, f"case-bases/{name}{path}", *body, **how)


def as_json(value):
    return json.loads(json.dumps(value, default=datetime.isoformat))


WEIGHING = ("weight", "adjusted", "adjustments", "factors")


def hits_of(result):
    hits = [
        {"id": hit.id, "distance": hit.distance, "similarity": hit.similarity, "case": hit.case}
        | ({"explanation": [*map(asdict, hit.explanation)]} if hit.explanation else {})
        | ({name: getattr(hit, name) for name in WEIGHING} if hit.weight is not None else {})
        | {n: getattr(hit, n) for n in ("kilometres", "days") if getattr(hit, n) is not None}
        for hit in result
    ]
    return as_json(hits)


def weights_of(model):
    return {each["measure"]: each["weight"] for each in model["weights"]}


@pytest.mark.parametrize(
    "asked",
    [
        {"query": {"miles": 9000}, "k": 5},
        {"query": {"make": "škoda", "used": True, "tags": ["tow"], "miles": None}, "explain": True},
        {"query": {"sold": "2020-03-01", "place": {"lat": 50, "lon": 8}, "notes": "rust"}},
        {"like": "c/17", "radius": 0.5, "boost": {"make": 3}, "explain": True},
        {"like": "c/4", "weights": {"miles": 1, "used": 2}, "fields": ["price"], "model": 1},
        {"like": "c/4", "where": {"serial": 2**60 + 1, "make": {"$ne": "audi"}}, "fields": []},
        {"like": "c/4", "where": {"price": {"$lt": 0}}},
    ],
)
def test_retrieval(base, call, asked):
    expected, reply = base.retrieve(**asked), call("POST", "/retrieve", asked)
    assert reply["hits"] == hits_of(expected)
    assert (reply["model_version"], reply["truncated"]) == (expected.model_version, False)


def test_retrieval_is_what_the_command_line_prints(base, call, run):
    printed = json.loads(run(f"query {base.name} miles=9000 make=audi -k 3 --explain --json"))
    asked = {"query": {"miles": 9000, "make": "audi"}, "k": 3, "explain": True}
    reply = call("POST", "/retrieve", asked)
    assert {key: reply[key] for key in printed} == printed
    assert list(reply["hits"][0]["case"]) == ["id", *base.schema()["attributes"]]


def test_batches_predictions_and_clusters(base, call):
    queries = [{"miles": 5}, {"make": "audi", "used": False}]
    reply = call("POST", "/batch-retrieve", {"queries": [{"query": q} for q in queries], "k": 3})
    expected = base.retrieve_many(queries, k=3)
    assert [result["hits"] for result in reply["results"]] == [*map(hits_of, expected)]

    for method in ("mean", "vote"):
        reply = call("POST", "/predict", {"like": "c/3", "k": 4, "method": method})
        expected = base.predict(like="c/3", k=4, method=method)
        assert (reply["value"], reply["spread"]) == (expected.value, expected.spread)
        assert reply["hits"] == hits_of(expected.hits)

    reply = call("POST", "/cluster", {"count": 3})
    assert dict(zip(reply["ids"], reply["labels"], strict=True)) == base.cluster(3).labels


def test_writes_and_reads(api, call, client, name):
    twin = client.create(f"{name}-twin", cars(), SCHEMA)
    api("POST", "case-bases", {"name": name, "schema": twin.schema()})
    assert call("POST", "/cases", {"cases": cars()})["ids"] == [car["id"] for car in cars()]
    changes = [{"id": "c/1", "make": None}, {"id": "c/2", "miles": 7.5}]
    call("PATCH", "/cases", {"cases": changes})
    twin.update(changes)
    (generated,) = call("POST", "/cases", {"cases": [{"miles": 1}]})["ids"]
    twin.upsert([{"id": generated, "miles": 1}])
    deleted = call("POST", "/cases/delete", {"where": {"price": {"$gt": 28_000}}})["case_count"]
    assert deleted == twin.delete(where={"price": {"$gt": 28_000}}) > 0
    assert list(client[name].scan()) == list(twin.scan())

    found = call("POST", "/cases/get", {"ids": [generated, 1, "none"]})["cases"]
    assert found == as_json(twin.get([generated]))
    where, listed, token = {"used": True}, [], ""
    while token or not listed:
        asked = {"where": json.dumps(where), "page_size": 25, "page_token": token}
        page = call("GET", "/cases", params=asked)
        listed, token = listed + page["cases"], page["next_page_token"]
    assert listed == as_json(list(twin.scan(where=where)))

    changes = {"ignore": ["notes"], "measures": {"notes": None}}
    described = call("PATCH", "", {"schema": changes})["case_base"]
    assert described == asdict(client[name].info()) | {"embeddings": [], "uid": described["uid"]}
    assert "notes" in described["schema"]["ignore"]
    assert described in api("GET", "case-bases")["case_bases"]
    call("DELETE", "")
    assert name not in client


def test_attributes_are_described(base, call):
    described = base.describe()
    prices, makes = [car["price"] for car in cars()], [car["make"] for car in cars()]
    assert (described["price"].least, described["price"].greatest) == (min(prices), max(prices))
    assert described["make"].missing == pytest.approx(makes.count(None) / len(makes))
    assert described["make"].common == sorted(
        set(makes) - {None}, key=lambda m: (-makes.count(m), m)
    )
    assert set(described["tags"].common) == {"roof", "tow", "radio"}
    expected = [{"name": name, **asdict(each)} for name, each in described.items()]
    assert call("GET", "/attributes")["attributes"] == as_json(expected)


def test_feedback_and_models(base, call):
    question = call("POST", "/next-question")
    three = [question[role] for role in ("anchor", "left", "right")]
    assert question["cases"] == as_json(base.get(three))
    items = [
        {"triplet": dict(zip(("anchor", "closer", "farther"), three, strict=True))},
        {"triplet": {"query": {"miles": 3}, "closer": "c/1", "farther": "c/2", "answer": "same"}},
        {"pick": {"anchor": "c/1", "chosen": "c/3", "shown": ["c/2", "c/3"]}, "source": "me"},
        {"pair": {"a": "c/1", "b": "c/5", "similar": False}, "time": "2021-05-01T12:00:00+02:00"},
    ]
    ids = call("POST", "/feedback", {"items": items})["ids"]
    stored = list(base.list_feedback())
    assert [type(item).__name__ for item in stored] == ["Triplet", "Triplet", "Pick", "Pair"]
    assert (stored[0].anchor, stored[1].anchor, stored[3].similar) == (
        three[0],
        {"miles": 3},
        False,
    )
    listed = call("GET", "/feedback")["items"]
    assert [item["id"] for item in listed] == ids and listed[1]["triplet"]["answer"] == "same"
    assert listed[3]["time"] == "2021-05-01T10:00:00Z"
    call("POST", "/feedback", {"items": listed, "profile": "copy"})  # a reply is a valid request
    assert len(call("GET", "/feedback", params={"profile": "copy"})["items"]) == 4
    call("DELETE", "/profiles/copy")
    assert call("POST", "/feedback/delete", {"source": "me"})["item_count"] == 1

    trained = call("POST", "/train", {"learner": "shapes"})["model"]
    assert weights_of(trained) == base.model(trained["version"]).weights
    assert all(each["curve"][0] == {"gap": 0, "height": 0} for each in trained["weights"])
    chosen = call("POST", "/weights", {"weights": {"miles": 3, "make": 1}})["model"]
    assert weights_of(chosen)["miles"] == base.model().weights["miles"] == 0.75
    assert call("POST", "/models/1/activate")["model"]["pinned"] and base.model().version == 1
    assert call("POST", f"/models/{chosen['version']}/keep")["model"]["kept"]
    assert call("GET", "/model") == call("GET", "/models/1")
    assert [m["version"] for m in call("GET", "/models")["models"]] == [
        model.version for model in base.models()
    ]
    assert call("GET", "/profiles")["profiles"] == [*map(asdict, base.profiles())]


def test_a_write_sent_again_takes_effect_once(base, call):
    write = {"cases": [{"miles": 1}], "request_id": "once"}
    assert call("POST", "/cases", write) == call("POST", "/cases", write)
    assert base.count() == len(cars()) + 1


@pytest.mark.parametrize(
    ("asked", "error", "code"),
    [
        ({"query": {"mils": 1}}, likewise.InvalidArgument, 400),
        ({"query": {"miles": "far"}}, likewise.InvalidArgument, 400),
        ({"like": "c/1", "k": 0}, likewise.InvalidArgument, 400),
        ({"like": "none"}, likewise.NotFound, 404),
        ({"like": "c/1", "k": 2_000_000}, likewise.ResourceExhausted, 429),
    ],
)
def test_errors(api, base, asked, error, code):
    with pytest.raises(error) as raised:
        base.retrieve(**asked)
    refusal = api.refusal("POST", f"case-bases/{base.name}/retrieve", asked)
    assert (refusal["code"], refusal["message"]) == (code, str(raised.value))
    assert refusal["status"].replace("_", "") == error.__name__.upper()


@pytest.mark.parametrize(
    ("path", "body", "message"),
    [
        ("retrieve", b'{"querry": {}}', 'no member "querry". Did you mean "query"?'),
        ("retrieve", b'{"k": "5"}', 'k is "5", but it takes a whole number'),
        ("retrieve", b'{"k": true}', "k is true"),
        ("retrieve", b'{"k": 1e400}', "k is Infinity"),
        ("retrieve", b'{"k": 5', "not valid JSON"),
        ("retrieve", b"[]", "takes an object"),
        ("retrieve", b"\xff", "not UTF-8"),
        ("retrieve", b'{"like": "\\ud800"}', "half of a Unicode character"),
        ("retrieve", b"[" * 100_000, "nested"),
        ("retrieve?k=5", b"", "belongs in the body"),
        ("feedback", b'{"items": [{"pick": {"shown": [null]}}]}', "items[0].pick.shown[0] is null"),
        ("feedback", b'{"items": [{"pick": {}, "pair": {}}]}', "has both pick and pair"),
        ("cases", b'{"cases": [{"miles": 1}, {"miles": Infinity}]}', "Case number 2"),
    ],
)
def test_a_malformed_request_is_explained(api, base, path, body, message):
    refusal = api.refusal("POST", f"case-bases/{base.name}/{path}", data=body)
    assert refusal["code"] < 500 and message in refusal["message"]
    assert base.count() == len(cars())


def test_a_word_for_a_number_in_an_address_is_named(api, name):
    refusal = api.refusal("GET", f"case-bases/{name}/models/latest")
    assert refusal["message"].startswith('version is "latest", but it takes a whole number')


def test_a_file_is_inspected_and_imported(api, client, name):
    file = {
        "file": ("Gebrauchte Wägen.csv", "Nr;Marke;Preis\n007;Ä;1,5\n8;B;2,5\n".encode("cp1252"))
    }
    schema = {"schema": '{"id": "Nr"}'}
    found = api("POST", "inspect", files=file, data=schema)
    assert (found["name"], found["case_count"], found["id_column"]) == ("Gebrauchte_Wagen", 2, "Nr")
    assert found["schema"]["attributes"] == {"Marke": "category", "Preis": "number"}
    assert [(c["least"], c["common"]) for c in found["columns"]] == [(None, ["B", "Ä"]), (1.5, [])]
    assert api("POST", f"case-bases/{name}/import", files=file, data=schema)["case_count"] == 2
    expected = [{"Nr": "007", "Marke": "Ä", "Preis": 1.5}, {"Nr": "8", "Marke": "B", "Preis": 2.5}]
    assert list(client[name].scan()) == expected
    assert api.refusal("POST", f"case-bases/{name}/import", files=file)["code"] == 409


@pytest.mark.parametrize(
    ("form", "message"),
    [
        ({"files": {"file": ("a.csv", b"id,x\n1,2\n1,3\n")}}, "a.csv, line 3"),
        (
            {"files": {"file": ("a.csv", b"id,x\n1,2\n1,3\n")}},
            'another column as the id, or give "number_rows".',
        ),
        ({"files": {"file": ("a.csv", b"day\n03/04/2020\n")}}, 'with "date_order" dmy or'),
        ({"files": {"file": ("a.csv", b"x\n1\n")}, "data": {"decimal": "dot"}}, "point, comma"),
        ({"files": {"file": ("a.csv", b"x\n1\n")}, "data": {"shema": "{}"}}, 'mean "schema"'),
        ({"files": {"file": ("a.csv", b"x\n1\n")}, "data": {"schema": "[1]"}}, "is a mapping"),
        ({"files": {"table": ("a.csv", b"x\n1\n")}}, "field `file`"),
        ({"data": b"x\n1\n"}, "field `file`"),
    ],
)
def test_a_bad_upload_stores_nothing(api, client, name, form, message):
    refusal = api.refusal("POST", f"case-bases/{name}/import", **form)
    assert refusal["code"] == 400 and message in refusal["message"]
    assert name not in client


def test_a_note_names_the_form_s_field_and_quotes_the_file_as_it_is(api):
    found = api("POST", "inspect", files={"file": ("a.csv", b"on --sheet {x}\n12E3\n7\n")})
    [note] = found["notes"]
    assert note.endswith("set on --sheet {x}: category under attributes in the schema.")


def test_an_upload_takes_roles_and_says_what_was_inferred(api, client, name):
    files = {"file": ("t.csv", floods().to_csv(index=False))}
    found = api("POST", "inspect", files=files, data={"solution": "flooded", "group": "zip"})
    titles = [each["finding"].partition(":")[0] for each in found["decisions"]]
    assert titles == ["Time", "Place", "Codes", "Classes", "Not compared"]
    assert found["decisions"][0]["undoing"] == {"time": None}
    form = {"schema": '{"time": "sold"}', "time": "area", "group": "zip"}
    api("POST", f"case-bases/{name}/import", files=files, data=form)
    assert (client[name].schema()["time"], client[name].schema()["group"]) == ("area", "zip")


def test_an_upload_reads_no_file_of_the_server(api, tmp_path):
    (tmp_path / "secret.csv").write_text("secret\n1\n")
    found = api("POST", "inspect", files={"file": (str(tmp_path / "secret.csv"), b"sent\n1\n")})
    assert list(found["schema"]["attributes"]) == ["sent"]


def test_a_bad_export_or_added_file_is_refused_by_its_cause(api, base, name):
    path, file = f"case-bases/{name}/cases", {"file": ("a.csv", "id,miles\nn1,5\nn2,far\n")}
    assert api.refusal("GET", f"{path}?format=xml")["field"] == "format"
    error = api.refusal("POST", f"{path}/import", files=file)
    assert (error["remedy"]["options"], error["remedy"]["cell"]) == (["missing"], '"far"')
    assert '"missing"' in error["message"] and "--" not in error["message"]
    for field, text in {"mode": "yes", "schema": "{}", "number_rows": "true"}.items():
        error = api.refusal("POST", f"{path}/import", files=file, data={field: text})
        assert field in error["field"] + error["message"]
    assert base.count() == 120
