"""Serves the given file of three pens with the installed `likewise` command, and queries it."""

import json
import os
import subprocess
import sys
from http.client import HTTPConnection
from pathlib import Path
from tempfile import TemporaryDirectory

import likewise

assert Path(likewise.__file__).is_relative_to(sys.prefix), likewise.__file__
command = Path(sys.executable).with_name("likewise")
pens = Path(sys.argv[1]).resolve()

with TemporaryDirectory() as folder:
    serve = [command, "serve", pens, "--port", "0", "--http-port", "0", "--json"]
    with subprocess.Popen(serve, cwd=folder, stdout=subprocess.PIPE) as server:
        try:
            address, http_address = json.loads(server.stdout.readline()).values()
            query = [command, "query", "pens", "price=8", "--server", address]
            as_json = os.environ | {"LIKEWISE_JSON": "1"}
            printed = subprocess.check_output(query, cwd=folder, env=as_json, timeout=60)
            hits = json.loads(printed)["hits"]
            assert [hit["id"] for hit in hits] == ["c", "b", "a"], hits

            # These are made of the package's files that are not Python.
            for path in ("/", "/console/views/teach/teach.js", "/v1/openapi.json"):
                connection = HTTPConnection(http_address, timeout=60)
                connection.request("GET", path)
                assert connection.getresponse().status == 200, path

            # Training starts another process, which has to find the installed package too.
            with likewise.connect(address) as client:
                client["pens"].feedback([likewise.Triplet("a", closer="c", farther="b")])
                weights = client["pens"].train(timeout=120).weights
            assert weights["ink"] > weights["price"], weights
        finally:
            server.terminate()
    assert server.returncode == 0, server.returncode
print("The installed command serves, answers and learns.")
