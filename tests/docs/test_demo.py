"""The demo does what it says."""

import csv
import re
import subprocess
import sys
from pathlib import Path

DEMO = [sys.executable, str(Path(__file__).parents[2] / "examples" / "demo.py")]


def test_recall_rises_as_new_models_arrive_and_the_error_in_price_falls(tmp_path):
    printed = subprocess.check_output(DEMO, cwd=tmp_path, text=True)
    rounds = re.findall(r"model (\d+).* recall@10 ([\d.]+)", printed)
    versions = [int(version) for version, _ in rounds]
    assert len(versions) > 2
    assert versions == sorted(set(versions))
    assert float(rounds[-1][1]) > float(rounds[0][1]) + 0.3
    errors = re.findall(r"(?:median|starting weights|learned) +\$([\d,]+)", printed)
    baseline, before, after = (int(error.replace(",", "")) for error in errors)
    assert after < 0.9 * before < baseline
    assert re.search("serve houses.csv .* --learn", printed)
    assert "predict houses" in printed
    with (tmp_path / "houses.csv").open() as file:
        assert len(list(csv.DictReader(file))) == 2930


def test_the_demo_does_not_overwrite_another_file(tmp_path):
    (tmp_path / "houses.csv").write_text("mine")
    done = subprocess.run(DEMO, cwd=tmp_path, capture_output=True, text=True)
    assert "holds something else" in done.stderr
    assert (tmp_path / "houses.csv").read_text() == "mine"
