"""The console in a real Chromium, against a real server."""

import csv
import json
import random
import re

from playwright.sync_api import expect

from likewise import Pick, Triplet
from support.console import (
    MARKUP,
    PHONE,
    asked,
    excuse_refusals,
    expect_answers,
    expect_hits,
    follow,
    go_to,
    houses,
    let_through,
    press,
    sign_in,
)
from support.database import free_port
from support.mycbr_projects import CARS, TWO, write
from support.nginx import NAME, nginx
from support.solved_files import sales
from support.waiting import eventually


def test_a_late_reply_does_not_disturb_typing(start_server, visit, tmp_path):
    (tmp_path / "states.csv").write_text("id,state\n1,poor\n2,good\n3,fair\n4,good\n")
    server, held = start_server(), []
    page = visit(server)
    page.set_input_files("input[type=file]", tmp_path / "states.csv")
    page.get_by_label("Type of state").select_option("ordinal")
    order = page.get_by_label("Order of state")
    order.fill("fair, poor, good")
    page.route("**/v1/inspect", lambda route: held.append(route), times=1)
    order.blur()
    expect(page.get_by_text("Checking…")).to_be_visible()
    order.fill("poor, fair, good or so")
    for _ in " or so":
        page.keyboard.press("Shift+ArrowLeft")

    let_through(page, held)
    expect(page.get_by_text("Checking…")).to_be_hidden()
    page.keyboard.press("Delete")

    expect(order).to_have_value("poor, fair, good")
    press(page, "Import")
    expect(page.get_by_text("Imported 4 cases")).to_be_visible()
    assert server.client["states"].schema()["measures"]["state"]["order"][0] == "poor"


def test_from_a_file_to_a_learned_model_and_back(start_server, visit, tmp_path):
    with (tmp_path / "My houses.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, houses()[0])
        writer.writeheader()
        writer.writerows(houses())
    server = start_server()
    page, base = visit(server), server.client["My_houses"]
    expect(page.get_by_text("no case bases yet")).to_be_visible()

    page.set_input_files("input[type=file]", tmp_path / "My houses.csv")
    page.get_by_label("Solution to predict").select_option("price")
    page.get_by_label("Learn the distance").uncheck()
    page.get_by_label("Type of zip").select_option("category")
    page.get_by_label("Type of state").select_option("ordinal")
    page.get_by_label("Order of state").fill(" ,")
    page.get_by_label("Order of state").blur()
    expect(page.get_by_role("alert")).to_contain_text("Give the values of state from lowest")
    page.get_by_label("Order of state").fill("poor, good")
    page.get_by_label("Order of state").blur()
    expect(page.get_by_role("button", name="Import")).to_be_enabled()
    page.get_by_label("Order of state").fill("poor, fair, good")
    press(page, "Import")  # one click both ends the edit and imports
    page.get_by_role("spinbutton", name="area").fill("120")
    schema = base.schema()
    assert (schema["solution"], schema["attributes"]["zip"]) == ("price", "category")
    assert schema["measures"]["state"]["order"] == ["poor", "fair", "good"]
    page.get_by_role("spinbutton", name="built").fill("1950")
    query = {"area": 120, "built": 1950}
    expect_hits(page, base.retrieve(query))
    expect(page.locator(".prediction .value")).to_contain_text(f"{base.predict(query).value:,.0f}")

    go_to(page, "Teach")
    for count in range(20):  # a simulated expert, who goes by the area alone
        expect_answers(page, count)
        left, anchor, right = (case["area"] for case in base.get(asked(page)))
        page.keyboard.press("ArrowLeft" if abs(left - anchor) < abs(right - anchor) else "r")
    expect_answers(page, 20)
    expect(page.locator(".weights .name").first).to_have_text("area")
    expect(page.locator(".weights .interval").first).to_be_visible()
    learned = eventually(lambda: (model := base.model()).feedback_count == 20 and model)
    assert learned.weights["area"] > 0.5
    expect(page.get_by_text(f"Model {learned.version} is live")).to_be_visible()

    go_to(page, "Models")
    expect(page.locator("h1")).to_have_text(f"Model {learned.version} is live")
    expect(page.locator(".versions li").first).to_contain_text(learned.reason)
    expect(page.locator(".plot polyline.learned")).to_be_visible()
    for side, version in enumerate((1, learned.version)):
        titles = [f"Case {hit.id}" for hit in base.retrieve(like=1, model=version)]
        expect(page.locator(".rankings ol").nth(side).get_by_role("link")).to_have_text(titles)
    page.get_by_role("button", name="Roll back").click()
    expect(page.locator("h1")).to_contain_text("pinned")
    assert base.model().pinned and base.model().version < learned.version
    press(page, "Resume learning")
    eventually(lambda: base.model().version > learned.version and not base.model().pinned)


def test_searching(server, client, name, visit):
    base = client.create(name, houses(), {"solution": "price"})
    page = visit(server, f"#/{name}/cases")
    press(page, "Next")
    follow(page, "57")
    page.go_back()
    expect(page.get_by_text("51\N{EN DASH}100 of 200")).to_be_visible()
    follow(page, "57")
    follow(page, "More like this")
    expect_hits(page, base.retrieve(like=57))
    nearest = base.retrieve(like=57, k=1, explain=True)[0]
    parts = page.locator(".hit .distance").first.locator("span")
    assert parts.count() == sum(part.share > 0 for part in nearest.explanation)

    press(page, "+ Add a filter")
    page.get_by_label("Filter attribute").select_option("built")
    page.get_by_label("Filter value").fill("1990")
    where = {"built": {"$gte": 1990}}
    expect_hits(page, base.retrieve(like=57, where=where))
    for measure in ("district", "built", "state", "zip"):
        page.get_by_label(f"Weight of {measure}").press("Home")
    by_area = base.retrieve(like=57, where=where, weights={"area": 1})
    expect_hits(page, by_area)
    expect_hits(visit(server, page.url[page.url.index("#") :]), by_area)

    better = page.get_by_role("button", name="This one is better").nth(1)
    better.dblclick(delay=60)
    expect(page.locator(".hit").nth(2)).to_contain_text("this list goes by your own weights")
    (pick,) = eventually(lambda: list(base.list_feedback()))
    assert isinstance(pick, Pick) and (pick.anchor, pick.chosen) == ("57", by_area[2].id)
    expect(better).not_to_have_attribute("aria-busy", "true")
    better.click()
    eventually(lambda: not list(base.list_feedback()))
    press(page, "Make live…")
    press(page, "Make live")
    eventually(lambda: base.model().weights["area"] == 1)
    expect(page.locator("h1 small")).to_have_text(f"by model {base.model().version}")
    page.get_by_role("link", name="More like this").first.click()
    expect_hits(page, base.retrieve(like=by_area[0].id, where=where))


def test_teaching_a_new_profile_by_tap_on_a_phone(server, client, name, visit):
    chance = random.Random(1)
    rows = [{f"attribute_{n}": chance.randint(0, 2) for n in range(80)} for _ in range(60)]
    experts = client.create(name, rows).profile("experts")
    page = visit(server, f"#/{name}/teach", **PHONE)
    page.get_by_label("Profile", exact=True).select_option(label="New profile…")
    page.get_by_label("Name").fill("experts")
    press(page, "Switch to it")
    expect(page.get_by_label("Profile", exact=True)).to_have_value("experts")
    questions = []
    for count, choice in enumerate(["Left", "Right", "Same", "Skip"]):
        expect_answers(page, count)
        questions.append(asked(page))
        left, anchor, right = client[name].get(questions[-1])
        deciding = [key for key in rows[0] if left[key] != right[key]]
        marks = sum(side[key] != anchor[key] for key in deciding for side in (left, right))
        assert page.locator("mark:visible").count() == marks
        page.get_by_role("button", name=choice, exact=True).tap()
    eventually(lambda: asked(page) != questions[-1])
    expect_answers(page, 3)  # a skip is none
    stored = [(i.closer, i.anchor, i.farther, i.answer) for i in experts.list_feedback()]
    expected = [questions[0], questions[1][::-1], *questions[2:]]
    answers = ["closer", "closer", "same", "skip"]
    assert stored == [(*ids, answer) for ids, answer in zip(expected, answers, strict=True)]
    page.get_by_role("button", name="Undo").tap()
    eventually(lambda: asked(page) == questions[3])
    assert len(list(experts.list_feedback())) == 3
    assert list(client[name].list_feedback()) == []

    for view, last in [("Models", ".versions"), ("Cases", "table"), ("Search", ".next")]:
        go_to(page, view)
        expect(page.locator(last)).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_markup_in_names_and_values_stays_text(server, client, name, visit, tmp_path):
    rows = [
        {"id": f"{MARKUP}{n}", MARKUP: f"{MARKUP}{n % 2}", "__proto__": n, "fix": MARKUP}
        for n in range(6)
    ]
    (tmp_path / f"{name}.json").write_text(json.dumps(rows))
    page = visit(server)

    def expect_text(selector):
        expect(page.locator(selector).filter(has_text=MARKUP).first).to_be_visible()
        assert page.locator("main img").count() == 0

    page.set_input_files("input[type=file]", tmp_path / f"{name}.json")
    expect_text("table.schema th")
    page.get_by_label("Solution to predict").select_option("fix")
    page.get_by_label("Learn the distance").uncheck()
    press(page, "Import")
    press(page, "Try an example")
    for selector in (".hit h2", ".chips dd", ".facts dt", ".sliders .name", ".prediction"):
        expect_text(selector)
    go_to(page, "Teach")
    expect_text(".comparison td")
    client[name].feedback([Triplet(*(row["id"] for row in rows[:3]))])
    client[name].train(learner="shapes")
    go_to(page, "Models")
    expect_text(".shapes figcaption")
    expect_text(".rankings a")
    go_to(page, "Cases")
    expect_text("table.cases td")
    follow(page, rows[0]["id"])
    expect_text(".facts dd")
    follow(page, "Edit")
    expect(page.get_by_label(MARKUP)).to_have_value(rows[0][MARKUP])
    page.get_by_label("__proto__").fill("77")
    press(page, "Save")
    eventually(lambda: client[name].get([rows[0]["id"]])[0]["__proto__"] == 77)


def test_it_asks_for_a_token_and_explains_failures(start_server, visit, tmp_path):
    reader, owner = "reader-0123456789abcdef", "owner-0123456789abcdef"
    entries = [
        {"name": "reader", "token": reader, "role": "read"},
        {"name": "owner", "token": owner, "role": "admin"},
    ]
    (tmp_path / "tokens").write_text(json.dumps(entries))
    (tmp_path / "houses.json").write_text(json.dumps(houses(20)))
    server = start_server(None, tmp_path / "houses.json", "--tokens", tmp_path / "tokens")
    page = visit(server, "#/houses/teach")

    sign_in(page, "wrong")
    expect(page.get_by_role("alert")).to_contain_text("not one of this server's")
    sign_in(page, reader)
    expect(page.get_by_role("alert")).to_contain_text("needs the role answer")
    expect(page.get_by_role("button", name="Sign out")).to_be_visible()
    press(page, "Use another token")
    sign_in(page, owner)
    expect_answers(page, 0)
    page.goto(page.url.replace("houses", "hauses"))
    expect(page.get_by_role("alert")).to_contain_text('Did you mean "houses"?')
    server.stop()
    press(page, "Try again")
    expect(page.get_by_role("alert")).to_contain_text("The server does not answer")
    excuse_refusals(page)


def test_light_and_dark(server, visit):
    def brightness(page):
        colour = page.evaluate("getComputedStyle(document.body).backgroundColor")
        return int(re.search(r"\d+", colour)[0])

    page = visit(server, color_scheme="dark")
    assert brightness(page) < 50
    press(page, "Switch between light and dark")
    page.reload()
    assert brightness(page) > 200


def test_only_an_attribute_that_tells_cases_apart_names_them(server, client, name, visit):
    base = client.create(name, houses(30), {"ignore": ["district"]})
    page = visit(server, f"#/{name}/search?like=1")
    expect_hits(page, base.retrieve(like=1))
    page.close()  # or it may ask for the case base while there is none
    client.drop(name)
    base = client.create(name, [{"house": f"Villa {n}", **h} for n, h in enumerate(houses(30))])
    titles = visit(server, f"#/{name}/search?like=1").locator(".hit h2")
    expect(titles).to_have_text([hit.case["house"] for hit in base.retrieve(like=1)])


def test_a_file_that_is_misread_or_refused_can_be_put_right(server, client, name, visit, tmp_path):
    rows = [f"{2 + n % 3}:{n * n}" for n in range(9)]
    (tmp_path / f"{name}.csv").write_text("\n".join(["doors:price", *rows, "5more:7\n"]))
    page = visit(server)
    page.set_input_files("input[type=file]", tmp_path / f"{name}.csv")
    expect(page.get_by_text("Only one column was found")).to_be_visible()
    page.go_back()
    page.set_input_files("input[type=file]", tmp_path / f"{name}.csv")
    page.get_by_label("Type of doors:price").select_option("text")
    page.get_by_text("More options", exact=True).click()
    page.get_by_label("Delimiter").fill(":")
    page.get_by_label("Delimiter").blur()
    expect(page.get_by_role("alert")).to_contain_text('doors is "5more"')
    press(page, "Read it as a category")
    press(page, "Import")
    expect(page.get_by_text("Search 10 cases")).to_be_visible()
    assert client[name].schema()["attributes"] == {"doors": "category", "price": "number"}
    excuse_refusals(page)


def test_a_hit_names_what_makes_its_distance_and_fits_a_phone(server, client, name, visit):
    usual = {f"Attribute_{n}": "Residential_Low_Density" for n in range(7)} | {"v": [0.25] * 99}
    odd = {f"Attribute_{n}": "Other" for n in range(6)}
    client.create(name, [usual, usual | {"Attribute_6": "Rare"}, usual | odd, usual | odd])
    page = visit(server, f"#/{name}/search?like=1", **PHONE)
    expect(page.locator(".chips").first).to_contain_text("Attribute_6Rare")
    expect(page.locator(".facts")).to_contain_text("0.25, … (99 numbers)")
    page.get_by_role("button", name="See the hits").tap()
    expect(page.locator(".hit").first).to_be_in_viewport()
    page.get_by_role("button", name="Details").first.tap()
    assert page.locator(".hit .scroll").evaluate("table => table.scrollWidth <= table.clientWidth")


def test_a_short_query_shows_its_sliders_and_more_of_each_hit(server, client, name, visit):
    client.create(name, houses(9))
    search = 'query={"area":99,"built":1950}&weights={"area":1,"built":0}'
    page = visit(server, f"#/{name}/search?{search}")
    expect(page.locator(".sliders .name")).to_have_text(["area", "built"])
    page.get_by_role("spinbutton", name="built").fill("")
    expect(page.locator(".sliders .name")).to_have_text(["area"])
    expect(page.locator(".chips").first).to_contain_text("district")


def test_a_damaged_link_and_a_changed_schema_are_no_dead_end(server, client, name, visit):
    base = client.create(name, houses(9))
    page = visit(server, f"#/{name}/cases?filters=5")
    expect(page.get_by_role("alert")).to_contain_text("This link is damaged")
    page.goto(page.url.replace("cases?filters=5", 'search?query={"gone":1}'))
    expect(page.get_by_text("Not compared, so it plays no part: gone.")).to_be_visible()
    expect(page.get_by_text("Search 9 cases")).to_be_visible()
    base.update_schema({"attributes": {"rooms": "number"}})
    expect(page.get_by_role("spinbutton", name="rooms")).to_be_visible()
    excuse_refusals(page)


def test_corrections_win_over_a_mycbr_project(server, client, name, visit, tmp_path):
    write(CARS, TWO, tmp_path / f"{name}.prj")
    page = visit(server)
    page.set_input_files("input[type=file]", tmp_path / f"{name}.prj")
    page.get_by_label("Compare code").check()
    page.get_by_label("Type of price").select_option("category")
    press(page, "Import")
    expect(page.get_by_text("Search 2 cases")).to_be_visible()
    kinds = {title: each["kind"] for title, each in client[name].schema()["measures"].items()}
    assert kinds == {"price": "equal", "paint": "table", "code": "linear"}


def test_a_model_learned_from_solutions_is_described_truly(visit, server, client, name):
    base = client.create(name, sales(), {"solution": "price"})
    model = base.train("solutions")
    page = visit(server, f"#/{name}/search?like=1")
    basis = f"By the weighted mean of {model.k} adjusted cases under model {model.version}."
    expect(page.locator(".prediction")).to_contain_text(basis)
    go_to(page, "Models")
    expect(page.locator(".versions li").first).to_contain_text("solutions · 200 solved cases")


def test_behind_nginx_with_tls_and_a_prefix(start_server, visit, tmp_path):
    token = "a-token-of-the-operator"
    (tmp_path / "tokens.yaml").write_text(f"- {{name: operator, token: {token}, role: admin}}")
    server = start_server(None, "--tokens", tmp_path / "tokens.yaml", "--allow-host", NAME)
    # The same server under a second path stands for another one.
    location = "location /second/ { proxy_pass http://likewise/; proxy_set_header Host $host; }"
    second = ("location /likewise/", f"{location} location /likewise/")
    for number, host in enumerate(["$http_host", "$host"]):  # the second drops the port
        (file := tmp_path / f"pens{number}.csv").write_text("price,ink\n1,red\n9,blue\n5,red\n")
        with nginx(server, ("$http_host", host), second) as proxy:
            site = f"https://{NAME}:{proxy.port}"
            page = visit(server, "likewise", root=f"{site}/", ignore_https_errors=True)
            page.get_by_role("textbox", name="Token").fill(token)
            press(page, "Continue")
            expect(page.get_by_role("dialog")).to_be_hidden()
            page.set_input_files("input[type=file]", file)
            press(page, "Import")
            page.get_by_role("spinbutton", name="price").fill("8")
            expect(page.locator(".hit h2")).to_have_text(["Case 2", "Case 3", "Case 1"])
            page.reload()
            expect(page.locator(".hit h2")).to_have_count(3)
            assert page.url.startswith(f"{site}/likewise/#/pens{number}/search")

            with page.expect_request("**/second/v1/**") as sent:
                page.goto(f"{site}/second/")
            assert "authorization" not in sent.value.all_headers()
            expect(page.get_by_role("textbox", name="Token")).to_be_visible()
            assert all("401" in error for error in page.errors)
            excuse_refusals(page)


def test_a_page_on_another_port_of_the_proxy_s_host_cannot_call(server, client, browser, name):
    port = free_port()
    other = f"server {{ listen 127.0.0.1:{port}; default_type text/html; return 200 page; }}"
    edits = ("$http_host", "$host"), ("upstream likewise", f"{other} upstream likewise")
    create = """([url, name]) => fetch(url, {method: "POST", mode: "no-cors",
        body: JSON.stringify({name})}).catch(() => {})"""
    with nginx(server, *edits) as proxy, browser.new_context(ignore_https_errors=True) as context:
        page, root = context.new_page(), f"https://localhost:{proxy.port}/likewise/"
        for place, is_own in [(f"http://localhost:{port}/", False), (root, True)]:
            page.goto(place)
            page.evaluate(create, [f"{root}v1/case-bases", name])
            assert (name in client) == is_own
