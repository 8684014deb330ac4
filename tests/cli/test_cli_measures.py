"""`likewise measures` lists what a schema can ask for."""

import json
import re
from pathlib import Path

PAGE = Path(__file__).parents[2] / "docs/reference/measures.md"


def test_every_measure_is_listed_and_the_manual_has_it_with_its_parameters(run):
    listed, table = json.loads(run("measures --json"))["measures"], run("measures")
    documented = set(re.findall(r"`(\w+)[`:]", PAGE.read_text("utf-8")))
    assert len(listed) > 20
    for measure in listed:
        assert re.search(f"^{measure['kind']} ", table, re.MULTILINE)
        assert measure["summary"] and measure["types"]
        assert {measure["kind"], *measure["parameters"]} <= documented
        assert not {"attributes", "corpus", "loaded"} & set(measure["parameters"])


def test_one_measure_is_shown_with_its_parameters_and_their_defaults(run):
    lines = [" ".join(line.split()) for line in run("measures ordinal").splitlines()]
    assert "Types: ordinal, category" in lines
    assert {"order list (required)", "cyclic true or false false", "weight number >= 0 1.0"} <= set(
        lines
    )


def test_an_unknown_kind_gets_a_suggestion(run):
    assert 'Did you mean "jaccard"' in run("measures jacard", status=1)
