"""The console acts on what is true now, keeps the user's place, and says what has happened."""

import os

import openpyxl
from playwright.sync_api import expect

from support.console import (
    agree,
    excuse_refusals,
    expect_hits,
    follow,
    go_to,
    houses,
    press,
    search,
)
from support.floods import floods
from support.solved_files import sales, write


def test_examples_keep_the_edits_made_since_the_view_opened(server, client, name, visit):
    base = client.create(name, houses(60))
    page = visit(server, search(name, like="1", unlike=["2"]))
    page.get_by_text("But with other values").click()
    page.get_by_label("area", exact=True).fill("55")
    follow(page, "Remove case 2")
    expect_hits(page, base.retrieve({"area": 55}, like=1))
    page.get_by_label("built", exact=True).fill("1901")
    follow(page, "Use its values")
    expect(page.get_by_label("built", exact=True)).to_have_value("1901")
    expect(page.get_by_text("Your case", exact=True)).to_be_visible()
    base.update_schema({"ignore": ["built"]})
    press(page, "Remove")
    expect(page.get_by_text("plays no part")).to_have_count(0)
    assert "built" not in page.url and "area" in page.url


def test_quality_follows_its_own_mends(server, client, name, visit):
    rows = sales(120)
    rows[4]["price"] *= 10
    base = client.create(name, rows, {"solution": "price"})
    base.set_weights({"area": 3, "district": 1, "door": 0.1})
    page = visit(server, f"#/{name}/quality")
    expect(page.locator(".misses tbody th").first).to_have_text("Case 5")
    press(page, "Delete: case 5")
    agree(page, "Delete")
    expect(page.get_by_role("link", name="Case 5", exact=True)).to_have_count(0)
    expect(page.locator(".errors b").first).to_have_text(f"{base.evaluate().error:.0f}")


def test_a_refused_sheet_does_not_show_another_s_columns(server, name, visit, tmp_path):
    book = openpyxl.Workbook()
    for sheet, last in [(book.active, 7), (book.create_sheet("Odd"), "7 or 8")]:
        for row in [(f"of_{sheet.title}", "y"), *((n * n, n % 4) for n in range(30)), (last, 1)]:
            sheet.append(row)
    book.save(tmp_path / f"{name}.xlsx")
    page = visit(server)
    page.set_input_files("input[type=file]", tmp_path / f"{name}.xlsx")
    expect(page.get_by_role("alert")).to_contain_text('Choose one with "Sheet"')
    page.get_by_role("combobox", name="Sheet").select_option("Sheet")
    expect(page.get_by_label("Type of of_Sheet")).to_be_visible()
    page.locator("[name=sheet]").select_option("Odd")
    expect(page.get_by_role("alert")).to_contain_text("7 or 8")
    expect(page.locator("table")).to_have_count(0)
    excuse_refusals(page)


def test_a_new_model_and_back_keep_the_pages_details_focus_and_scroll(server, client, name, visit):
    base = client.create(name, houses())
    page = visit(server, search(name, like="1"))
    press(page, "More hits")
    expect_hits(page, hits := base.retrieve(like=1, k=20))
    details = page.locator(".hit").nth(14).get_by_role("button", name="Details")
    details.click()
    scroll = page.evaluate("scrollY")

    def expect_same_place():
        expect_hits(page, hits)
        expect(details).to_have_attribute("aria-expanded", "true")
        expect(details).to_be_focused()
        assert page.evaluate("scrollY") == scroll > 1000

    model = base.set_weights(base.model().weights)
    expect(page.locator("h1")).to_contain_text(f"by model {model.version}")
    expect_same_place()
    page.evaluate("name => location.hash = `#/${name}/cases`", name)
    expect(page.locator("table.cases")).to_be_visible()
    page.go_back()
    expect_same_place()


def test_a_filter_s_menu_can_be_typed_in(server, client, name, visit):
    client.create(
        name, [{"x": n, "area": n % 7, "garage": n % 3, "gable": n % 2} for n in range(20)]
    )
    page = visit(server, f"#/{name}/cases")
    press(page, "+ Add a filter")
    expect(menu := page.get_by_label("Filter attribute")).to_be_focused()
    page.keyboard.type("gar")
    expect(menu).to_have_value("garage")


def test_a_reload_does_not_train_over_a_pin(server, client, name, visit):
    base, held = client.create(name, sales(60), {"solution": "price"}), []
    page = visit(server, f"#/{name}/quality")
    page.route("**/train", lambda route: held.append(route))
    press(page, "Learn from the solved cases…")
    agree(page, "Learn")
    expect(page.locator("#notices")).to_contain_text(f"learning to predict price in {name}")
    pinned = base.set_weights({"area": 1})
    page.reload()
    expect(page.locator(".errors")).to_contain_text(f"Model {pinned.version}, live")
    expect(page.locator("#notices")).to_be_empty()
    assert len(held) <= 1 and base.model().pinned
    excuse_refusals(page)


def test_a_file_that_has_changed_on_disk_can_be_chosen_again(server, client, name, visit, tmp_path):
    page, path = visit(server), write(tmp_path / f"{name}.csv", houses(20))
    page.set_input_files("input[type=file]", path)
    page.get_by_label("Type of zip").select_option("text")
    expect(page.get_by_text("Checking…")).to_be_hidden()
    os.utime(write(path, houses(30)), (0, 1e9))
    press(page, "Import")
    expect(page.get_by_role("alert")).to_contain_text("has changed or moved since you chose it")
    page.set_input_files("input[type=file]", path)
    press(page, "Import")
    expect(page.get_by_text("Search 30 cases")).to_be_visible()
    assert client[name].schema()["attributes"]["zip"] == "text"


def test_the_inferred_time_group_and_place_can_be_corrected(server, client, name, visit, tmp_path):
    floods().to_csv(tmp_path / f"{name}.csv", index=False)
    page = visit(server)
    page.set_input_files("input[type=file]", tmp_path / f"{name}.csv")
    for label, inferred in [("When it happened", "sold"), ("What it is about", "parcel")]:
        menu = page.get_by_label(label)
        expect(menu.locator("option:checked")).to_have_text(f"automatic: {inferred}")
        menu.select_option(label="none")
    page.get_by_label("lat and lon are one place").uncheck()
    press(page, "Import")
    expect(page.get_by_text("Search 60 cases")).to_be_visible()
    schema = client[name].schema()
    assert not (schema.get("time") or schema.get("group") or "place" in schema["measures"])


def test_the_name_of_the_ids_is_refused_for_a_new_attribute(server, client, name, visit):
    client.create(name, houses(9))
    page = visit(server, f"#/{name}/schema")
    page.get_by_label("New attribute").fill("id")
    go_to(page, "Search")
    go_to(page, "Cases")
    follow(page, "Schema")
    press(page, "Apply")
    expect(page.get_by_role("alert")).to_contain_text("holds the cases' ids")


def test_an_export_keeps_text_that_looks_like_a_number(server, client, name, visit, tmp_path):
    rows = [
        {"app": ["2.1", "2.10", "3", "'2.10"][n % 4 if n < 4 else n % 3], "x": n} for n in range(30)
    ]
    client.create(name, rows, {"attributes": {"app": "category"}})
    page = visit(server, f"#/{name}/cases")
    press(page, "Export…")
    with page.expect_download() as download:
        agree(page, "Export")
    download.value.save_as(tmp_path / f"{name}-again.csv")
    follow(page, "Likewise")
    expect(page.locator(".drop")).to_be_visible()
    page.set_input_files("input[type=file]", tmp_path / f"{name}-again.csv")
    press(page, "Import")
    expect(page.get_by_text("Search 30 cases")).to_be_visible()
    assert [*client[f"{name}-again"].scan()] == [*client[name].scan()]
