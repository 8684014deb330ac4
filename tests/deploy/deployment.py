"""The alerts and the dashboard against a real Prometheus, and the manifests against validators.

They need more than Python, so `make test` leaves them to `make test-deploy`.
"""

import json
import re
import subprocess
import sys
import urllib.parse
import urllib.request
from pathlib import Path

import pytest
import yaml

import likewise
from support.database import free_port
from support.programs import program
from support.solved_tables import houses
from support.waiting import eventually

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"
ALERTS = yaml.safe_load((DEPLOY / "prometheus" / "alerts.yml").read_text())["groups"][0]["rules"]


def found(name):
    return program("prometheus docker-compose", str(Path(sys.executable).with_name(name)), name)


def passes(name, *arguments, cwd=ROOT):
    run = subprocess.run([found(name), *arguments], cwd=cwd, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr


def test_each_alert_fires_when_it_should_and_has_a_remedy():
    passes("promtool", "check", "config", "prometheus.yml", cwd=DEPLOY / "prometheus")
    passes("promtool", "test", "rules", "alerts.test.yml", cwd=DEPLOY / "prometheus")
    for page in (DEPLOY / "prometheus" / "alerts.test.yml", ROOT / "docs/reference/operations.md"):
        assert set(re.findall(r"Likewise[A-Z]\w+", page.read_text())) == {
            a["alert"] for a in ALERTS
        }


def test_the_validators_accept_the_image_and_the_manifests(monkeypatch):
    passes("hadolint", "Dockerfile")
    monkeypatch.setenv("DATABASE_PASSWORD", "secret")
    for manifest in ("likewise.yaml", "replicas.yaml"):
        passes("kubernetes-validate", "--strict", DEPLOY / "kubernetes" / manifest)
    for file in ("compose.yaml", "compose.replicas.yaml"):
        passes("docker-compose", "-f", DEPLOY / file, "config", "-q")


@pytest.fixture
def scraped(start_server, tmp_path):
    """A server, and a function that queries the Prometheus that scrapes it."""
    server, opener = start_server(), urllib.request.build_opener(urllib.request.ProxyHandler({}))
    config = yaml.safe_load((DEPLOY / "prometheus" / "prometheus.yml").read_text())
    config |= {"global": {"scrape_interval": "200ms"}, "rule_files": []}
    del config["scrape_configs"][0]["dns_sd_configs"]
    config["scrape_configs"][0]["static_configs"] = [{"targets": [server.http_address]}]
    (tmp_path / "prometheus.yml").write_text(json.dumps(config))
    address = f"127.0.0.1:{free_port()}"
    flags = [
        "--config.file=prometheus.yml",
        "--storage.tsdb.path=tsdb",
        f"--web.listen-address={address}",
    ]
    prometheus = subprocess.Popen(
        [found("prometheus"), *flags], cwd=tmp_path, stderr=subprocess.DEVNULL
    )

    def query(expression):
        url = f"http://{address}/api/v1/query?" + urllib.parse.urlencode({"query": expression})
        try:
            with opener.open(url, timeout=5) as reply:
                return [float(series["value"][1]) for series in json.load(reply)["data"]["result"]]
        except OSError:
            return []

    yield server, query
    prometheus.kill()
    prometheus.wait()


def test_every_query_of_the_dashboard_and_the_alerts_has_data(scraped):
    server, query = scraped
    cases = server.client.create("cars", [{"x": n, "y": n % 7} for n in range(5000)])
    sales = server.client.create("sales", houses(200), {"solution": "price"})
    sales.upsert(houses(50, seed=1))
    for round_ in range(2):  # a rate needs a series that was scraped, and then rose
        cases.retrieve({"x": 1})
        with pytest.raises(likewise.NotFound):
            cases.retrieve(like="absent")
        cases.feedback([likewise.Triplet(n, n + 7, n + 700) for n in range(1, 26)])
        eventually(lambda n=25 * (round_ + 1): query("sum(likewise_checked_answers_total)") == [n])
        cases.train()
    assert query("sum(likewise_agreed_answers_total)") == [50]
    panels = json.loads((DEPLOY / "grafana" / "likewise.json").read_text())["panels"]
    for expression in [target["expr"] for panel in panels for target in panel["targets"]]:
        expression = expression.replace("$__rate_interval", "1m")
        eventually(lambda e=expression: any(value == value for value in query(e)), seconds=20)
    for metric in {
        m for alert in ALERTS for m in re.findall(r"(?:likewise|process)_\w+", alert["expr"])
    }:
        assert query(metric), metric
    assert (
        0 < query("sum(likewise_scanned_cases_total) / sum(likewise_searched_cases_total)")[0] < 0.2
    )
    assert query("max(likewise_swaps_total)")[0] >= 2
    server.client.drop("cars")
    eventually(lambda: query('{case_base="cars"}') == [], seconds=20)
