"""The examples run on their real data, and find what they say."""

import re
import subprocess
import sys
from pathlib import Path


def printed_by(example):
    script = Path(__file__).parents[1] / "examples" / example
    return subprocess.check_output([sys.executable, script], text=True)


def test_the_houses_found_are_near_and_in_good_condition():
    hits = re.findall(r"([\d.]+) km +(\w+) +OneFam", printed_by("houses.py"))
    assert len(hits) == 5
    assert all(float(kilometres) < 1.5 for kilometres, _ in hits)
    assert {condition for _, condition in hits} <= {"Good", "Very_Good", "Excellent"}


def test_a_misspelt_country_is_found_with_those_of_a_like_history():
    portugal, botswana = printed_by("countries.py").split("'Botsvana' is read as Botswana")
    assert "is read as Portugal" in portugal
    assert "Africa)" not in portugal
    assert botswana.count("Africa)") == 3  # its neighbours, through the same epidemic
