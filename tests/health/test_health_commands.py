"""Keeping and auditing cases from the command line and over JSON."""

import csv
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import likewise
from support.solved_tables import houses
from support.waiting import eventually
from support.web import Api, metric


def test_a_file_is_mirrored(run, client, name):
    Path("a.csv").write_text("id,shop,x\n1,east,1\n2,east,2\n3,west,3\n4,east,4\n")
    Path("b.csv").write_text("id,shop,x\n1,east,1\n2,east,9\n5,east,5\n")
    Path("none.csv").write_text("id,shop,x\n")
    Path("no_ids.csv").write_text("shop,x\neast,1\n")
    assert "--allow-empty" in run(f"import none.csv --name {name} --sync", 1)
    assert "by their ids" in run(f"import no_ids.csv --name {name} --sync", 1)
    run(f"import a.csv --name {name} --sync")
    before, line = list(client[name].scan()), f"import b.csv --name {name}"
    assert "Added: 1. Changed: 1. Deleted: 2. Unchanged: 1." in run(f"{line} --sync --dry-run")
    assert "--allow-empty" in run(f"import none.csv --name {name} --sync", 1)
    assert "already has the id" in run(f"{line} --insert", 1)
    assert "go with --sync" in run(f"{line} --erase", 1)
    assert list(client[name].scan()) == before
    assert json.loads(run(f"{line} --sync --where shop=east --json"))["deleted"] == 1
    assert [case["x"] for case in client[name].scan()] == [1, 9, 3, 5]


def test_a_case_is_retained_once(run, cars):
    line = f"retain {cars.name} make=kia repair=tyres"
    assert "Kept as case" in run(line) and "Not kept" in run(line)
    assert cars.count() == 5


def test_an_audit_prints_and_writes_what_to_look_at_first(run, client, name):
    table = houses(300).assign(id=range(300), note="=1+1")
    table.loc[7, "price"] *= 10
    copies = table.loc[[3, 4]].assign(id=["same", "other"])
    copies.loc[4, "price"] += 1000
    base = client.create(name, pd.concat([table, copies]), {"solution": "price"})
    printed = run(f"audit {name}")
    assert "4 cases in 2 groups" in printed and "Nothing was changed" in printed
    with Path(f"{name}-audit.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert [(row["id"], row["finding"]) for row in rows[:3]] == [
        ("4", "duplicate, disagrees"),
        ("other", "duplicate, disagrees"),
        ("7", "suspect"),
    ]
    assert not rows[0]["note"].startswith("=") and base.count() == 302
    found = json.loads(run(f"audit {name} --json --where 'area>1000' --limit 1"))
    assert [one["id"] for one in found["suspects"]] == ["7"]


def test_the_json_api_gives_what_the_sdk_does(server, client, name):
    base, api = client.create(name, houses(100), {"solution": "price"}), Api(server)
    path, case = f"case-bases/{name}", {"area": 1500, "age": 9, "price": 9e6}
    kept = api("POST", f"{path}/cases/retain", {"case": case})["id"]
    assert api("POST", f"{path}/cases/retain", {"case": case})["covered_by"] == kept
    assert api.refusal("POST", f"{path}/cases/insert", {"cases": [{"id": kept}]})["code"] == 409
    (copy,) = api("POST", f"{path}/cases/insert", {"cases": [case]})["ids"]
    groups = api("POST", f"{path}/duplicates", {})["groups"]
    assert groups == [{"ids": [kept, copy], "disagrees": False}]
    (first,) = api("POST", f"{path}/suspects", {"limit": 1})["suspects"]
    assert (first["id"], first["suggested"]) == (kept, base.suspects(1)[0].suggested)
    assert api("POST", f"{path}/redundant", {})["ids"] == base.redundant()
    synced = {"cases": [case | {"id": kept}]}
    assert "max_deleted" in api.refusal("POST", f"{path}/cases/sync", synced)["message"]
    assert api("POST", f"{path}/cases/sync", synced | {"max_deleted": 1})["deleted"] == 101
    assert base.count() == 1


def test_an_audit_ends_at_its_deadline(server, client, name):
    table = pd.DataFrame(np.random.default_rng(0).random((100_000, 16))).add_prefix("x")
    base = client.create(name, table, {"solution": "x0"})
    for audit in (base.suspects, base.redundant, lambda **how: base.duplicates(0.5, **how)):
        with pytest.raises(likewise.DeadlineExceeded):
            audit(timeout=0.3)
    for call in ("FindSuspects", "FindRedundant", "FindDuplicates"):
        series = f'calls_total{{method="{call}",status="DEADLINE_EXCEEDED"}}'
        eventually(lambda series=series: metric(server, series), seconds=20)
    client.drop(name)
