"""Calls the JSON API as any HTTP client would."""

import requests


class Api:
    def __init__(self, server, scheme="http", token=None):
        self.root = f"{scheme}://{server.http_address}"
        self.session = requests.Session()
        self.session.trust_env = False  # no proxy
        if token:
            self.session.headers["Authorization"] = f"Bearer {token}"

    def send(self, method, path, json=None, **options):
        """`path` is below /v1/ unless it starts with /."""
        url = self.root + (path if path.startswith("/") else f"/v1/{path}")
        return self.session.request(method, url, json=json, timeout=60, **options)

    def __call__(self, method, path, json=None, **options):
        reply = self.send(method, path, json, **options)
        assert reply.status_code == 200, reply.text
        return reply.json()

    def refusal(self, method, path, json=None, **options):
        reply = self.send(method, path, json, **options)
        error = reply.json()["error"]
        assert error["code"] == reply.status_code
        return error


def metric(server, series):
    """The value of a series, such as 'cases{case_base="cars"}', or None."""
    for line in Api(server).send("GET", "/metrics").text.splitlines():
        if line.startswith(f"likewise_{series} "):
            return float(line.split()[-1])
    return None
