"""An erased case leaves no word or label behind, and takes no other case's feedback with it."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

import likewise
from likewise import Pick, Triplet
from support.solved_tables import houses, loans
from support.waiting import eventually

pytestmark = pytest.mark.filterwarnings("ignore::likewise.PinnedWarning")

PEOPLE = [
    {"id": "gone", "name": "Ada Stone", "town": "Bonn", "age": 41, "note": "has xylophobia badly"},
    {"id": "a", "name": "Ada Marsh", "town": "Bonn", "age": 30, "note": "has a cold"},
    {"id": "b", "name": "Ben Stone", "town": "Kiel", "age": 41, "note": "sleeps badly"},
    {"id": "c", "name": "Cy Moor", "town": "Kiel", "age": 52, "note": "has a cough"},
]
SCHEMA = {"attributes": {"note": "text"}, "measures": {"note": "bm25"}}


@pytest.mark.parametrize("was_deleted", [False, True])
def test_a_query_that_describes_the_case_alone_goes_with_it(client, name, was_deleted):
    describing = [
        {"note": "Xylophobia?"},
        {"name": "Ada Stone", "age": 40},
        {"town": "Bonn", "age": 41},
        {key: value for key, value in PEOPLE[0].items() if key != "id"},
    ]
    others = [{"note": "has a rash badly"}, {"town": "Bonn"}, {"age": 41}, {"name": "Dee Stone"}]
    cases = client.create(name, PEOPLE, SCHEMA)
    profile = cases.profile("team")
    profile.feedback([Triplet(query, "a", "b") for query in describing + others])
    if was_deleted:  # then only feedback on it says what it was
        cases.feedback([Triplet("gone", "a", "b")])
        cases.delete(["gone"])
    assert cases.delete(["gone"], erase=True) == (not was_deleted)
    assert [item.anchor for item in profile.list_feedback()] == others


FATES = {
    "deleted": lambda cases: cases.delete(["gone"]),
    "synced away": lambda cases: cases.sync(PEOPLE[1:]),
    "edited": lambda cases: cases.update([{"id": "gone", "name": "N. N.", "note": "is well"}]),
}


@pytest.mark.parametrize("fate", FATES)
@pytest.mark.parametrize("named", [{"ids": ["gone"]}, {"where": {"name": "Ada Stone"}}], ids=str)
@pytest.mark.parametrize("was_seen", [False, True])
def test_an_erasure_finds_what_a_case_used_to_be(client, name, fate, named, was_seen):
    cases = client.create(name, PEOPLE, SCHEMA)
    cases.feedback([Triplet({"note": "xylophobia"}, "a", "b"), Triplet("a", "b", "c")])
    if was_seen:
        cases.profile("team").feedback(
            [Triplet("a", "gone", "b"), Pick({"age": 9}, "a", ["a", "gone"])]
        )
    FATES[fate](cases)
    cases.delete(**named, erase=True)
    assert [item.anchor for item in cases.list_feedback()] == ["a"]
    assert not was_seen or cases.profile("team").list_feedback() == []


@pytest.mark.sqlite_only
def test_an_erasure_finds_a_deleted_case_s_query_after_a_checkpoint_and_a_restart(start_server):
    def on_disk():
        return b"".join(file.read_bytes() for file in server.data.glob("likewise.db*"))

    server = start_server()
    cases = server.client.create("people", PEOPLE, SCHEMA)
    cases.feedback([Triplet({"note": "xylophobia"}, "a", "b")])
    cases.delete(["gone"])
    for _ in range(2):  # the second reply names it as the case that covers this one
        cases.retain({"id": "Zimmer@example.org", "name": "Zed Zimmer"})
    cases.delete(["Zimmer@example.org"], erase=True)  # which calls for a checkpoint
    eventually(lambda: b"Zimmer" not in on_disk(), seconds=20)
    server.kill()
    server = start_server()
    server.client["people"].delete(["gone"], erase=True)
    assert server.client["people"].list_feedback() == []
    eventually(lambda: b"xylophobia" not in on_disk() and b"Ada Stone" not in on_disk(), seconds=20)


def test_an_answer_about_a_case_that_was_erased_meanwhile_is_left_out(client, name):
    cases = client.create(name, PEOPLE, SCHEMA)
    question = cases.ask({"id": {"$in": ["gone", "a", "b"]}})
    cases.delete(["gone"], erase=True)
    said = replace(question.answer("left"), seen=question.cases)
    with pytest.warns(likewise.LeftOutWarning):
        assert cases.feedback([said]) == [0]
    assert cases.list_feedback() == []


@pytest.mark.parametrize("way", ["sync", "import --sync", "delete"])
def test_a_sync_and_the_command_line_erase(run, client, name, way):
    cases = client.create(name, PEOPLE, SCHEMA)
    cases.feedback([Triplet("gone", "a", "b"), Triplet("a", "b", "c")])
    Path("left.json").write_text(json.dumps(PEOPLE[1:]))
    if way == "sync":
        cases.sync(PEOPLE[1:], erase=True)
    else:
        run(f"{way} {f'{name} gone' if way == 'delete' else f'left.json --name {name}'} --erase")
    assert cases.count() == 3 and [item.anchor for item in cases.list_feedback()] == ["a"]


def test_an_export_has_no_word_or_label_of_a_deleted_case(client, name):
    table = houses(400).assign(note=lambda t: "a house near the " + t.district)
    homes = client.create(name, table, {"solution": "price", "attributes": {"note": "text"}})
    homes.activate(homes.train("solutions").version)
    assert "docks" in str(homes.export_model())
    homes.delete(where={"district": "docks"})
    for model in homes.models():
        assert "docks" not in f"{homes.export_model(model.version)} {model}"
    assert "hill" in str(homes.export_model())


@pytest.mark.filterwarnings("ignore::likewise.DoubtWarning")
def test_a_case_is_erased_under_a_model_that_learned_another_solution(client, name):
    table = loans(300)[0]
    source = client.create(f"{name}-source", table, {"solution": "outcome"})
    source.train("solutions")
    cases = client.create(name, table.rename(columns={"outcome": "end"}), {"solution": "end"})
    cases.import_model(source.export_model())
    assert cases.delete([1], erase=True) == 1 and cases.predict({"x0": 1}).value


@pytest.mark.sqlite_only
def test_erased_words_and_labels_leave_every_model_on_disk(start_server):
    def on_disk():
        return b"".join(file.read_bytes() for file in server.data.glob("likewise.db*"))

    def answers(client):
        people, homes, lenders = (client[name] for name in ("people", "homes", "lenders"))
        return (
            [people.retrieve({"note": "a cough"}, model=m.version)[:] for m in people.models()],
            homes.predict({"area": 900, "district": "hill"}).value,
            lenders.predict({"x0": 3, "x1": 0}).value,
        )

    server = start_server()
    people = server.client.create("people", PEOPLE, SCHEMA)
    people.upsert([{"note": f"visit {n}"} for n in range(8)])  # so that it has two fits
    people.feedback([Triplet({"note": "xylophobia"}, "a", "b")])
    people.activate(1)
    homes = server.client.create("homes", houses(400), {"solution": "price"})
    table = loans(500)[0]
    table.loc[table.x2 > 1, "outcome"] = "absconded"
    lenders = server.client.create("lenders", table, {"solution": "outcome"})
    for cases in (homes, lenders):
        cases.activate(cases.train("solutions").version)
    for number in range(55):  # so that only the log has the model that knew the class
        lenders.set_weights({"x0": 1 + number, "x1": 1})
    secrets = [b"xylophobia", b"docks", b"absconded"]
    assert all(secret in on_disk() for secret in secrets)

    people.delete(["gone"], erase=True)
    homes.delete(where={"district": "docks"}, erase=True)
    lenders.delete(where={"outcome": "absconded"}, erase=True)
    eventually(lambda: not any(secret in on_disk() for secret in secrets), seconds=20)
    before = answers(server.client)
    assert before[0][0][0].id == "c" and before[2] == "late"
    assert before[1] == pytest.approx(230_000, rel=0.1)
    server.kill()
    assert answers(start_server().client) == before
