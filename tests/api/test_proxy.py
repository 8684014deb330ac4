"""The JSON API behind a real nginx, with TLS and a path prefix."""

import re
from http.client import HTTPConnection
from urllib.parse import urljoin

import pytest
import schemathesis

from likewise._server_process import ServerProcess
from support.nginx import nginx
from support.web import Api

# Each as a user might type it.
ALLOWED = "Bare.example, port.example:8000,https://url.example:8443/likewise/,tls.example:443"
ALLOWED += ",bücher.example,*.example,http://localhost:8000"


@pytest.fixture(scope="module")
def upstream(new_store, tmp_path_factory):
    arguments = ["--allow-host", ALLOWED, "--http-keep-alive", "1"]
    server = ServerProcess(new_store(), tmp_path_factory.mktemp("proxied") / "log", arguments)
    yield server
    server.stop()


def through(proxy, upstream):
    api = Api(upstream)
    api.root, api.session.verify = f"https://127.0.0.1:{proxy.port}/likewise", proxy.authority
    return api


@pytest.fixture
def api(upstream):
    with nginx(upstream) as proxy:
        yield through(proxy, upstream)


def test_calls_uploads_and_errors_pass_through(api):
    file = "x,note\n" + "".join(f"{n},{'ink ' * 500}\n" for n in range(600))  # past nginx's 1 MB
    api("POST", "case-bases/pens/import", files={"file": ("pens.csv", file)})
    found = api("POST", "case-bases/pens/retrieve", {"query": {"x": 8}, "k": 1})
    assert found["hits"][0]["case"]["x"] == 8
    listed = api("GET", "case-bases/pens/cases", params={"where": '{"x": {"$lt": 2}}'})
    assert len(listed["cases"]) == 2
    assert 'Did you mean "pens"' in api.refusal("GET", "case-bases/pems")["message"]
    assert "console is at /likewise/," in api.refusal("GET", "/nothing")["message"]
    api("DELETE", "case-bases/pens")


def test_the_prefix_leads_to_the_console_and_hides_the_metrics(api):
    page = api.session.get(api.root)
    assert page.url == f"{api.root}/" and "<title>Likewise" in page.text
    assert api.send("GET", "/readyz/reads").ok
    for path in ("/metrics", "//metrics", "/metrics/", "/%256detrics"):
        assert api.send("GET", path).status_code == 404


@pytest.mark.parametrize("path", ["/openapi.json", "/v1/openapi.json"])
def test_a_tool_finds_the_calls_under_the_prefix(api, path):
    schema = schemathesis.openapi.from_url(api.root + path, verify=api.session.verify)
    reply = schema["/v1/case-bases"]["GET"].Case().call(verify=api.session.verify)
    assert (reply.status_code, reply.request.url) == (200, f"{api.root}/v1/case-bases")


@pytest.mark.parametrize("told", ['""', "//other.example", "https://other.example"])
def test_without_a_sound_prefix_the_document_s_url_is_relative(upstream, told):
    with nginx(upstream, ("Prefix /likewise", f"Prefix {told}")) as proxy:
        api = through(proxy, upstream)
        for path in ("/openapi.json", "/v1/openapi.json"):
            [found] = api("GET", path)["servers"]
            assert urljoin(api.root + path, found["url"]) == f"{api.root}/"


@pytest.mark.parametrize(
    ("host", "origin", "relation", "is_admitted"),
    [
        # Over TLS, the browser says whether the page is the server's own.
        ("bare.example", "https://bare.example:8443", "same-origin", True),
        ("127.0.0.1", "https://bare.example:8443", "same-origin", True),
        ("bare.example", "https://bare.example:9000", "same-site", False),
        ("bare.example", "https://bare.example", "same-site", False),
        ("127.0.0.1", "https://other.example", "same-origin", False),
        ("other.example", "https://other.example", "same-origin", False),
        # Otherwise the port has to be known.
        ("bare.example:8000", "http://bare.example:8000", None, True),
        ("bare.example", "http://bare.example:8000", None, False),
        ("port.example", "http://port.example:8000", None, True),
        ("port.example", "http://port.example:9000", None, False),
        ("port.example", "http://port.example", None, False),
        ("url.example", "https://url.example:8443", None, True),
        ("tls.example", "https://tls.example", None, True),
        ("tls.example", "http://tls.example", None, False),
        ("xn--bcher-kva.example", "http://xn--bcher-kva.example", None, True),
        ("127.0.0.1", "extension://bare.example", None, False),
        ("127.0.0.1", "http://[", None, False),
        ("cases:port", None, None, False),
    ],
)
def test_only_the_server_s_own_pages_may_call_it(upstream, host, origin, relation, is_admitted):
    headers = {"Host": host, "Origin": origin, "Sec-Fetch-Site": relation}
    reply = Api(upstream).send("GET", "case-bases", headers=headers)
    assert reply.status_code == (200 if is_admitted else 403)


def test_the_remedy_for_a_dropped_port_works(server, upstream):
    def call(behind):
        with nginx(behind, ("$http_host", "$host")) as proxy:
            headers = {"Host": "localhost:8000", "Origin": "http://localhost:8000"}
            return through(proxy, behind).send("GET", "case-bases", headers=headers)

    remedy = re.search(r'--allow-host "(.*)"', call(server).json()["error"]["message"])[1]
    assert remedy in ALLOWED.split(",") and call(upstream).status_code == 200


def test_a_host_that_cannot_be_allowed_is_logged(upstream):
    [warning] = [line for line in upstream.log.read_text().splitlines() if "--allow-host" in line]
    assert "*.example" in warning


def test_an_idle_connection_is_kept_for_as_long_as_the_option_says(upstream, server):
    def idle(behind):
        connection = HTTPConnection(behind.http_address, timeout=60)
        connection.request("GET", "/healthz")
        connection.getresponse().read()
        return connection.sock

    with idle(server) as kept, idle(upstream) as closed:
        assert closed.recv(1) == b""
        kept.settimeout(5)  # uvicorn's own time
        with pytest.raises(TimeoutError):
            kept.recv(1)
