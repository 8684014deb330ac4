"""An erased case leaves no word or label behind, and takes no other case's feedback with it."""

import pytest

from likewise import Triplet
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
