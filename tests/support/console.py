"""Cases for the console's tests, and the steps that they share."""

import json
import random
import re
from urllib.parse import urlencode

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from support.waiting import eventually

MARKUP = "<img src=x onerror=alert(1)>"
PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True}


def houses(count=200):
    chance = random.Random(4)
    return [
        {
            "district": chance.choice(["north", "south", "old town"]),
            "area": (area := chance.randint(40, 300)),
            "built": chance.randint(1900, 2020),
            "state": chance.choice(["poor", "fair", "good"]),
            "zip": chance.choice([35037, 35039, 35043]),
            "price": area * 2000,
        }
        for _ in range(count)
    ]


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def go_to(page, view):
    page.get_by_role("navigation").get_by_role("link", name=view).click()


def let_through(page, held):
    """Lets the first of the `held` routes go on, once the page has made its call."""
    eventually(lambda: page.wait_for_timeout(0) or held)[0].continue_()


def expect_hits(page, result):
    expect(page.locator(".hit h2")).to_have_text([f"Case {hit.id}" for hit in result])


def asked(page):
    """The ids of the left case, the anchor and the right case."""
    return [title.split()[-1] for title in page.locator(".comparison thead th").all_inner_texts()]


def expect_answers(page, count):
    expect(page.locator(".figures b")).to_have_text(re.compile(rf"^{count} answers?$"))
    expect(page.locator(".question")).not_to_have_attribute("aria-busy", "true")


def excuse_refusals(page):
    """The browser itself reports each refused request, and the page may go on trying."""
    page.excused = "Failed to load resource"


def tickets(count=30):
    """They all begin alike, and differ only after 800 characters."""
    greeting = "Dear help desk,\n" + "I hope that this message finds you all well. " * 18
    things = ["printer", "scanner", "router", "monitor", "keyboard"]
    return [
        {
            "body": f"{greeting}\nMy {things[n % 5]} in room r{n} is broken.",
            "team": ["east", "west"][n % 2],
            "opened": f"2024-03-{n % 9 + 1:02}T15:30:00",
            "answer": f"Switch the {things[n % 5]} off.\n" + "Then wait, and switch it on. " * 30,
        }
        for n in range(count)
    ]


def search(name, **parameters):
    """The place of a search."""
    texts = {key: v if isinstance(v, str) else json.dumps(v) for key, v in parameters.items()}
    return f"#/{name}/search?{urlencode(texts)}"


def follow(page, name):
    page.get_by_role("link", name=name, exact=True).first.click()


def agree(page, name):
    page.get_by_role("dialog").get_by_role("button", name=name, exact=True).click()


def sign_in(page, token):
    page.get_by_role("dialog").locator("input").fill(token)
    page.keyboard.press("Enter")


def expect_accessible(page):
    """It must not be wider than the window either."""
    expect(page.locator(".state.loading, [aria-busy]")).to_have_count(0)
    if not page.evaluate("'axe' in window"):
        page.evaluate(Axe().axe_script)
    found = page.evaluate("axe.run({resultTypes: ['violations']}).then(r => r.violations)")
    assert [v for v in found if v["impact"] in ("serious", "critical")] == [], page.url
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]
