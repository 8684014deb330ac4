"""The `likewise` and `curl` commands of the README and of docs/ run as they are written."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from likewise_server.cli import main
from support.programs import program
from support.solved_files import dated_sales, write

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(r"^```console\n(.*?)^```", re.MULTILINE | re.DOTALL)
TABLES = {
    "houses": ("district,area,built,price,foundation", "{town},{n}50,19{n:02},{n}000,{make}"),
    "cars": ("make,year,price,repair", "{make},20{n:02},{n}000,{town}"),
    "tickets": (
        "id,subject,description,priority,created,status,team",
        "{n},{make} login {n},The VPN of {town} has failed {n} times since we moved to the new "
        "office,p{make},2024-01-{n:02},closed,{town}",
    ),
}
# These need a database, an installed plug-in or a project, and are tested with those.
ELSEWHERE = {"database.md", "plugins.md", "migrating.md"}


def commands_of(page):
    """But for `serve`, whose part a server on free ports plays."""
    blocks = "".join(BLOCK.findall((ROOT / page).read_text("utf-8")))
    commands = [command.strip() for command in re.split(r"^\$ ", blocks, flags=re.MULTILINE)]
    return [command for command in commands if re.match(r"curl |likewise (?!serve)", command)]


def write_table(name, folder):
    header, row = TABLES[name]
    rows = [
        row.format(n=n, town=["Old_Town", "Gilbert"][n % 2], make=["audi", "mazda", "kia"][n % 3])
        for n in range(1, 30)
    ]
    (folder / f"{name}.csv").write_text("\n".join([header, *rows]))


def needs_a_process(command):
    """Whether it is more than a plain `likewise` command, reads keys, or starts a cluster."""
    unquoted = re.sub(r"'[^']*'|\"[^\"$`]*\"", "", command)
    return re.search(r"^curl |^likewise (teach|match)|[|&;<>$`*?~#(){}\\\n]", unquoted)


def pages_with_commands():
    pages = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
    names = [page.relative_to(ROOT).as_posix() for page in pages if page.name not in ELSEWHERE]
    return [*filter(commands_of, names)]


@pytest.mark.parametrize("page", pages_with_commands())
def test_the_commands_of_a_page_run(page, start_server, tmp_path, monkeypatch, capsys):
    program("curl", "curl")
    for name in TABLES:
        write_table(name, tmp_path)
    write(tmp_path / "sales.csv", dated_sales())
    saved = re.findall(
        r"`(\S+)`:\n\n```yaml\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL
    )
    for file, text in saved:
        (tmp_path / file).write_text(text)
    server = start_server(None, tmp_path / "cars.csv", "--solution", "repair")
    rows = [
        {"district": "Old_Town", "area": 900 + n, "built": 1900 + n, "price": 1000 * n}
        for n in range(30)
    ]
    rows = [row | {"price_per_m2": row["price"] / row["area"]} for row in rows]
    server.client.create("houses", rows, {"solution": "price"})
    (tmp_path / "later.csv").write_text("area,built,price\n1500,1925,25000\n")
    (tmp_path / "new.csv").write_text("area,built\n1500,1925\n")
    (tmp_path / "known.csv").write_text("area,built,answers\n1500,1925,4;9\n")
    cars = server.client["cars"]
    server.client.create("other-cars", list(cars.scan()), {"solution": "repair"})
    cars.feedback([cars.ask().answer("left") for _ in range(5)], source="ann")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    settings = os.environ | {"PATH": path, "LIKEWISE_SERVER": server.address, "no_proxy": "*"}
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LIKEWISE_SERVER", server.address)
    for command in commands_of(page):
        if not needs_a_process(command):
            monkeypatch.setattr(sys, "argv", shlex.split(command))
            with pytest.raises(SystemExit) as end:
                main()
            assert end.value.code == 0, f"{command}\n{capsys.readouterr().err}"
            continue
        line = command.replace(
            "curl 127.0.0.1:8080", f"curl -sS --fail-with-body {server.http_address}"
        )
        run = subprocess.run(
            line,
            shell=True,
            cwd=tmp_path,
            env=settings,
            input="l r",
            capture_output=True,
            text=True,
        )
        assert run.returncode == 0, f"{command}\n{run.stdout}{run.stderr}"
