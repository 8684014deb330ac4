"""The probes of the manifests and of the image, against a replica on a real PostgreSQL."""

import json
import re
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace

import psycopg
import pytest
import requests
import yaml

from support.database import Database, free_port
from support.waiting import eventually
from support.web import Api, metric
from support.wire import channel_to

ROOT = Path(__file__).parents[2]
REPLICAS = list(yaml.safe_load_all((ROOT / "deploy/kubernetes/replicas.yaml").read_text()))
[CONTAINER] = REPLICAS[0]["spec"]["template"]["spec"]["containers"]
ALL_PASS = {"startup": True, "readiness": True, "liveness": True, "image": True}
ONLY_ALIVE = dict.fromkeys(ALL_PASS, False) | {"liveness": True}


@pytest.fixture
def database():
    with closing(Database()) as database:
        yield database


def probes(server):
    """Which of them pass."""
    passed = {}
    for kind in ("startup", "readiness", "liveness"):
        path = CONTAINER[f"{kind}Probe"]["httpGet"]["path"]
        passed[kind] = Api(server).send("GET", path, headers={"Host": "pod.example"}).ok
    check = re.search(r"^HEALTHCHECK .*CMD (.*)", (ROOT / "Dockerfile").read_text(), re.M)[1]
    _, *arguments = json.loads(check.replace("127.0.0.1:8080", server.http_address))
    image = subprocess.run([sys.executable, *arguments], capture_output=True)
    return passed | {"image": image.returncode == 0}


def readiness(server):
    with suppress(requests.ConnectionError):
        return Api(server).send("GET", "/readyz").text


def held_up(url):
    """A connection that keeps every replica out of the store's tables until it ends."""
    db = psycopg.connect(url, options="-c search_path=likewise")
    tables = db.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'likewise'")
    db.execute(f"LOCK TABLE {', '.join(name for (name,) in tables)}")
    return db


@contextmanager
def call_under_way(server):
    """An import that sends nothing, for which a server that is stopping has to wait."""
    ended = threading.Event()
    with channel_to(server.address) as channel, ExitStack() as ending:
        ending.callback(ended.set)
        importing = channel.stream_unary("/likewise.v1.Likewise/ImportCases")
        ending.callback(importing.future(iter(ended.wait, True)).cancel)
        eventually(lambda: metric(server, "calls_in_flight"))
        yield


def test_a_replica_gets_traffic_for_as_long_as_it_answers_reads(database, start_server):
    first = start_server(url := database.create())
    first.client.create("pens", [{"x": 1}, {"x": 9}])
    first.stop()

    starting = SimpleNamespace(http_address=f"127.0.0.1:{(port := free_port())}")
    with ThreadPoolExecutor() as threads, held_up(url):
        started = threads.submit(start_server, url, "--http-port", port)
        eventually(lambda: readiness(starting) == "not ready: it is starting\n")
        assert probes(starting) == ONLY_ALIVE
    replica = started.result()
    assert probes(replica) == ALL_PASS

    database.kill()
    eventually(lambda: readiness(replica) == "not ready: it has lost the database\n")
    assert probes(replica) == ALL_PASS
    api = Api(replica)
    assert api("POST", "case-bases/pens/retrieve", {"query": {"x": 8}})["hits"][0]["id"] == "2"
    assert api.refusal("POST", "case-bases/pens/cases/delete", {"ids": [1]})["code"] == 503

    with call_under_way(replica):
        replica.process.terminate()
        eventually(lambda: readiness(replica) == "not ready: it is stopping\n")
        assert probes(replica) == ONLY_ALIVE


def test_the_services_have_only_the_pods_that_are_ready():
    services = [each["spec"] for each in REPLICAS if each["kind"] == "Service"]
    assert len(services) == 2 and not any("publishNotReadyAddresses" in each for each in services)
