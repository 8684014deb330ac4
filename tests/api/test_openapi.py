"""Schemathesis tries the server against its own OpenAPI document."""

import os
import re
import subprocess
import sys

import pytest

from likewise import Triplet
from likewise.v1 import likewise_pb2
from support.web import Api

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", 60)) // 6

# Most requests should get past the names, and reach the service.
CONFIGURATION = """
[parameters]
"path.case_base" = "cars"
"path.version" = 1

[[operations]]
include-operation-id = ["DeleteCaseBase", "ImportFile"]
parameters = { "path.case_base" = "spare" }

# It trains every learner on the solved cases, so its time depends on the machine.
[[operations]]
include-path-regex = "compare-learners$"
checks.max_response_time = 120
"""


def test_every_call_but_the_streams_is_documented(server):
    paths = Api(server)("GET", "openapi.json")["paths"]
    assert Api(server)("GET", "/openapi.json")["paths"] == paths
    operations = {each["operationId"] for path in paths.values() for each in path.values()}
    calls = likewise_pb2.DESCRIPTOR.services_by_name["Likewise"].methods
    assert {c.name for c in calls if not (c.client_streaming or c.server_streaming)} <= operations


@pytest.mark.timeout(30 * ROUNDS)
def test_schemathesis_finds_no_server_error_or_mismatch(start_server, tmp_path):
    server = start_server()
    rows = [{"price": n * 900, "make": ["audi", "mazda"][n % 2], "age": n % 7} for n in range(30)]
    for name in ("cars", "spare"):
        server.client.create(name, rows, {"solution": "age"}).feedback([Triplet(1, 2, 9)])
    (tmp_path / "schemathesis.toml").write_text(CONFIGURATION)
    command = [sys.executable, "-m", "schemathesis.cli", "run", "--no-color", "--seed", "9"]
    command += [f"http://{server.http_address}/v1/openapi.json", "--max-examples", str(ROUNDS)]
    # Whether a well-formed request is valid depends on the case base, which no schema can say.
    command += ["--checks", "all", "--exclude-checks", "positive_data_acceptance"]
    command += ["--phases", "examples,coverage,fuzzing", "--suppress-health-check", "all"]
    command += ["--request-timeout", "120"]  # comparing learners trains each of them
    settings = os.environ | {"no_proxy": "127.0.0.1"}
    run = subprocess.run(command, cwd=tmp_path, env=settings, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
    assert int(re.search(r"Tested: (\d+)", run.stdout)[1]) >= 30
    assert "call failed" not in server.log.read_text()
