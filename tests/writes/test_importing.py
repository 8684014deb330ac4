"""Every way to import a file into a case base keeps the same rules."""

import json
from pathlib import Path

import pytest

from support.web import Api

CARS = "id,make,price,repair\n1,audi,10,clutch\n2,kia,20,brakes\n3,fiat,30,tyres\n"
CORRECTIONS = "id,price,make\n1,11,\n2,20,kia\n4,40,seat\n"
COUNTS = ("added", "changed", "deleted", "unchanged", "emptied", "kept")
UNTOUCHED, NEW = ("3", "fiat", 30, "tyres"), ("4", "seat", 40, None)
OUTCOMES = {
    "": ([("1", "audi", 11, "clutch"), ("2", "kia", 20, "brakes"), UNTOUCHED], (1, 1, 0, 1, 0, 1)),
    "clear_empty": (
        [("1", None, 11, "clutch"), ("2", "kia", 20, "brakes"), UNTOUCHED],
        (1, 1, 0, 1, 1, 0),
    ),
    "replace": ([("1", None, 11, None), ("2", "kia", 20, None), UNTOUCHED], (1, 2, 0, 0, 3, 0)),
    "sync": ([("1", None, 11, "clutch"), ("2", "kia", 20, "brakes")], (1, 1, 1, 1, 1, 0)),
}


def stored(cases):
    return [tuple(case.values()) for case in cases.scan()]


@pytest.fixture
def cars(run, client, name):
    Path("cars.csv").write_text(CARS)
    Path("corrections.csv").write_text(CORRECTIONS)
    run(f"import cars.csv --name {name} --solution repair")
    return client[name]


@pytest.mark.parametrize("option", OUTCOMES)
@pytest.mark.parametrize("way", ["command", "upload"])
def test_an_import_removes_only_what_was_asked_and_says_so_first(server, run, cars, way, option):
    def imported(*options):
        if way == "command":
            flags = " ".join(f"--{each.replace('_', '-')}" for each in options if each)
            reply = json.loads(run(f"import corrections.csv --name {cars.name} --json {flags}"))
        else:
            form = {each: "true" for each in options if each not in ("", "sync")}
            form["mode"] = "sync" if option == "sync" else "upsert"
            file = {"file": ("corrections.csv", CORRECTIONS)}
            reply = Api(server)(
                "POST", f"case-bases/{cars.name}/cases/import", files=file, data=form
            )
        return tuple(reply[count] for count in COUNTS)

    before, (after, counts) = stored(cars), OUTCOMES[option]
    assert imported(option, "dry_run") == counts and stored(cars) == before
    assert imported(option) == counts and stored(cars) == [*after, NEW]


def test_a_served_file_leaves_later_corrections_alone(start_server, tmp_path):
    (file := tmp_path / "cars.csv").write_text(CARS)
    server = start_server(None, file)
    server.client["cars"].update([{"id": 1, "repair": "gearbox"}])
    before = stored(server.client["cars"])
    server.stop()
    assert stored(start_server(None, file).client["cars"]) == before


def test_cases_are_deleted_from_the_command_line(run, cars):
    assert "give ids" in run(f"delete {cars.name}", 1)
    assert "Deleted 1 case" in run(f"delete {cars.name} --where make=kia --yes")
    assert json.loads(run(f"delete {cars.name} 1 7 --json")) == {"deleted": 1}
    assert stored(cars) == [UNTOUCHED]


def test_an_upload_refuses_options_in_its_address(server, cars):
    path, form = f"case-bases/{cars.name}/cases/import?dry_run=true", {"mode": "sync"}
    refusal = Api(server).refusal("POST", path, files={"file": ("c.csv", CORRECTIONS)}, data=form)
    assert "belongs in the form" in refusal["message"] and cars.get([3]) != [None]
