"""The console writes only what its user changed, and never over what that user has not seen."""

from datetime import UTC, date, datetime

import pytest
from playwright.sync_api import expect

from support.console import agree, excuse_refusals, follow, houses, press
from support.solved_files import sales

CARS = [{"id": 1, "make": "kia", "price": 8000}, {"id": 2, "make": "bmw", "price": 9500}]
STATES = ["poor", "fair", "good"]
ORDINAL = {"attributes": {"state": "ordinal"}, "measures": {"state": {"order": STATES}}}


def dialog_cells(page):
    return page.get_by_role("dialog").locator("tbody th, tbody td")


def apply(page):
    press(page, "Apply")
    expect(page.locator(".toast")).to_contain_text("The schema is changed")
    press(page, "Dismiss")


def test_two_people_who_keep_different_twins_do_not_delete_both(server, client, name, visit):
    base = client.create(name, [*CARS, CARS[0] | {"id": 3}])
    first, second = (visit(server, f"#/{name}/quality") for _ in range(2))
    press(first, "Keep only this: case 1")
    press(second, "Keep only this: case 3")
    agree(first, "Delete")
    expect(first.get_by_text("Kept case 1")).to_be_visible()
    agree(second, "Delete")
    expect(second.locator(".toast")).to_contain_text("Someone else has deleted case 3")
    expect(second.locator(".group")).to_have_count(0)
    assert [case["id"] for case in base.scan()] == ["1", "2"]
    excuse_refusals(second)


def test_a_case_that_has_changed_is_deleted_only_once_that_was_shown(server, client, name, visit):
    base = client.create(name, CARS)
    page = visit(server, f"#/{name}/case?id=1")
    press(page, "Delete")
    base.update([{"id": 1, "price": 7000}])
    agree(page, "Delete")
    expect(dialog_cells(page)).to_have_text(["price", "8000", "7000"])
    assert base.count() == 2
    agree(page, "Delete")
    expect(page.locator("tbody th")).to_have_text(["2"])
    excuse_refusals(page)


def test_no_type_of_value_is_taken_for_someone_else_s_change(server, client, name, visit):
    case = {
        "big": 2**60 + 1,
        "x": 0.1,
        "day": date(2024, 3, 1),
        "at": datetime(2024, 3, 1, 16, 0, 0, 123456, UTC),
        "tags": ["b", "a"],
        "look": [0.1, 1 / 3],
        "place": {"lat": 50.8, "lon": 8.0},
        "bonds": {"nodes": {"2": "C", "1": "O"}, "edges": [["1", "2"]]},
        "raw": {"b": 1.0, "1": [None, 1e22]},
        "code": 4.0,
        "note": "two\r\nlines ",
        "new": True,
        "none": None,
    }
    base = client.create(name, [case, case], {"attributes": {"raw": "json", "code": "category"}})
    page = visit(server, f"#/{name}/case?id=1")
    press(page, "Delete")
    agree(page, "Delete")
    expect(page.locator("tbody th")).to_have_text(["2"])
    assert base.count() == 1


def test_text_that_is_no_number_yet_is_still_there_after_leaving(server, client, name, visit):
    base = client.create(name, CARS)
    page = visit(server, f"#/{name}/case?id=1")
    follow(page, "Edit")
    page.get_by_label("price").fill("195,000")
    page.go_back()
    follow(page, "Edit")
    expect(page.get_by_label("price")).to_have_value("195,000")
    press(page, "Save")
    expect(page.get_by_text("Which do you mean?")).to_be_visible()
    assert base.get([1])[0]["price"] == 8000
    press(page, "195000")
    press(page, "Save")
    expect(page.locator(".facts")).to_contain_text("195,000")


def test_half_a_date_does_not_come_back_as_an_emptied_value(server, client, name, visit):
    base = client.create(name, [car | {"sold": date(2024, 3, 1)} for car in CARS])
    before, page = base.get([1]), visit(server, f"#/{name}/case?id=1")
    follow(page, "Edit")
    page.get_by_label("sold").press("Backspace")
    page.go_back()
    follow(page, "Edit")
    press(page, "Save")
    expect(page.get_by_text("Nothing was changed.")).to_be_visible()
    assert base.get([1]) == before


def test_a_field_that_was_changed_back_is_not_written(server, client, name, visit):
    base = client.create(name, CARS)
    page = visit(server, f"#/{name}/edit-case?id=1")
    page.get_by_label("price").fill("1")
    page.get_by_label("price").fill("8000")
    page.get_by_label("make").fill("audi")
    base.update([{"id": 1, "price": 7000}])
    press(page, "Save")
    expect(page.locator(".facts dd")).to_have_text(["audi", "7000"])


def test_an_edit_shows_the_other_person_s_value_and_keeps_the_draft(server, client, name, visit):
    base = client.create(name, CARS)
    page = visit(server, f"#/{name}/case?id=1")
    follow(page, "Edit")
    page.get_by_label("price").fill("8500")
    page.go_back()
    base.update([{"id": 1, "price": 7000}])  # the draft hides this value when the form comes back
    follow(page, "Edit")
    press(page, "Save")
    expect(dialog_cells(page)).to_have_text(["price", "8000", "7000", "8500"])
    agree(page, "Cancel")
    expect(page.get_by_label("price")).to_have_value("8500")
    assert base.get([1])[0]["price"] == 7000
    press(page, "Save")
    agree(page, "Replace theirs")
    expect(page.locator(".facts dd")).to_have_text(["kia", "8500"])

    follow(page, "Edit")
    page.get_by_label("price").fill("1")
    base.delete([1])
    press(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text("Someone else has deleted case 1")
    expect(page.get_by_label("price")).to_have_value("1")
    excuse_refusals(page)


@pytest.mark.parametrize("action", ["Use the suggested", "Undo"])
def test_mending_a_suspect_leaves_a_colleague_s_correction(server, client, name, visit, action):
    rows = sales(120)
    rows[4]["price"] *= 10
    base = client.create(name, rows, {"solution": "price"})
    base.set_weights({"area": 3, "district": 1, "door": 0.1})
    page = visit(server, f"#/{name}/quality")
    if action == "Undo":
        press(page, "Use the suggested: case 5")
    expect(page.get_by_role("button", name=f"{action}: case 5", exact=True)).to_be_visible()
    base.update([{"id": 5, "price": 4321}])
    press(page, f"{action}: case 5")
    expect(dialog_cells(page).nth(2)).to_have_text("4321")
    agree(page, "Cancel")
    assert base.get([5])[0]["price"] == 4321
    excuse_refusals(page)


def test_the_schema_changes_of_two_tabs_both_hold(server, client, name, visit):
    base = client.create(name, houses(30))
    first, second = (visit(server, f"#/{name}/schema") for _ in range(2))
    first.get_by_label("New attribute").fill("rooms")
    first.get_by_label("Compare built").uncheck()
    second.get_by_label("Solution to predict").select_option("price")
    second.get_by_label("Compare zip").uncheck()
    apply(second)

    def write_in_between(route):
        base.update_schema({"ignore": ["zip", "state"]})
        route.continue_()

    def is_change(route):
        return route.request.method == "PATCH" and "state" not in base.schema()["ignore"]

    first.route(f"**/{name}", lambda r: write_in_between(r) if is_change(r) else r.continue_())
    apply(first)
    schema = base.schema()
    assert (schema["solution"], schema["ignore"]) == ("price", ["zip", "state", "built"])
    assert schema["attributes"]["rooms"] == "number"
    excuse_refusals(first)


def test_two_changes_to_one_part_of_the_schema_are_shown(server, client, name, visit):
    base = client.create(name, houses(30))
    page = visit(server, f"#/{name}/schema")
    page.get_by_label("Solution to predict").select_option("area")
    base.update_schema({"solution": "price"})
    press(page, "Apply")
    expect(page.get_by_role("dialog")).to_contain_text("The solution is now price. Yours is area.")
    agree(page, "Cancel")
    expect(page.get_by_label("Solution to predict")).to_have_value("area")
    assert base.schema()["solution"] == "price"
    press(page, "Apply")
    agree(page, "Replace theirs")
    expect(page.get_by_label("Compare price")).not_to_be_checked()
    assert base.schema()["solution"] == "area"


def test_an_attribute_that_is_compared_again_has_its_measure_back(server, client, name, visit):
    measures = ORDINAL["measures"] | {"district": "levenshtein"}
    base = client.create(name, houses(30), ORDINAL | {"measures": measures})
    before, page = base.schema(), visit(server, f"#/{name}/schema")
    for is_compared in (False, True):
        for attribute in measures:
            page.get_by_label(f"Compare {attribute}").set_checked(is_compared)
        apply(page)
        assert ("state" in base.model().weights) == is_compared
        expect(page.get_by_label("Order of state")).to_have_value(", ".join(STATES))
    assert base.schema() == before
    for solution in ("state", ""):
        page.get_by_label("Solution to predict").select_option(solution)
        apply(page)
    page.get_by_label("Compare state").check()
    apply(page)
    assert base.schema() == before


def test_a_file_shows_what_it_will_do_and_its_empty_cells_erase_only_if_asked(
    server, client, name, visit, tmp_path
):
    def choose(mode):
        page = visit(server, f"#/{name}/add-file")
        page.set_input_files("input[type=file]", path)
        page.get_by_label("The rows are").select_option(mode)
        return page

    def expect_counts(added, changed, unchanged, deleted, emptied):
        press(page, "Add the cases")
        counts = [*map(str, (added, changed, unchanged, deleted, emptied))]
        expect(page.get_by_role("dialog").locator("td")).to_have_text(counts)

    def store():
        agree(page, "Store")
        expect(page.get_by_text("Stored fixes.csv")).to_be_visible()

    base, path = client.create(name, CARS), tmp_path / "fixes.csv"
    path.write_text("id,make,price\n1,,7000\n")
    page = choose("update")
    expect_counts(0, 1, 0, 0, 0)
    expect(page.get_by_role("dialog")).to_contain_text("leave 1 stored value in place")
    agree(page, "Cancel")
    assert base.get([1])[0]["price"] == 8000
    expect_counts(0, 1, 0, 0, 0)
    store()
    assert base.get([1]) == [{"id": "1", "make": "kia", "price": 7000}]

    page = choose("upsert")
    page.get_by_label("An empty cell erases").check()
    expect_counts(0, 1, 0, 0, 1)
    store()
    assert base.get([1]) == [{"id": "1", "make": None, "price": 7000}]

    base.upsert([{"id": n, "price": n} for n in range(3, 30)])
    page = choose("sync")
    expect(page.get_by_text("so an empty cell erases the stored value")).to_be_visible()
    press(page, "Add the cases")
    expect(page.get_by_role("alert")).to_contain_text("This would delete 28 cases")
    page.get_by_label("It may delete more than half").check()
    expect_counts(0, 0, 1, 28, 0)
    store()
    assert base.count() == 1
