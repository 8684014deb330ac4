"""`likewise --version`."""

import subprocess
import sys

import likewise


def test_the_version_is_printed_without_a_server():
    command = [sys.executable, "-m", "likewise_server", "--version"]
    assert subprocess.check_output(command, text=True) == f"likewise {likewise.__version__}\n"
