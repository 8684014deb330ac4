"""`likewise measures` lists what a schema can ask for."""

import json
import re
import subprocess
import sys
from pathlib import Path

PAGE = Path(__file__).parents[2] / "docs" / "measures.md"


def run(*arguments):
    command = [sys.executable, "-m", "likewise_server", "measures", *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def test_every_measure_is_listed_and_the_manual_has_it_with_its_parameters():
    listed, table = json.loads(run("--json").stdout)["measures"], run().stdout
    documented = set(re.findall(r"`(\w+)[`:]", PAGE.read_text("utf-8")))
    assert len(listed) > 20
    for measure in listed:
        assert re.search(f"^{measure['kind']} ", table, re.MULTILINE)
        assert measure["summary"] and measure["types"]
        assert {measure["kind"], *measure["parameters"]} <= documented
        assert not {"attributes", "corpus", "loaded"} & set(measure["parameters"])


def test_one_measure_is_shown_with_its_parameters_and_their_defaults():
    lines = [" ".join(line.split()) for line in run("ordinal").stdout.splitlines()]
    assert "Types: ordinal, category" in lines
    assert {"order list (required)", "cyclic true or false false", "weight number >= 0 1.0"} <= set(
        lines
    )


def test_an_unknown_kind_gets_a_suggestion():
    done = run("jacard")
    assert done.returncode == 1
    assert 'Did you mean "jaccard"' in done.stderr
