"""Every command that writes a file asks on a terminal before it replaces one."""

import os
import pty
import subprocess
import sys
from pathlib import Path

import pytest

from support.processes import LIKEWISE

# Feedback, since `feedback --export` replaces no other file.
EARLIER = "anchor,closer,farther\n001,002,003\n"
WRITERS = [
    "export {} out.csv",
    "export {} cases.csv --save-schema out.csv",
    "backup out.csv",
    "predict {} --file cars.csv --output out.csv",
    "models {} --export out.csv",
    "feedback {} --export out.csv",
]


@pytest.fixture
def out(cars, tmp_path):
    (path := tmp_path / "out.csv").write_text(EARLIER)
    return path


@pytest.fixture
def type_in(monkeypatch):
    """Makes standard input a real terminal, and gives a function that types a line on it."""
    keyboard, terminal = pty.openpty()
    with open(keyboard, "w", buffering=1) as keys, open(terminal) as stdin:
        monkeypatch.setattr(sys, "stdin", stdin)
        yield lambda line: print(line, file=keys)


@pytest.mark.parametrize("line", WRITERS)
def test_only_a_yes_replaces_a_file(command, cars, out, type_in, line):
    line, files = line.format(cars.name), set(Path().iterdir())
    for refusal in ("n", ""):
        type_in(refusal)
        asked = command(line, status=1).err
        assert "Replace out.csv? [y/N]" in asked and "Nothing was written." in asked
        assert out.read_text() == EARLIER and set(Path().iterdir()) == files
    type_in("y")
    command(line)
    assert out.read_bytes() != EARLIER.encode()


@pytest.mark.parametrize("line", WRITERS)
def test_the_flag_skips_the_question(command, cars, out, type_in, line):
    type_in("n")
    command(f"{line.format(cars.name)} --yes")
    assert out.read_bytes() != EARLIER.encode()


@pytest.mark.parametrize("line", WRITERS)
def test_without_a_terminal_nothing_is_asked(command, cars, out, line):
    assert "Replace" not in command(line.format(cars.name)).err
    assert out.read_bytes() != EARLIER.encode()


@pytest.mark.parametrize("line", [*WRITERS, "audit {} --output out.csv"])
def test_only_its_owner_can_read_a_new_file(command, cars, line):
    command(line.format(cars.name))
    assert Path("out.csv").stat().st_mode & 0o777 == 0o600


def test_a_replaced_export_keeps_its_mode(run, cars, out):
    out.chmod(0o640)
    run(f"export {cars.name} out.csv")
    assert out.stat().st_mode & 0o777 == 0o640


def test_nothing_is_asked_where_nothing_is_lost(run, cars, type_in):
    Path("empty.csv").touch()
    type_in("n")
    for target in ("new.csv", "empty.csv", f"{os.devnull} --format csv"):
        assert "4 cases" in run(f"export {cars.name} {target}")


def test_a_file_that_feedback_would_never_replace_is_refused_unasked(run, cars, type_in):
    type_in("y")
    refusal = run(f"feedback {cars.name} --export cars.csv", status=1)
    assert "not a file of feedback" in refusal and "Replace" not in refusal


def test_one_question_on_the_screen_covers_both_files_of_an_export(cars, out):
    Path("out.yaml").write_text("earlier")
    keyboard, terminal = pty.openpty()
    line = [*LIKEWISE, "export", cars.name, "out.csv", "--save-schema", "out.yaml"]
    with subprocess.Popen(line, stdin=terminal, stdout=terminal, stderr=terminal) as export:
        os.close(terminal)
        screen = b""
        while b"[y/N]" not in screen:
            screen += os.read(keyboard, 1000)
        os.write(keyboard, b"y\n")
    os.close(keyboard)
    assert screen.startswith(b"Replace out.csv and out.yaml?") and export.returncode == 0
    assert "audi" in out.read_text() and "price" in Path("out.yaml").read_text()
