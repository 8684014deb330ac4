"""The console with what was inferred: an identifier, a place, a code and two classes."""

import pytest
from playwright.sync_api import expect

from support.console import excuse_refusals, expect_hits, let_through, press
from support.floods import floods
from support.waiting import eventually

SCHEMA = {"solution": "flooded"}
CONTROLS = ["Compare area", "lat and lon are one place", "Type of area"]


def expect_inspected(page):
    expect(page.get_by_text("Checking…")).to_have_count(0)


def test_the_import_page_states_only_what_was_changed(server, client, name, visit, tmp_path):
    floods().to_csv(tmp_path / f"{name}.csv", index=False)
    page = visit(server)
    page.add_init_script(
        "const [append, set] = [FormData.prototype.append, FormData.prototype.set];"
        "for (const [method, own] of Object.entries({append, set}))"
        "  FormData.prototype[method] = function (key, ...rest) {"
        "    if (key === 'schema') window.stated = JSON.parse(rest[0]);"
        "    own.call(this, key, ...rest);"
        "  };"
    )
    page.reload()
    page.set_input_files("input[type=file]", tmp_path / f"{name}.csv")
    expect(page.get_by_text('are one measure, "place"')).to_be_visible()
    page.get_by_label("Compare url").check()
    expect_inspected(page)
    page.get_by_label("Compare lat").uncheck()
    expect_inspected(page)
    page.get_by_label("Compare lat").check()
    page.get_by_label("Type of area").select_option("category")
    expect_inspected(page)
    page.get_by_label("Type of area").select_option("number")
    press(page, "Import")
    expect(page.get_by_text("Search 60 cases")).to_be_visible()
    assert page.evaluate("stated") == {"attributes": {}, "measures": {"url": {}}}
    assert {"url", "place"} <= {*client[name].model().weights}


@pytest.mark.parametrize("is_late", [False, True])
@pytest.mark.parametrize("control", CONTROLS)
def test_an_undone_correction_leaves_the_page_as_it_was(server, visit, tmp_path, control, is_late):
    floods().to_csv(tmp_path / "floods.csv", index=False)
    page = visit(server)
    page.set_input_files("input[type=file]", tmp_path / "floods.csv")
    box, is_type = page.get_by_label(control), control.startswith("Type")
    expect(box).to_be_visible()
    before = page.locator("main").aria_snapshot()
    held = []
    page.route("**/inspect", lambda route: held.append(route) if is_late else route.continue_())
    with page.expect_response("**/inspect"):
        box.select_option("category") if is_type else box.uncheck()
        if is_late:
            box.select_option("number") if is_type else box.check()
            let_through(page, held)
    if not is_late:
        expect_inspected(page)
        box.select_option("number") if is_type else box.click()
    page.wait_for_timeout(200)  # for the page to take the answer in
    assert page.locator("main").aria_snapshot() == before


@pytest.mark.parametrize("control", CONTROLS)
def test_a_late_answer_does_not_bring_an_undone_correction_back(server, visit, tmp_path, control):
    floods().to_csv(tmp_path / "floods.csv", index=False)
    page = visit(server)
    page.set_input_files("input[type=file]", tmp_path / "floods.csv")
    box, is_type = page.get_by_label(control), control.startswith("Type")
    expect(box).to_be_visible()
    expect_inspected(page)
    held = []
    page.route("**/inspect", lambda route: held.append(route))
    with page.expect_request("**/inspect"):
        box.select_option("category") if is_type else box.uncheck()
    page.get_by_label("Compare url").check()  # so that no earlier answer fits
    box.select_option("number") if is_type else box.check()
    with page.expect_request("**/inspect"):
        let_through(page, held)
    expect(page.get_by_text("Checking…")).to_be_visible()
    expect(box).to_have_value("number") if is_type else expect(box).to_be_checked()


def test_a_place_is_searched_by_once_it_is_whole(server, client, name, visit):
    base = client.create(name, floods().drop(columns="url"), SCHEMA)
    page = visit(server, f"#/{name}/search")
    page.get_by_role("spinbutton", name="lat").fill("47.29")
    expect(page.get_by_role("link", name="Browse the cases")).to_be_visible()
    expect(page.get_by_label("A range of lat")).to_have_count(0)
    page.get_by_role("spinbutton", name="lon").fill("-122.1")
    page.get_by_role("spinbutton", name="area").fill("90")
    query = {"lat": 47.29, "lon": -122.1, "area": 90}
    expect_hits(page, base.retrieve(query))
    page.get_by_label("Weight of area").press("Home")
    expect_hits(page, hits := base.retrieve(query, weights={"place": 1}))
    expect(page.locator(".prediction .value")).to_contain_text("1")
    page.get_by_role("button", name="Details").first.click()
    place = "{lat:.6g}, {lon:.6g}".format(**hits[0].case)
    expect(page.locator("table.whole")).to_contain_text(place)


def test_an_identifier_is_compared_once_it_is_ticked(server, client, name, visit):
    base = client.create(name, floods(), SCHEMA)
    page = visit(server, f"#/{name}/schema")
    page.get_by_label("Compare url").check()
    press(page, "Apply")
    expect(page.locator(".toast")).to_contain_text("The schema is changed")
    assert {"url", "place"} <= {*base.model().weights}


@pytest.mark.parametrize("as_solution", [False, True])
def test_one_coordinate_is_taken_out_of_a_place(server, client, name, visit, as_solution):
    base = client.create(name, floods(), SCHEMA)
    page = visit(server, f"#/{name}/schema")
    if as_solution:
        page.get_by_label("Solution to predict").select_option("lat")
    else:
        page.get_by_label("Compare lat").uncheck()
    press(page, "Apply")
    expect(page.locator(".toast")).to_contain_text("The schema is changed")
    assert {*base.model().weights} == {"parcel", "sold", "zip", "lon", "area"}


@pytest.mark.parametrize("label", ["Id column", "Solution to predict"])
def test_a_choice_that_is_quickly_undone_is_not_imported(
    server, client, name, visit, tmp_path, label
):
    floods().rename_axis("id").to_csv(tmp_path / f"{name}.csv")
    page, held, trainings = visit(server), [], []
    excuse_refusals(page)
    page.on("request", lambda sent: sent.url.endswith("/train") and trainings.append(sent))
    page.set_input_files("input[type=file]", tmp_path / f"{name}.csv")
    expect(menu := page.get_by_label(label)).to_be_visible()
    page.route("**/inspect", lambda route: held.append(route))
    menu.select_option("flooded")
    menu.select_option("")
    page.get_by_label("Compare url").check()  # so that no earlier answer fits
    let_through(page, held)
    eventually(lambda: page.wait_for_timeout(0) or len(held) == 2)
    press(page, "Import")
    expect(page.get_by_text("Search 60 cases")).to_be_visible()
    assert client[name].schema().get("id", "id") == "id"
    assert "flooded" in client[name].model().weights and trainings == []


def test_corrections_come_back_with_their_delimiter(server, visit, tmp_path):
    floods().to_csv(tmp_path / "floods.csv", index=False)
    page = visit(server)
    excuse_refusals(page)
    page.set_input_files("input[type=file]", tmp_path / "floods.csv")
    page.get_by_label("Solution to predict").select_option("flooded")
    expect_inspected(page)
    page.get_by_text("More options", exact=True).click()
    for delimiter in (";", ""):
        page.get_by_label("Delimiter").fill(delimiter)
        page.get_by_label("Delimiter").blur()
        expect_inspected(page)
    expect(page.get_by_label("Solution to predict")).to_have_value("flooded")
