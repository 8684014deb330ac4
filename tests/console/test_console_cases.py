"""Keeping and mending cases in the console, in other browsers too, and for everyone."""

from pathlib import Path

import openpyxl
import pytest
from playwright.sync_api import expect

import likewise
from likewise import Triplet
from support.console import (
    PHONE,
    agree,
    excuse_refusals,
    expect_accessible,
    expect_answers,
    expect_hits,
    follow,
    go_to,
    houses,
    press,
    tickets,
)
from support.solved_files import faults, sales, write
from support.waiting import eventually


@pytest.mark.parametrize(
    ("browser", "locale"), [("chromium", "de-DE"), ("firefox", "en-US")], indirect=["browser"]
)
def test_from_a_file_to_an_answer_and_a_kept_case(server, client, name, visit, tmp_path, locale):
    page, base = visit(server, locale=locale), client[name]
    page.set_input_files("input[type=file]", write(tmp_path / f"{name}.csv", sales(100)))
    page.get_by_label("Solution to predict").select_option("price")
    expect(page.get_by_label("Learn the distance")).to_be_checked()
    press(page, "Import")
    expect(page.get_by_role("progressbar", name="Learning")).to_be_visible()
    page.reload()  # which does not stop the learning for good
    page.get_by_label("area", exact=True).fill("77,7")
    expect(page.locator("#notices")).to_contain_text("Mean error on 100 held-out", timeout=90_000)
    assert base.model().learner == "solutions"
    expect_hits(page, base.retrieve({"area": 77.7}))
    expect(page.locator(".doubt")).to_contain_text("90% interval")
    predicted = round(base.predict({"area": 77.7}).value)
    follow(page, "Keep this as a new case")
    page.get_by_role("button", name="Use the predicted").click()
    press(page, "Save")
    expect(page.locator("h1")).to_contain_text("Case retained-")
    (kept,) = base.scan({"area": 77.7})
    assert (kept["price"], kept["district"]) == (predicted, None)
    page.go_back()
    follow(page, "Keep this as a new case")
    press(page, "Save")
    expect(page.get_by_role("dialog")).to_contain_text(f"Case {kept['id']} already matches")
    agree(page, "Cancel")
    assert base.count() == 101
    go_to(page, "Teach")
    expect_answers(page, 0)
    page.keyboard.press("ArrowLeft")
    expect_answers(page, 1)
    go_to(page, "Quality")
    expect(page.locator(".sources tbody th")).to_have_text(["console"])


def test_a_case_is_shown_whole_changed_added_and_deleted(server, client, name, visit):
    case = {
        "x": 0.123456789012,
        "big": 2**60 + 1,
        "tags": ["a, b", "c"],
        "v": [0.5] * 20,
        "make": "kia",
    }
    base = client.create(name, [case, case | {"x": 2.0}], {"attributes": {"v": "vector"}})
    page = visit(server, f"#/{name}/case?id=1")
    whole = ["0.123456789012", str(2**60 + 1), '"a, b", c', ", ".join(["0.5"] * 20), "kia"]
    expect(page.locator(".facts dd")).to_have_text(whole)
    follow(page, "Edit")
    page.get_by_label("make").fill("audi")
    page.go_back()
    follow(page, "Edit")
    expect(page.get_by_label("make")).to_have_value("audi")
    base.update([{"id": 1, "x": 5}])  # someone else's change stays
    page.get_by_label("big").fill("")
    page.get_by_label("v", exact=True).fill("1, 2")
    press(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text("20")
    page.get_by_label("v", exact=True).fill(whole[3])
    press(page, "Save")
    expect(page.locator(".facts")).to_contain_text("audi")
    assert base.get([1]) == [case | {"id": "1", "x": 5, "big": None, "make": "audi"}]
    press(page, "Delete")
    agree(page, "Delete")
    expect(page.locator("tbody th")).to_have_text(["2"])

    follow(page, "Add a case")
    page.get_by_label("id", exact=True).fill("2")
    page.get_by_label("x", exact=True).fill("3")
    press(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text('already has the id "2"')
    page.get_by_label("id", exact=True).fill("new")
    page.get_by_label("x", exact=True).fill("2")
    press(page, "Save")
    expect(page.locator("h1")).to_have_text("Case new")
    assert base.count() == 2
    base.sync([{"id": 2, "x": 2}])  # the source has no copy of the new case
    assert base.get(["new"])[0]["x"] == 2
    excuse_refusals(page)


def test_a_file_is_added_and_the_cases_are_exported(server, client, name, visit, run):
    base = client.create(name, [{"id": n, "x": n, "note": "=1+1"} for n in range(10_500)])
    Path("more.csv").write_text("id,x,note\n1,70,changed\nnew,n.n.,added\n,5,unnamed\n")
    page = visit(server, f"#/{name}/cases")
    follow(page, "Add a file")
    page.set_input_files("input[type=file]", "more.csv")
    press(page, "Add the cases")
    press(page, "Treat as missing")
    press(page, "Add the cases")
    expect(page.get_by_role("alert")).to_contain_text('already has the id "1"')
    assert base.count() == 10_500
    page.get_by_label("The rows are").select_option("upsert")
    press(page, "Add the cases")
    expect(page.get_by_role("dialog")).to_be_visible()
    page.route("**/import", lambda route: (route.fetch(), route.abort()), times=1)
    agree(page, "Store")
    expect(page.get_by_role("alert")).to_contain_text("may be stored already")
    press(page, "Add the cases")
    follow(page, "See the cases")
    assert base.count() == 10_502
    Path("corrections.csv").write_text("id,x\n2,80\n")
    follow(page, "Add a file")
    page.set_input_files("input[type=file]", "corrections.csv")
    page.get_by_label("The rows are").select_option("update")
    press(page, "Add the cases")
    agree(page, "Store")
    follow(page, "See the cases")
    stored = [(case["x"], case["note"]) for case in base.get([1, 2, "new"])]
    assert stored == [(70, "changed"), (80, "=1+1"), (None, "added")]
    for kind in ("csv", "jsonl"):
        press(page, "Export…")
        page.get_by_label("Format").select_option(kind)
        with page.expect_download() as download:
            agree(page, "Export")
        run(f"export {name} all.{kind}")
        assert download.value.path().read_bytes() == Path(f"all.{kind}").read_bytes()
    excuse_refusals(page)


def test_the_schema_of_a_live_case_base_is_changed(server, client, name, visit):
    base = client.create(name, houses(30), {"solution": "price"})
    page = visit(server, f"#/{name}/schema")
    page.get_by_label("Type of state").select_option("ordinal")
    page.get_by_label("Order of state").fill("poor, fair, good")
    page.get_by_label("Compare zip").uncheck()
    page.get_by_label("New attribute").fill("rooms")
    page.get_by_label("Solution to predict").select_option("area")
    press(page, "Apply")
    expect(page.get_by_label("Compare rooms")).to_be_checked()
    schema = base.schema()
    assert (schema["solution"], sorted(schema["ignore"])) == ("area", ["price", "zip"])
    assert schema["measures"]["state"]["order"] == ["poor", "fair", "good"]
    page.get_by_label("Compare price").check()
    page.get_by_label("Solution to predict").select_option(label="none")
    press(page, "Apply")
    expect(page.get_by_label("Compare area")).not_to_be_checked()
    assert {*base.model().weights} == {"district", "built", "state", "price", "rooms"}
    assert "solution" not in base.schema() and base.count() == 30


def test_repeated_ids_a_stray_cell_and_sheets_have_controls(server, client, name, visit, tmp_path):
    book = openpyxl.Workbook()
    for sheet in (book.active, book.create_sheet("Sales")):
        for row in [
            ("id", "code", "x"),
            *((n // 2, f"c{n}", n * n) for n in range(30)),
            (99, "ask", "ask"),
        ]:
            sheet.append(row)
    book.save(tmp_path / f"{name}.xlsx")
    page = visit(server)
    page.set_input_files("input[type=file]", tmp_path / f"{name}.xlsx")
    page.get_by_label("Sheet").select_option("Sales")
    press(page, "Treat as missing")
    menu = page.get_by_label("Id column")
    expect(menu.locator("option:checked")).to_have_text("number the rows")
    expect(page.get_by_text("So the rows are numbered")).to_be_visible()
    menu.select_option("code")
    expect(page.get_by_label("Type of code")).to_have_count(0)
    menu.select_option(label="number the rows")
    press(page, "Import")
    expect(page.get_by_text("Search 31 cases")).to_be_visible()
    assert client[name].get([31]) == [{"row": "31", "id": 99, "code": "ask", "x": None}]
    assert "id" not in client[name].model().weights
    excuse_refusals(page)


def test_quality_shows_the_errors_and_mends_cases(server, client, name, visit):
    rows = sales(120)
    rows[4]["price"] *= 10
    base = client.create(
        name, [*rows, rows[8] | {"price": 1 + rows[8]["price"]}], {"solution": "price"}
    )
    base.set_weights({"area": 3, "district": 1, "door": 0.1})
    with pytest.warns(likewise.PinnedWarning):
        for source in ("shop", "desk"):
            base.feedback([Triplet(1, 2, 3)], source=source)
    report, page = base.evaluate(), visit(server, f"#/{name}/quality")
    errors = report.error, report.starting_error, report.baseline_error
    expect(page.locator(".errors b")).to_have_text([f"{error:,.0f}" for error in errors])
    expect(page.locator(".dot.scatter")).to_have_count(report.count)
    expect(page.locator(".misses tbody th")).to_have_text([f"Case {m.id}" for m in report.worst])
    suggested = base.suspects(1)[0].suggested
    for button, price in [("Use the suggested", suggested), ("Undo", rows[4]["price"])]:
        press(page, f"{button}: case 5")
        eventually(lambda price=price: base.get([5])[0]["price"] == price)
    expect(page.get_by_text("disagree on price", exact=True)).to_be_visible()
    expect(page.locator("section[aria-busy]")).to_have_count(0)
    press(page, "Keep only this: case 121")
    agree(page, "Delete")
    eventually(lambda: base.get([9]) == [None] and base.count() == 120)
    press(page, "Delete the answers of shop")
    agree(page, "Delete")
    expect(page.locator(".sources tbody th")).to_have_text(["desk"])


@pytest.mark.parametrize("device", [{}, PHONE | {"color_scheme": "dark"}], ids=["desktop", "phone"])
def test_every_view_is_accessible_and_fits(server, client, name, visit, tmp_path, device):
    client.create(name, houses(60), {"solution": "price"}).feedback([Triplet(1, 2, 3)])
    client.create(f"{name}-t", tickets(), {"solution": "team", "attributes": {"body": "text"}})
    views = ["search?like=1", "teach", "quality", "case?id=1"]
    places = [f"{name}-t/{view}" for view in views]
    places += [f"{name}/{v}" for v in [*views, "models", "cases", "new-case", "add-file", "schema"]]
    page = visit(server, **device)

    def check(ready):
        expect(page.locator(ready).first).to_be_visible()
        expect_accessible(page)

    check("h1")
    page.set_input_files("input[type=file]", write(tmp_path / "new.csv", faults(30)))
    check("table.schema")
    page = visit(server, **device)
    for place in places:
        earlier = page.wait_for_selector("h1")
        page.evaluate("place => location.hash = place", f"#/{place}")
        earlier.wait_for_element_state("hidden")
        check("h1")
