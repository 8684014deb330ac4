"""An appraisal in the console, on paper too, and how good the model behind it is."""

from datetime import timedelta
from pathlib import Path

import pytest
from playwright.sync_api import expect

import likewise
from support.console import expect_accessible, expect_hits, go_to, press, search
from support.solved_files import dated_sales, sales, write
from support.waiting import eventually

SUBJECT = {"lat": 47.05, "lon": -122.05, "area": 150}


@pytest.fixture(scope="module")
def houses(server):
    with likewise.connect(server.address) as client:
        base = client.create("appraised", dated_sales(), {"solution": "price"})
        base.train("solutions")
        yield base


def expect_comparables(page, found):
    ids = [hit.id for hit in sorted(found.hits, key=lambda hit: -hit.weight)]
    expect(page.locator(".listed tbody a")).to_have_text(ids)
    expect(page.locator(".prediction .value")).to_have_text(f"{found.value:,.0f}")
    return ids


def test_rules_choose_the_comparables_and_one_can_be_left_out(server, houses, visit):
    page = visit(server, search(houses.name, query=SUBJECT))
    expect_comparables(page, found := houses.predict(SUBJECT))
    expect_hits(page, houses.retrieve(SUBJECT | {"sold": found.time}))
    page.get_by_label("sold", exact=True).fill("2021-06-01")
    page.get_by_label("Only cases from before").check()
    page.get_by_label("place within (km)").fill("4")
    page.get_by_label("sold within (days)").fill("200")
    page.get_by_label("Add a limit on").select_option("area")
    page.get_by_label("area within").fill("90")
    query = SUBJECT | {"sold": "2021-06-01"}
    rules = {"earlier": True, "within": {"place": 4, "sold": timedelta(days=200), "area": 90}}
    first, *_ = expect_comparables(page, found := houses.predict(query, **rules))
    expect(page.locator(".map circle")).to_have_count(len(found.hits))
    expect_accessible(page)
    press(page, f"Leave out case {first}")
    expect_comparables(page, houses.predict(query, **rules, exclude=first))
    expect(page.locator(".listed tbody")).to_be_focused()
    page.reload()
    press(page, f"Put back case {first}")
    expect_comparables(page, found)


def test_paper_has_the_report_of_the_command_line_and_it_adds_up(server, houses, visit, command):
    def words(page):
        # The revision moves on whenever the server's other case bases are written to.
        text = page.locator("body").inner_text()
        return text[: text.index("revision")].split() + text[text.index("Made by") :].split()

    terms = " ".join(f"{name}={value}" for name, value in SUBJECT.items())
    command(f"predict {houses.name} {terms} --within place=5 --exclude 200 --report pages")
    page = visit(server, search(houses.name, query=SUBJECT, within={"place": 5}, exclude=["200"]))
    expect(page.locator(".doubt")).to_contain_text("90% interval")
    page.emulate_media(media="print")
    written = page.context.new_page()
    written.set_content(Path("pages/query.html").read_text())
    assert words(written) == words(page)
    titles = page.locator(".listed thead th").all_inner_texts()
    assert {"km away", "days old", "net", "gross"} < {*titles}
    cells = page.locator(f".listed tbody tr > :nth-child({titles.index('product') + 1})")
    *products, total = (int(text.replace(",", "")) for text in cells.all_inner_texts())
    assert abs(sum(products) - total) <= len(products) / 2
    assert total == round(houses.predict(SUBJECT, within={"place": 5}, exclude="200").value)


def test_a_slider_keeps_the_adjustments(server, houses, visit):
    page = visit(server, search(houses.name, query=SUBJECT))
    expect(page.locator(".listed")).to_be_visible()
    page.get_by_label("Weight of place").press("Home")
    expect(page.locator(".choices")).to_contain_text("weights that were set by hand")
    shown = float(page.locator(".prediction .value").inner_text().replace(",", ""))
    assert shown == pytest.approx(houses.predict(SUBJECT, boost={"place": 0}).value, rel=1e-3)
    expect(page.locator(".prediction")).to_contain_text("adjusted cases")
    press(page, "Make live…")
    expect(page.get_by_role("dialog")).to_contain_text("such as adjustments")


def test_quality_has_the_split_ratios_segments_market_and_new_cases(server, houses, visit):
    houses.upsert([row | {"area": row["area"] + 1} for row in dated_sales()[-25:]])
    live = eventually(lambda: (scores := houses.evaluate().live).count == 25 and scores)
    assert [run.count for run in live.history] == [12, 13]
    assert sum(run.count * run.error for run in live.history) == pytest.approx(25 * live.error)
    page, report = visit(server, f"#/{houses.name}/quality"), houses.evaluate(by="sold")
    expect(page.get_by_text("The latest cases were held out")).to_be_visible()
    expect(page.locator(".ratios")).to_contain_text("COD")
    expect(page.locator(".segments tbody th")).to_have_text([*report.segments])
    expect(page.get_by_role("img", name="The market index")).to_be_visible()
    expect(page.get_by_role("img", name=f"the error was {live.error:.0f}")).to_be_visible()
    page.get_by_label("Segments by").select_option("area")
    expect(page.locator(".segments tbody th")).to_have_text([*houses.evaluate(by="area").segments])
    expect_accessible(page)


@pytest.mark.parametrize("view", ["Import", "Quality"])
def test_one_button_ignores_a_leak(server, client, name, visit, tmp_path, view):
    rows = [row | {"fee": row["price"] * 0.03} for row in sales()]
    page = visit(server)
    page.set_input_files("input[type=file]", write(tmp_path / f"{name}.csv", rows))
    page.get_by_label("Solution to predict").select_option("price")
    page.get_by_label("Learn the distance").uncheck()
    expect(page.get_by_text('read off from "fee"')).to_be_visible()
    if view == "Quality":
        press(page, "Import")
        go_to(page, "Quality")
    press(page, "Ignore fee")
    expect(page.get_by_text('read off from "fee"')).to_have_count(0)
    if view == "Import":
        press(page, "Import")
        expect(page.get_by_text("Search 200 cases")).to_be_visible()
    assert client[name].schema()["ignore"] == ["fee"]
