"""Calls the JSON API as any HTTP client would."""

import requests
from prometheus_client.parser import text_string_to_metric_families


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
    [wanted] = _samples(f"likewise_{series} 0")
    found = (one for one in _scraped(server, wanted.name) if one.labels == wanted.labels)
    return next((one.value for one in found), None)


def samples(server, name, *labels):
    """A metric's values other than 0, by the values of those labels."""
    found = (one for one in _scraped(server, name) if one.value)
    return {tuple(one.labels[label] for label in labels): one.value for one in found}


def _scraped(server, name):
    return [one for one in _samples(Api(server).send("GET", "/metrics").text) if one.name == name]


def _samples(page):
    return [one for family in text_string_to_metric_families(page) for one in family.samples]
