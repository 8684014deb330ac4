"""Search in the console: the forms of a query, the answer, and long texts."""

import re

import pytest
from playwright.sync_api import expect

from support.console import (
    asked,
    expect_answers,
    expect_hits,
    follow,
    go_to,
    houses,
    press,
    search,
    tickets,
)
from support.solved_files import sales
from support.waiting import eventually


def test_ranges_alternatives_examples_variety_and_pages(server, client, name, visit):
    base = client.create(name, houses(), {"solution": "price"})
    page = visit(server, search(name))
    order = page.locator(".caption > span").all_inner_texts
    expect(page.locator(".next button")).to_have_count(3)
    before = order()
    press(page, "A range of built")
    page.get_by_label("built from").fill("1950")
    page.get_by_label("built to").fill("1960")
    page.get_by_label("district", exact=True).select_option("north")
    press(page, "Or another district")
    page.get_by_label("district, alternative 1").select_option("south")
    query = {"built": {"$gte": 1950, "$lte": 1960}, "district": {"$in": ["north", "south"]}}
    best = base.next_attributes(query)[0]
    expect(page.locator(".next button").first).to_have_text(best)
    press(page, best)
    expect(page.get_by_label(best, exact=True)).to_be_focused()
    page.get_by_label("area", exact=True).fill("99")
    query["area"] = 99
    expect_hits(page, base.retrieve(query))
    page.reload()
    press(page, "More hits")
    expect_hits(page, base.retrieve(query, k=20))
    assert order() == before

    follow(page, "More like this")
    first = base.retrieve(query)[0].id
    expect_hits(page, near := base.retrieve(like=first))
    follow(page, "Like this too")
    expect_hits(page, near := base.retrieve(like=(likes := [first, near[0].id])))
    page.get_by_role("link", name="Not like this").nth(3).click()
    examples = {"like": likes, "unlike": near[3].id}
    expect_hits(page, base.retrieve(**examples))
    page.get_by_text("Variety").click()
    page.get_by_label("Spread the hits out").select_option(label="a lot")
    expect_hits(page, base.retrieve(**examples, diversity=0.6))
    page.get_by_label("Spread the hits out").select_option(label="not at all")
    page.get_by_label("One hit for each").select_option("state")
    expect_hits(page, base.retrieve(**examples, distinct="state"))
    page.get_by_role("button", name="This one is better").first.click()
    assert len(eventually(base.list_feedback)) == 1


def test_the_answer_warns_of_an_unusual_case_and_names_its_conditions(server, client, name, visit):
    base = client.create(name, sales(), {"solution": "price"})
    base.train("solutions")
    query = {"district": "lake", "area": 151}
    found, page = base.predict(query, coverage=0.9), visit(server, search(name, query=query))
    low, high = found.interval
    expect(page.locator(".doubt")).to_have_text(f"90% interval: {low:,.0f} to {high:,.0f}.")
    expect(page.locator(".notice:visible")).to_have_count(0)
    page.get_by_label("area", exact=True).fill("380")
    expect(page.get_by_text("unlike the solved cases")).to_be_visible()
    page.get_by_label("area", exact=True).fill("9000")
    expect(page.get_by_text("Nothing is similar enough")).to_be_visible()
    page.get_by_text("Variety").click()
    page.get_by_label("Hide weak matches").select_option(label="the poor ones")
    expect(page.locator(".hit, .answer")).to_have_count(0)
    expect(page.get_by_role("heading", name="Nothing is similar enough")).to_be_visible()
    press(page, "Show the nearest all the same")
    expect_hits(page, base.retrieve(query | {"area": 9000}))
    page = visit(server, search(name, like="7", filters=[["price", "$gte", 200_000]]))
    expect(page.locator(".choices")).to_contain_text("where price is at least 200000")


def test_one_exact_match_is_called_that(server, client, name, visit):
    client.create(name, [{"x": n, "y": 100_001 + n} for n in range(12)], {"solution": "y"})
    page = visit(server, search(name, query={"x": 3}))
    expect(page.locator(".prediction .value")).to_have_text("100,004")
    expect(page.locator(".prediction")).to_contain_text("1 case that matches exactly")
    expect(page.locator(".doubt")).to_contain_text("too few solved cases to tell")


def test_all_of_a_long_ticket_can_be_read(server, client, name, visit):
    schema = {"solution": "answer", "attributes": {"body": "text"}}
    base = client.create(name, rows := tickets(), schema)
    page = visit(server, search(name, query={"body": "scanner r6"}))
    first = page.locator(".hit").first
    expect(first.locator("mark")).to_have_text(["scanner", "r6"])
    assert page.locator(".prediction .value").bounding_box()["height"] < 200
    for _ in ("body", "answer"):
        first.get_by_role("button", name="Show all").first.click()
    whole = [rows[6]["body"], rows[6]["answer"]]
    assert first.locator(".texts .whole-text").all_inner_texts() == whole
    page.emulate_media(media="print")
    expect(page.locator(".headline")).to_contain_text(rows[6]["answer"])
    page.emulate_media(media="screen")
    page.get_by_label("body", exact=True).fill("zebra")
    expect(page.get_by_text("Nothing is similar")).to_be_visible()
    go_to(page, "Teach")
    expect_answers(page, 0)
    bodies = [case["body"] for case in base.get(asked(page))]
    assert page.locator(".prose:visible .whole-text").all_inner_texts() == bodies
    go_to(page, "Cases")
    follow(page, "7")
    expect(page.locator("h1")).to_have_text("Case 7")
    assert page.locator(".facts dd").all_inner_texts()[::3] == whole


def test_until_a_day_includes_that_day(server, client, name, visit):
    client.create(name, tickets(9))
    page = visit(server, f"#/{name}/cases")
    press(page, "+ Add a filter")
    page.get_by_label("Filter attribute").select_option("opened")
    page.get_by_label("Filter test").select_option(label="is until")
    page.get_by_label("Filter value").fill("2024-03-02")
    expect(page.locator("tbody th")).to_have_text(["1", "2"])
    press(page, "Remove the filter")
    expect(page.get_by_role("button", name="+ Add a filter")).to_be_focused()


@pytest.mark.parametrize(("locale", "unclear"), [("en-US", "1,500"), ("de-DE", "1.500")])
def test_a_number_is_read_as_it_was_meant_or_asked_about(
    server, client, name, visit, locale, unclear
):
    numbers = [77.7, 777, 1.5, 1500, 1234.5, 1234567, 0.125]
    client.create(name, [{"x": x} for x in numbers])
    page = visit(server, search(name), locale=locale)

    def expect_search_for(x):
        expect(page).to_have_url(re.compile(f"%3A{x}%7D"))
        expect(page.locator(".hit h2").first).to_have_text(f"Case {numbers.index(x) + 1}")

    typed = {
        "77,7": 77.7,
        "1.234,5": 1234.5,
        "0,125": 0.125,
        "1,234.5": 1234.5,
        "1 234 567": 1234567,
    }
    for text, x in typed.items():
        page.get_by_role("spinbutton").fill("")
        page.get_by_role("spinbutton").press_sequentially(text)
        expect_search_for(x)
    for x in (1500, 1.5):
        page.get_by_role("spinbutton").fill(unclear)
        expect(page.locator(".hit")).to_have_count(0)
        press(page, str(x))
        expect_search_for(x)
    page.get_by_role("spinbutton").fill("7x")
    expect(page.get_by_text('"7x" is not a number')).to_be_visible()
