"""Teaching in the console stores what the user said, once, and says what came of it."""

import json
import signal

import pytest
from playwright.sync_api import expect

import likewise
from likewise import Triplet
from support.console import (
    PHONE,
    agree,
    asked,
    excuse_refusals,
    expect_answers,
    follow,
    go_to,
    houses,
    press,
    sign_in,
    tickets,
)
from support.waiting import eventually
from support.web import Api


@pytest.fixture
def base(client, name):
    return client.create(name, houses(60), {"solution": "price"})


def teaching(visit, server, base, profile="", **device):
    page = visit(server, f"#/{base.name}/teach?profile={profile}", **device)
    expect(page.locator(".comparison")).to_be_visible()
    return page


def lose_replies(page):
    """The server gets each answer, but the page hears nothing, until `page.unroute_all()`."""
    page.route("**/feedback", lambda route: (route.fetch(), route.abort()))


def test_a_double_click_is_one_answer(server, base, visit):
    page = teaching(visit, server, base)
    page.get_by_role("button", name="Left").hover()
    for click in (1, 2):  # the second comes once the next question is there
        page.mouse.down(click_count=click)
        page.mouse.up(click_count=click)
        expect_answers(page, 1)
    page.keyboard.press("k")
    expect(page.locator(".saved")).to_have_text("Saved: skip.")
    assert [item.answer for item in base.list_feedback()] == ["closer", "skip"]


def test_an_unsent_answer_is_shown_outlasts_a_reload_and_is_stored_once(server, base, visit):
    page = teaching(visit, server, base)
    first = asked(page)
    page.route("**/feedback", lambda route: route.abort())
    page.keyboard.press("l")
    expect(page.locator(".saved")).to_have_text("Not saved yet: left.")
    go_to(page, "Models")
    page.reload()
    expect(page.locator("#notices")).to_contain_text(f"Not sent yet: 1 answer for {base.name}")
    assert base.list_feedback() == []
    lose_replies(page)
    with page.expect_event("requestfailed"), page.expect_request("**/feedback"):
        pass
    page.unroute_all(behavior="wait")
    expect(page.locator("#notices")).not_to_contain_text("Not sent yet")
    assert [[i.closer, i.anchor, i.farther] for i in base.list_feedback()] == [first]
    go_to(page, "Teach")
    expect_answers(page, 1)
    press(page, "Undo")
    expect_answers(page, 0)
    assert (asked(page), base.list_feedback()) == (first, [])
    excuse_refusals(page)


def test_undo_after_a_lost_reply_takes_that_answer_back(server, base, visit):
    page = teaching(visit, server, base)
    page.keyboard.press("l")
    expect_answers(page, 1)
    (kept,) = base.list_feedback()
    lose_replies(page)
    page.keyboard.press("l")
    expect_answers(page, 2)
    press(page, "Undo")
    expect(page.locator(".saved")).to_have_text("Not taken back yet.")
    page.unroute_all(behavior="wait")
    expect(page.locator(".saved")).to_have_text("Taken back.")
    assert base.list_feedback() == [kept]
    excuse_refusals(page)


def test_a_pick_and_an_outcome_keep_their_marks_and_can_be_taken_back(server, base, visit):
    page, hits = visit(server, f"#/{base.name}/search?like=1"), base.retrieve(like=1)
    base.set_weights(base.model().weights)  # pinned, so that the hits stay as they are
    third = page.locator(".hit").filter(has=page.get_by_text(f"Case {hits[2].id}", exact=True))

    def choose(text, stored):
        third.get_by_role("button", name=text, exact=True).click()
        eventually(lambda: [getattr(i, "helped", "pick") for i in base.list_feedback()] == stored)
        expect(page.locator("[aria-busy]")).to_have_count(0)

    choose("This one is better", ["pick"])
    choose("Did not help", ["pick", False])
    assert (base.list_feedback()[1].anchor, base.list_feedback()[1].case) == ("1", hits[2].id)
    go_to(page, "Cases")
    page.go_back()
    page.reload()
    marked = third.get_by_role("button", pressed=True)
    expect(marked).to_have_text(["Did not help", "This one is better"])
    choose("Helped", ["pick", True])
    choose("This one is better", [True])
    expect(marked).to_have_text(["Helped"])


def test_the_words_on_progress_are_the_server_s(server, client, name, visit):
    base = client.create(name, [{"x": n * n} for n in range(30)])
    page = teaching(visit, server, base)
    expect(page.locator(".advice")).to_have_text(base.ask().advice)
    assert "no answer can move" in base.ask().advice
    base.feedback([Triplet(1, 2, 3)])
    model = eventually(lambda: (live := base.model()).feedback_count and live)
    go_to(page, "Models")
    expect(page.locator(".heading")).to_contain_text(model.summary)


def test_on_a_phone_the_titles_neither_cover_the_text_nor_answer(server, client, name, visit):
    base = client.create(name, tickets(), {"attributes": {"body": "text"}})
    page = teaching(visit, server, base, **PHONE)
    page.locator(".comparison thead th").first.tap()
    page.locator(".comparison .prose td").last.scroll_into_view_if_needed()
    expect(page.locator(".comparison thead")).not_to_be_in_viewport()
    assert base.list_feedback() == []


def test_the_page_says_when_the_server_is_hung_gone_or_back(start_server, visit):
    server = start_server()
    page = teaching(visit, server, server.client.create("c", houses(20)))
    server.process.send_signal(signal.SIGSTOP)
    try:
        page.keyboard.press("l")
        expect(page.locator("#notices")).to_contain_text("taking too long")
    finally:
        server.process.send_signal(signal.SIGCONT)
    expect(page.locator("#notices")).to_have_text("The server is back.")
    expect(page.locator(".saved")).to_contain_text("Saved")
    assert len(server.client["c"].list_feedback()) == 1
    server.kill()
    expect(page.locator("#notices")).to_contain_text("does not answer")
    excuse_refusals(page)
    page.close()
    excuse_refusals(page)


def test_an_answer_is_stored_as_it_was_seen(server, base, visit):
    page = teaching(visit, server, base)
    shown = base.get(ids := asked(page))
    base.update([{"id": ids[0], "area": 9999}])
    base.delete([ids[1]])
    page.keyboard.press("l")
    expect_answers(page, 1)
    assert base.list_feedback()[0].seen == {case.pop("id"): case for case in shown}


def test_teach_says_when_answers_change_nothing(server, base, visit):
    base.feedback([Triplet(n, n + 1, n + 2) for n in range(1, 26)])
    model = base.train("bed")
    page = teaching(visit, server, base, **PHONE)
    expect(page.locator(".notice")).to_contain_text("bed goes by the solved cases alone")
    expect(page.locator(".notice")).to_be_in_viewport()
    expect(page.locator(".brief")).to_have_text("25 answers · not in use")
    expect(page.get_by_text("with 60 solved cases behind it")).to_be_visible()
    go_to(page, "Models")
    expect(page.locator(".heading")).to_contain_text(f"bed: {base.learners()['bed']}")
    press(page, "Train…")
    expect(page.get_by_role("radio")).to_have_count(len(base.learners()))
    expect(page.get_by_role("radio", checked=True)).to_have_value("bed")

    page = teaching(visit, server, base, "new", **PHONE)
    expect(page.locator(".notice")).to_contain_text(f"uses model {model.version} of the default")
    base.set_weights({"built": 1})
    page = teaching(visit, server, base, **PHONE)
    expect(page.locator(".notice")).to_contain_text("is pinned")
    expect(page.locator(".weights li").first).to_have_text("built100%")


def test_a_model_that_learned_a_deleted_answer_is_not_brought_back_unasked(server, base, visit):
    ids = base.feedback([Triplet(1, 2, 3)])
    learned = base.train()
    base.delete_feedback(ids)
    eventually(lambda: base.model().version > learned.version)
    page = visit(server, f"#/{base.name}/models")
    press(page, f"Activate model {learned.version}")
    expect(page.get_by_role("dialog")).to_contain_text("since been deleted")
    agree(page, "Cancel")
    press(page, "Roll back to 1")
    assert eventually(lambda: (model := base.model()).pinned and model).version == 1


def test_the_profile_stays_by_way_of_the_front_page(start_server, visit):
    server = start_server()
    base = server.client.create("c", houses(20))
    page = teaching(visit, server, base, "experts")
    follow(page, "Likewise")
    expect(page.get_by_text("in the profile experts")).to_be_visible()
    follow(page, "Teach")
    expect_answers(page, 0)
    page.keyboard.press("l")
    expect_answers(page, 1)
    assert (len(base.profile("experts").list_feedback()), base.list_feedback()) == (1, [])


def test_roles_and_signing_in_later(start_server, visit, tmp_path):
    def tokens(*roles):
        entries = [
            {"name": f"{r}-token", "token": f"{r}-0123456789abcdef", "role": r} for r in roles
        ]
        (tmp_path / "tokens").write_text(json.dumps(entries))

    tokens("read", "teach", "admin")
    server = start_server(None, "--tokens", tmp_path / "tokens")
    with likewise.connect(server.address, token="admin-0123456789abcdef") as client:
        base = client.create("c", houses(30), {"solution": "price"})
        page = visit(server, "#/c/case?id=1")
        sign_in(page, "read-0123456789abcdef")
        expect(page.locator(".caller")).to_have_text("read-token read")
        expect(page.locator("nav a")).to_have_text(["Search", "Models", "Quality", "Cases"])
        expect(page.locator(".heading .row > *")).to_have_text(["More like this"])
        for view, last in [("Models", ".versions"), ("Cases", "table"), ("Quality", "h1")]:
            go_to(page, view)
            expect(page.locator(last)).to_be_visible()
            for text in (
                "Train…",
                "Add a case",
                "Add a file",
                "Schema",
                "Delete",
                "Answers by source",
            ):
                expect(page.get_by_text(text, exact=True)).to_have_count(0)
        press(page, "Sign out")
        sign_in(page, "teach-0123456789abcdef")
        go_to(page, "Teach")
        expect_answers(page, 0)
        tokens("admin")
        agree(page, "Cancel")
        expect(page.locator("#notices")).to_contain_text("not signed in")
        model = base.set_weights({"area": 1})
        page.keyboard.press("l")
        expect(page.locator("#notices")).to_contain_text("Not sent yet: 1 answer")
        tokens("teach", "admin")
        header = {"Authorization": "Bearer teach-0123456789abcdef"}
        eventually(lambda: Api(server).send("GET", "/v1/case-bases", headers=header).ok)
        press(page, "Sign in")
        sign_in(page, "teach-0123456789abcdef")
        expect(page.get_by_text(f"Model {model.version} is live")).to_be_visible()
        assert [item.source for item in eventually(base.list_feedback)] == ["teach-token"]
    excuse_refusals(page)


def test_undo_does_not_reach_into_a_new_case_base_of_the_same_name(server, client, base, visit):
    page = teaching(visit, server, base)
    page.keyboard.press("l")
    expect_answers(page, 1)
    client.drop(base.name)
    expect(page.get_by_role("alert")).to_contain_text("There is no case base")
    client.create(base.name, houses(60)).feedback([Triplet(1, 2, 3)], source="console")
    expect_answers(page, 1)
    expect(page.get_by_role("button", name="Undo")).to_be_disabled()
    excuse_refusals(page)
