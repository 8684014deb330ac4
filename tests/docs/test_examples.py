"""The examples run on their real data, and find what they say."""

import re
import runpy
from contextlib import nullcontext
from pathlib import Path

import pytest

import likewise.testing


@pytest.fixture
def printed_by(client, monkeypatch, capsys):
    """Runs an example on the shared server, which saves starting one."""
    monkeypatch.setattr(likewise.testing, "server", lambda: nullcontext(client))

    def printed_by(example):
        script = Path(__file__).parents[2] / "examples" / example
        runpy.run_path(str(script), run_name="__main__")
        client.drop(script.stem)
        return capsys.readouterr().out

    return printed_by


def test_the_houses_found_are_near_and_in_good_condition(printed_by):
    hits = re.findall(r"([\d.]+) km +(\w+) +OneFam", printed_by("houses.py"))
    assert len(hits) == 5
    assert all(float(kilometres) < 1.5 for kilometres, _ in hits)
    assert {condition for _, condition in hits} <= {"Good", "Very_Good", "Excellent"}


def test_a_misspelt_country_is_found_with_those_of_a_like_history(printed_by):
    portugal, botswana = printed_by("countries.py").split("'Botsvana' is read as Botswana")
    assert "is read as Portugal" in portugal
    assert "Africa)" not in portugal
    assert botswana.count("Africa)") == 3  # its neighbours, through the same epidemic


def test_the_recommender_meets_wishes_and_learns_a_viewer_s_taste(printed_by):
    printed = printed_by("recommender.py")
    films = {
        heading: [(int(y), int(m)) for y, m in re.findall(r"\((\d+)\), (\d+) min", lines)]
        for heading, lines in re.findall(r"^(.*):\n((?:  .*\n)+)", printed, re.MULTILINE)
    }
    first, second = films["A short comedy of the eighties"], films["The next page"]
    assert all(1980 <= year <= 1989 and length <= 100 for year, length in first)
    assert len({*first, *second}) == 8
    assert (
        first[0] == films["One for each age rating"][0]
        and first != films["One for each age rating"]
    )
    assert all(abs(year - 1960) <= 2 for year, _ in films["For that viewer, like Psycho"])
