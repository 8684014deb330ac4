"""Real browsers. Any error in one fails a test."""

import pytest
from playwright.sync_api import expect, sync_playwright

from support.programs import program

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def playwright():
    with sync_playwright() as playwright:
        yield playwright


@pytest.fixture(scope="module")
def browser(playwright, request):
    """Chromium, unless a test asks for "firefox"."""
    if getattr(request, "param", "") == "firefox":
        path = program("firefox-esr", "firefox-esr", "firefox")
        browser = playwright.firefox.launch(channel="moz-firefox", executable_path=path)
    else:
        # The headless shell opens a page in half the time, since it builds no window around it.
        names = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
        path = program(names[0], *names)
        browser = playwright.chromium.launch(executable_path=path)
    yield browser
    browser.close()


@pytest.fixture
def visit(browser):
    """Opens a place of a server's console. A page's `errors` must be empty when the test ends."""
    pages = []

    def visit(server, place="", root=None, **device):
        page, root = (
            browser.new_context(**device).new_page(),
            root or f"http://{server.http_address}/",
        )
        page.errors, page.excused = (errors := []), None
        page.on("console", lambda message: errors.append(message.text))
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("dialog", lambda dialog: errors.append(dialog.message) or dialog.dismiss())
        page.on("request", lambda sent: root in sent.url or errors.append(sent.url))
        page.goto(root + place)
        pages.append(page)
        return page

    yield visit
    for page in pages:
        errors = [error for error in page.errors if not (page.excused and page.excused in error)]
        page.context.close()
        assert errors == []
