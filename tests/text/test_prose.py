"""With no options, prose is found, and leads where it is most of what a case says."""

import numpy as np
import pandas as pd
import pytest

from support.solved_tables import houses


def sentences(count, length, seed=0):
    words = np.random.default_rng(seed).integers(2000, size=(count, length))
    return [" ".join(f"w{word}" for word in row) for row in words]


def tickets(count=300):
    random = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "id": range(count),
            "summary": sentences(count, 6),
            "description": sentences(count, 40, seed=1),
            "priority": random.choice(["low", "usual", "high"], count),
            "version": random.choice(["3.1.x", "3.2.x", "3.3.x"], count),
            "created": pd.date_range("2020-01-01", periods=count, freq="3D"),
        }
    )


@pytest.mark.parametrize(
    ("column", "values", "kind"),
    [
        ("fault", ["Printer jam", "VPN down", "Reset password", "Disk full", "Mail lost"], "tfidf"),
        ("Subject", ["Printer jam", "VPN down"], "tfidf"),
        ("fault", ["屏幕一直是黑的。无法开机", "用户忘记了邮箱的密码"], "tfidf"),
        ("steps", [["Turn it off.", "Wait for a minute."], ["Open the back cover."]], "tfidf"),
        ("town", ["New York", "San Diego"] * 10, "equal"),
        ("release", [f"hadoop-3.{n}.1-rc" for n in range(8)], "equal"),
        ("tags", [["air bag", "gps"], ["sun roof"]], "jaccard"),
    ],
)
def test_titles_and_sentences_are_compared_by_their_words(client, name, column, values, kind):
    assert client.create(name, {column: values}).schema()["measures"][column]["kind"] == kind


def test_a_list_of_sentences_finds_its_rewording(client, name):
    steps = [
        ["Restart the mail server.", "Check the queue."],
        ["Open the tray and clear it.", "Print a test page."],
        ["Open the tray, then clear it.", "Now print a test page."],
    ]
    cases = client.create(name, {"steps": steps})
    assert cases.retrieve(like=2)[0].id == "3"
    assert cases.get([2])[0]["steps"] == steps[1]


def test_prose_leads_but_the_rest_settles_near_ties(client, name):
    table = tickets()
    cases, old = client.create(name, table), table.iloc[0]
    reworded = " ".join(old.description.split()[:15] + sentences(1, 25, seed=2))
    filed_as_another = table.iloc[-1].drop("id").to_dict() | {"description": reworded}
    summary = " ".join(old.summary.split()[:3] + sentences(1, 3, seed=3))
    assert cases.retrieve(filed_as_another | {"summary": summary})[0].id == "0"
    cases.upsert([old.to_dict() | {"id": 999, "created": table.created[100]}])
    late = old.drop("id").to_dict() | {"created": table.created[101]}
    assert [hit.id for hit in cases.retrieve(late, k=2)] == ["999", "0"]


def test_a_remark_does_not_lead_a_table_of_houses(client, name):
    table = houses(300).assign(remark=sentences(300, 25))
    assert len({*client.create(name, table).model().weights.values()}) == 1


def test_a_stated_weight_leaves_the_others_inferred(client, name):
    inferred = client.create(f"{name}-plain", tickets()).schema()["measures"]
    stated = client.create(name, tickets(), {"measures": {"version": {"weight": 2}}})
    assert stated.schema()["measures"] == inferred | {"version": {"kind": "equal", "weight": 2}}


@pytest.mark.parametrize("verb", ["inspect", "import --name {}"])
def test_the_column_report_says_that_prose_leads(command, name, tmp_path, verb):
    tickets().to_csv(tmp_path / "tickets.csv", index=False)
    report = " ".join("".join(command(f"{verb.format(name)} tickets.csv")).replace("#", "").split())
    assert 'Prose leads: most of what a case says is in "summary", "description"' in report


@pytest.mark.parametrize("stated", [{"language": "en-US"}, "bm25"])
def test_prose_leads_with_a_measure_of_its_own_too(client, name, stated):
    schema = {"measures": {"summary": stated, "description": stated}}
    weights = client.create(name, tickets(), schema).model().weights
    assert weights["summary"] + weights["description"] > 0.75


def test_titles_alone_do_not_lead(client, name):
    rows = [
        {"job_title": f"{rank} clerk", "remote": rank == "head"} for rank in ["head", "tax"] * 10
    ]
    assert client.create(name, rows).model().weights == {"job_title": 0.5, "remote": 0.5}
