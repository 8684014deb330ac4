"""`likewise serve` with files."""

import shlex
import signal
import subprocess

import pytest

import likewise
from support.processes import LIKEWISE


def test_a_restart_undoes_nothing_and_points_out_a_changed_file(start_server, tmp_path):
    file = tmp_path / "Köln pens (1).csv"
    file.write_text("id,width\na,1\nb,2\n")
    server = start_server(None, file)
    assert server.client.list() == ["Koln_pens_1"]
    server.client["Koln_pens_1"].delete(["a"])
    assert server.stop() == 0

    server = start_server(None, file)
    assert "has changed" not in server.log.read_text()
    server.stop()

    file.write_text("id,width\nb,5\n")
    server = start_server(None, file)
    pens = server.client["Koln_pens_1"]
    assert list(pens.scan()) == [{"id": "b", "width": 2}]
    [notice] = [line for line in server.log.read_text().splitlines() if "has changed" in line]
    subprocess.run([*LIKEWISE, *shlex.split(notice.partition("run: likewise")[2])], check=True)
    assert list(pens.scan()) == [{"id": "b", "width": 5}]


def test_the_query_that_serve_suggests_works_and_ctrl_c_ends_it_cleanly(tmp_path):
    (tmp_path / "pens.csv").write_text("sku,width,ink\nA 1,1,red\nB2,2,blue\n")
    arguments = ["serve", "pens.csv", "--id", "sku", "--port", "0", "--http-port", "0"]
    with subprocess.Popen(
        [*LIKEWISE, *arguments], cwd=tmp_path, stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            suggestion = next(line for line in server.stdout if "likewise query" in line)
            hits = subprocess.check_output([*LIKEWISE, *shlex.split(suggestion)[1:]], text=True)
        finally:
            server.send_signal(signal.SIGINT)
    assert "blue" in hits
    assert server.returncode == 0
    assert (tmp_path / "likewise-data").is_dir()


def test_a_broken_file_stops_the_server_with_its_line(start_server, tmp_path):
    (tmp_path / "pens.csv").write_text("width\n1\n2\n3 mm\n")
    with pytest.raises(likewise.Unavailable, match='line 4: width is "3 mm"') as failure:
        start_server(None, tmp_path / "pens.csv")
    assert "Traceback" not in str(failure.value)


def test_the_command_for_a_changed_file_without_ids_works(start_server, tmp_path):
    file = tmp_path / "pens.csv"
    file.write_text("width,ink\n1,red\n")
    start_server(None, file, "--solution", "ink").stop()
    file.write_text("width,ink\n5,red\n")
    server = start_server(None, file, "--solution", "ink")
    [notice] = [line for line in server.log.read_text().splitlines() if "has changed" in line]
    subprocess.run([*LIKEWISE, *shlex.split(notice.partition("run: likewise")[2])], check=True)
    assert list(server.client["pens-2"].scan()) == [{"id": "1", "width": 5, "ink": "red"}]
    assert server.client["pens-2"].schema()["solution"] == "ink"
