"""`--learn` on `serve` and `import`."""

import json
import shlex
import signal
import subprocess

import pytest

import likewise
from support.processes import LIKEWISE
from support.solved_files import sales, write
from support.waiting import eventually


def logged(server, text):
    eventually(lambda: text in server.log.read_text())
    return server.log.read_text()


def test_serve_learns_once_needs_no_token_and_keeps_stdout_to_one_line(start_server, tmp_path):
    (tmp_path / "tokens.yaml").write_text("- {name: ann, token: a-long-enough-secret, role: admin}")
    arguments = [write(tmp_path / "houses.csv", sales()), "--solution", "price"]
    server = start_server(None, *arguments)
    assert "add --learn or run: likewise train houses" in server.log.read_text()
    server.stop()

    server = start_server(None, *arguments, "--learn", "--tokens", tmp_path / "tokens.yaml")
    log = logged(server, "To see a prediction")
    with likewise.connect(server.address, token="a-long-enough-secret") as client:
        report = client["houses"].evaluate()
    for error in (report.baseline_error, report.starting_error, report.error):
        assert f"{error:,.0f}" in log
    assert "Learning helped" in log
    server.process.terminate()
    assert server.process.stdout.read() == b""
    assert server.stop() == 0

    server = start_server(None, "--learn")
    assert "stays live" in logged(server, "Learning helped")
    assert server.client["houses"].model().version == report.model_version


def test_ctrl_c_stops_a_server_that_is_learning(tmp_path):
    write(tmp_path / "houses.csv", sales(5000, extras=40))
    arguments = shlex.split("serve houses.csv --solution price --learn --port 0 --http-port 0")
    with subprocess.Popen(
        [*LIKEWISE, *arguments], cwd=tmp_path, stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            next(line for line in server.stdout if "Learning to predict" in line)
            server.send_signal(signal.SIGINT)
            assert server.wait(10) == 0
            assert server.stdout.read() == ""
        finally:
            server.kill()


def test_workers_say_what_to_run(start_server, tmp_path):
    file = write(tmp_path / "houses.csv", sales())
    server = start_server(None, file, "--solution", "price", "--learn", "--workers", 2)
    command = logged(server, "Run: likewise").partition("Run: likewise")[2].splitlines()[0]
    assert b"Learning helped" in subprocess.check_output([*LIKEWISE, *shlex.split(command)])


def test_serve_imports_nothing_if_there_is_no_solution_to_learn(start_server, tmp_path):
    file = write(tmp_path / "houses.csv", sales(5))
    with pytest.raises(likewise.Unavailable, match="--learn needs a solution"):
        start_server(None, file, "--learn")
    server = start_server(None, file, "--solution", "price", "--learn")
    assert "It takes 20 solved cases" in " ".join(logged(server, "An evaluation takes").split())
    assert server.client["houses"].count() == 5


def test_import_learns_again_only_from_new_cases_and_leaves_a_pin(run, command, client, name):
    write("houses.csv", sales())
    line = f"import houses.csv --name {name} --solution price"
    assert "add --learn" in run(line)
    assert "Learning helped" in run(f"{line} --learn")
    assert "stays live" in run(f"{line} --learn")
    assert "add --learn" not in run(line)
    assert client[name].model().version == 2

    write("houses.csv", sales(210)[200:])
    printed = json.loads(command(f"{line} --append --learn --json").out)
    assert (printed["imported"], printed["report"]["verdict"]) == (10, "better")
    assert client[name].model().solved_count == 210

    client[name].activate(1)
    assert "is pinned" in run(f"{line} --append --learn")
    assert client[name].model().version == 1


def test_import_refuses_to_learn_without_a_solution(run, client, name):
    write("houses.csv", sales(5))
    assert "--solution COLUMN" in run(f"import houses.csv --name {name} --learn", status=1)
    assert name not in client
    run(f"import houses.csv --name {name}")
    assert "has none" in run(f"import houses.csv --name {name} --append --learn", status=1)
    assert client[name].count() == 5


def test_import_says_why_it_cannot_learn(run, client, name):
    write("notes.csv", [{"x": n % 7, "code": f"c{n}"} for n in range(30)])
    printed = run(f"import notes.csv --name {name} --solution code --learn")
    assert "nearly unique" in " ".join(printed.split())
    assert client[name].count() == 30
