"""Several customers in one case base, or in one each."""

import json

import pytest

import likewise
from likewise import Outcome
from support.web import Api

SCHEMA = {"attributes": {"problem": "text"}, "solution": "fix", "ignore": ["customer"]}
CASE = {"customer": "acme", "problem": "The printer is jammed", "fix": "Open the tray, and pull."}


def test_one_customers_case_does_not_stand_in_for_anothers(client, name):
    memory = client.create(name, [CASE], SCHEMA)
    other, own = CASE | {"customer": "bolt"}, {"customer": "bolt"}
    assert memory.retain(other, 0.1) is None
    assert memory.retain(other, 0.1, where=own)
    assert memory.retain(other, 0.1, where=own) is None


@pytest.mark.parametrize(
    ("stored", "new", "is_same"),
    [
        ("Open the tray, and pull.", "open the tray and pull", True),
        ("Open the tray, and pull.", "Open the tray, and push.", False),
        ("Set the offset to -1.5 now", "Set the offset to 1.5 now", False),
        ("Install the C# compiler first", "Install the C compiler first", False),
        ("A+", "A-", False),
        ("run ls -R now", "run ls -r now", False),
        ("run rm $f", 'run rm "$f"', False),
        ("run cd ..", "run cd", False),
        ("Run `ls -R`.", "run `ls -R`", True),
    ],
)
def test_prose_solutions_may_differ_in_case_and_punctuation(client, name, stored, new, is_same):
    memory = client.create(name, [CASE | {"fix": stored}], SCHEMA)
    assert (memory.retain(CASE | {"fix": new}) is None) == is_same


def test_a_new_customer_has_no_hits_and_gets_the_cases_that_it_retains(client, name):
    memory = client.create(name, schema={"attributes": {"problem": "text"}, "extensible": True})
    memory.retain({"problem": "Door open"})
    acme = {"customer": "acme"}
    assert memory.retrieve({"problem": "door"}, where=acme, max_novelty=0.8) == []
    kept = memory.retain({"problem": "Door stuck"}, where=acme)
    assert [hit.id for hit in memory.retrieve({"problem": "door"}, where=acme)] == [kept]
    with pytest.raises(likewise.InvalidArgument, match="Did you mean"):
        memory.retrieve({"problem": "door"}, where={"custmer": "acme"})


def test_one_alternative_of_a_filter_does_not_stand_for_all(client, name):
    memory = client.create(name, [CASE], SCHEMA | {"extensible": True})
    other = {"problem": {"$icontains": "printer"}}
    with pytest.raises(likewise.InvalidArgument, match="no such attribute"):
        memory.retrieve({"problem": "printer"}, where={"$or": [{"region": "eu"}, other]})
    kept = memory.retain({"problem": "No printer"}, where={"$or": [{"customer": "bolt"}, other]})
    assert memory.get([kept])[0].get("customer") is None


@pytest.mark.parametrize("test", ["acme", {"$eq": "acme"}, {"$in": ["acme", "gone"]}])
def test_one_call_forgets_a_customer(client, name, test):
    rows = [CASE | {"id": "a"}, CASE | {"id": "b", "customer": "bolt"}]
    memory = client.create(name, rows, SCHEMA | {"ignore": []})
    asked = [({"customer": c, "problem": "jam"}, n) for c in ("acme", "bolt") for n in "ab"]
    memory.feedback([Outcome(query, case, True) for query, case in asked])
    assert memory.delete(where={"customer": test}, erase=True) == 1
    assert [(item.anchor, item.case) for item in memory.list_feedback()] == asked[3:]


def test_a_token_with_a_pattern_creates_and_sees_only_its_own(start_server, tmp_path):
    secrets = {name: f"{name}-0123456789abcdef" for name in ("acme", "bolt")}
    entries = [
        {"name": name, "token": token, "role": "write", "case_bases": [f"{name}-*"]}
        for name, token in secrets.items()
    ]
    (tmp_path / "tokens.yaml").write_text(json.dumps(entries))
    server = start_server(None, "--tokens", tmp_path / "tokens.yaml")
    with (
        likewise.connect(server.address, token=secrets["acme"]) as acme,
        likewise.connect(server.address, token=secrets["bolt"]) as bolt,
    ):
        acme.create("acme-tickets", [CASE], SCHEMA)
        bolt.create("bolt-tickets", [CASE], SCHEMA)
        assert acme.list() == ["acme-tickets"]
        api, files = Api(server, token=secrets["acme"]), {"file": ("a.csv", "x,y\n1,2\n3,4\n")}
        assert "ImportFile" not in api("GET", "case-bases")["caller"]["refused"]
        for path in ("inspect", "case-bases/acme-more/import"):
            assert api("POST", path, files=files)["case_count"] == 2
        assert api.refusal("POST", "case-bases/bolt-more/import", files=files)["code"] == 403
        for refused in (
            lambda: acme["bolt-tickets"].count(),
            lambda: acme.create("bolt-more", [CASE]),
            lambda: acme.create("acme", [CASE]),
            lambda: acme.create("my-acme-1", [CASE]),
        ):
            with pytest.raises(likewise.PermissionDenied):
                refused()
