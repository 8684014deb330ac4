"""The JSON API is behind the same tokens, TLS and limits as gRPC, and closed to other sites."""

import json
import re

import pytest
import requests
import trustme

from support.web import Api

ROLES = ["read", "answer", "teach", "write", "admin"]
SECRET = "-0123456789abcdef"


def test_every_operation_needs_a_token_with_its_role(start_server, tmp_path):
    entries = [{"name": role, "token": role + SECRET, "role": role} for role in ROLES]
    entries.append({"name": "cars", "token": "cars" + SECRET, "role": "admin", "case_bases": ["a"]})
    (tmp_path / "tokens").write_text(json.dumps(entries))
    server = start_server(None, "--tokens", tmp_path / "tokens")
    for template, operations in Api(server)("GET", "openapi.json")["paths"].items():
        path = re.sub(r"\{\w+\}", "7", template)
        for method, operation in operations.items():

            def code(token, method=method, path=path):
                return Api(server, token=token and token + SECRET).send(method, path).status_code

            assert code(None) == code("wrong") == 401
            needed = ROLES.index(re.search(r"role (\w+)", operation["description"])[1])
            assert [code(role) == 403 for role in ROLES] == [r < needed for r in range(5)], path
            is_for_all = operation["operationId"] in ("ListCaseBases", "InspectFile")
            assert (code("cars") == 403) != is_for_all, path
    assert Api(server).send("GET", "case-bases").headers["WWW-Authenticate"] == "Bearer"
    assert SECRET not in server.log.read_text()


def test_limits_metrics_and_logs(start_server):
    server = start_server(None, "--limit", "message_bytes=2K,k=5")
    api = Api(server)
    server.client.create("cars", [{"x": 1}, {"x": 2}]).retrieve({"x": 1}, k=1)
    api("POST", "case-bases/cars/retrieve", {"query": {"x": 1}, "k": 1})
    large = b" " * 3000
    for body in (large, iter([large])):  # with a length, and in chunks
        refusal = api.refusal("POST", "case-bases/cars/retrieve", data=body)
        assert refusal["code"] == 429 and "message_bytes" in refusal["message"]
    assert api.refusal("POST", "inspect", files={"file": large})["code"] == 429
    headers = {"X-Request-Id": "mine-1"}
    refusal = api.refusal("POST", "case-bases/cars/retrieve", {"like": 1, "k": 6}, headers=headers)
    assert refusal["request_id"] == "mine-1" and "mine-1" in server.log.read_text()
    metrics = api.send("GET", "/metrics").text
    assert 'likewise_calls_total{method="Retrieve",status="OK"} 2.0' in metrics
    assert 'likewise_calls_total{method="Retrieve",status="RESOURCE_EXHAUSTED"} 3.0' in metrics
    assert "likewise_calls_in_flight 0.0" in metrics


@pytest.mark.parametrize("is_mutual", [False, True])
def test_tls(start_server, tmp_path, is_mutual):
    authority, ca, pair = trustme.CA(), str(tmp_path / "ca.pem"), str(tmp_path / "pair.pem")
    authority.cert_pem.write_to_path(ca)
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pair)
    mutual = ["--tls-client-ca", ca] if is_mutual else []
    server = start_server(None, "--tls-cert", pair, "--tls-key", pair, *mutual)

    def is_admitted(scheme, **options):
        try:
            return Api(server, scheme)("GET", "case-bases", **options)["case_bases"] == []
        except requests.RequestException:
            return False

    assert is_admitted("https", verify=ca, cert=pair) and not is_admitted("http")
    assert is_admitted("https", verify=ca) != is_mutual


def test_another_site_cannot_call_a_local_server(start_server):
    server = start_server(None, "--allow-host", "cases.example")
    api, port = Api(server), server.http_address.rpartition(":")[2]
    foreign = [
        {"Origin": "https://evil.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": f"http://127.0.0.1:{port}.evil.example"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Host": f"evil.example:{port}", "Origin": f"http://evil.example:{port}"},
        {"Host": f"localhost.evil.example:{port}"},
    ]
    for headers in foreign:
        assert api.refusal("POST", "case-bases", {"name": "x"}, headers=headers)["code"] == 403
        assert api.refusal("GET", "case-bases", headers=headers)["code"] == 403
    assert server.client.list() == []
    for path in ("/", "/metrics"):
        assert (
            "--allow-host" in api.refusal("GET", path, headers={"Host": "evil.example"})["message"]
        )
    own = [
        {"Origin": api.root, "Sec-Fetch-Site": "same-origin"},
        {"Host": f"localhost:{port}", "Origin": f"http://localhost:{port}"},
        {"Host": "cases.example", "Origin": "https://cases.example"},
        {"Origin": "https://cases.example"},  # behind a proxy that rewrites Host
    ]
    for headers in own:
        reply = api.send("GET", "case-bases", headers=headers)
        assert reply.status_code == 200 and "Access-Control-Allow-Origin" not in reply.headers
    page = api.send("GET", "/", headers={"Sec-Fetch-Site": "cross-site"})  # a shared link
    policy = page.headers["Content-Security-Policy"]
    assert page.status_code == 200 and "default-src 'none'" in policy and "unsafe" not in policy
