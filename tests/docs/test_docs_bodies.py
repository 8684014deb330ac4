"""The JSON page has a body for every call that takes one, and each is accepted."""

import json
import re
from pathlib import Path

from likewise_server.api.web.routes import BASE, ROUTES
from support.web import Api

PAGE = Path(__file__).parents[2] / "docs" / "reference" / "http.md"
ROW = re.compile(r"^\| (POST|PATCH) (?:`(\S+)`|the case base) \| `(.*?)`", re.MULTILINE)


def test_each_call_has_a_body_that_works(start_server):
    api = Api(server := start_server())
    makes, repairs = ["audi", "kia", "mazda"], ["clutch", "brakes"]
    rows = [{"make": makes[n % 3], "year": 1980 + n, "repair": repairs[n > 20]} for n in range(44)]
    server.client.create("cars", rows, {"solution": "repair"})
    shown = set()
    for method, path, body in ROW.findall(PAGE.read_text("utf-8")):
        whole = path if path.startswith("/v1") else BASE + path
        exported = api("GET", "case-bases/cars/model/export")["exported"]
        given = json.loads(body.replace("EXPORTED", json.dumps(exported)))
        api(method, whole.format(case_base="cars"), given)
        shown.add((method, whole.replace("/1/", "/{version}/")))
    routes = (route for each in ROUTES.values() for route in each if route.has_body)
    assert shown == {(route.method, route.path) for route in routes}
