"""The rules for which cases may be comparables, and the page that is handed over."""

import html
import re
from datetime import timedelta

import numpy as np
import pytest
from sklearn.metrics.pairwise import haversine_distances

import likewise
from support.solved_tables import town

TABLE = town(400).assign(id=range(400), area=lambda t: t.area.where(t.index % 9 > 0))
QUERIES = town(25, seed=1).drop(columns="price")
WITHIN = {"place": 3, "sold": timedelta(days=180), "area": 60}


@pytest.fixture(scope="module")
def cases(client):
    cases = client.create("sales", TABLE[:300], {"solution": "price"})
    cases.train("solutions")
    cases.upsert(TABLE[300:350])
    cases.upsert(TABLE[350:])
    cases.activate(cases.model().version)
    return cases


def kilometres_from(query):
    places = np.radians([[query["lat"], query["lon"]], *TABLE[["lat", "lon"]].to_numpy()])
    return 6371.0088 * haversine_distances(places[:1], places[1:])[0]


def passing(query):
    is_recent = (TABLE.sold < query["sold"]) & (TABLE.sold >= query["sold"] - timedelta(180))
    is_near = (kilometres_from(query) <= 3) & ((TABLE.area - query["area"]).abs() <= 60)
    return {*TABLE.id[is_recent & is_near].astype(str)}


def test_each_row_of_a_batch_gets_the_nearest_cases_that_keep_to_its_rules(cases):
    rules, counts = {"earlier": True, "within": WITHIN}, set()
    each = zip(
        QUERIES.to_dict("records"),
        cases.retrieve_many(QUERIES, k=5, **rules),
        cases.predict_many(QUERIES, k=5, **rules),
        strict=True,
    )
    for query, hits, found in each:
        expected = [h.id for h in cases.retrieve(query, k=400) if h.id in passing(query)][:5]
        assert [hit.id for hit in hits] == [hit.id for hit in found.hits] == expected
        assert [hit.id for hit in cases.retrieve(query, k=5, **rules)] == expected
        gaps = kilometres_from(query)[[*map(int, expected)]]
        assert [hit.kilometres for hit in found.hits] == pytest.approx(gaps, abs=1e-6)
        counts.add(len(expected))
    assert 5 in counts and len(counts) > 2


def test_the_rules_go_with_a_filter_with_like_and_with_pages(cases):
    query, how = TABLE.iloc[7].to_dict(), {"within": {"place": "2000 m"}, "where": {"kind": "flat"}}
    wanted = TABLE.id[(kilometres_from(query) <= 2) & (TABLE.kind == "flat") & (TABLE.id != 7)]
    first = cases.retrieve(like=7, k=3, **how)
    rest = cases.retrieve(like=7, k=400, after=first.cursor, **how)
    assert sorted(int(hit.id) for hit in first + rest) == [*wanted]
    with pytest.raises(likewise.InvalidArgument, match="another query"):
        cases.retrieve(like=7, after=first.cursor, where=how["where"], within={"place": 9})


def test_a_location_is_a_place_too(opened, name):
    rows = [{"at": {"lat": 0, "lon": lon}, "y": 1} for lon in (179.99, -179.99, 179.9)] + [{"y": 2}]
    cases = opened.create(name, rows, {"solution": "y"})
    found = cases.predict({"at": {"lat": 0, "lon": 180}}, within={"at": 5})
    assert [round(hit.kilometres, 2) for hit in found.hits] == [1.11, 1.11]
    with pytest.raises(likewise.InvalidArgument, match="earlier needs a time"):
        cases.retrieve(like=1, earlier=True)


@pytest.mark.parametrize(
    ("rules", "words"),
    [
        ({"within": {"sold": 180}}, "a length of time"),
        ({"within": {"sold": "6m"}}, "a length of time"),
        ({"within": {"age": -1}}, "0 or more"),
        ({"within": {"age": None}}, "0 or more"),
        ({"within": {"kind": 1}}, "use where"),
        ({"within": {"plase": 1}}, 'Did you mean "place"'),
        ({"within": {"place": 1}}, 'needs one value of "place"'),
        ({"earlier": True}, 'needs one value of "sold"'),
    ],
)
def test_a_rule_that_cannot_hold_is_refused(cases, rules, words):
    with pytest.raises(likewise.InvalidArgument, match=words):
        cases.retrieve({"age": 10}, **rules)


def test_one_step_leaves_a_comparable_out(cases, command):
    first, *rest = (hit.id for hit in cases.predict({"area": 99, "age": 5}, k=6).hits)
    found = cases.predict({"area": 99, "age": 5}, k=5, exclude=first)
    assert [hit.id for hit in found.hits] == rest
    assert (
        f"{found.value:,.0f}" in command(f"predict sales area=99 age=5 -k 5 --exclude {first}").out
    )
    assert 'no case "nine"' in command("predict sales area=99 --exclude nine", 1).err


def tables_in(page):
    def cells(row):
        return [html.unescape(cell) for cell in re.findall(r"<t[dh][^>]*>([^<]*)</t[dh]>", row)]

    tables = re.findall(r"<table.*?</table>", page, re.DOTALL)
    return [[*map(cells, re.findall(r"<tr>.*?</tr>", table, re.DOTALL))] for table in tables]


def number(cell):
    return float(cell.replace(",", "") or 0)


def test_a_prediction_can_be_redone_from_its_page(cases, command, tmp_path):
    QUERIES[5:7].assign(id=["<b>a", "b"], kind="<i>").to_csv(tmp_path / "new.csv", index=False)
    command("predict sales --file new.csv --within place=6km --report pages")
    assert sorted(page.name for page in (tmp_path / "pages").iterdir()) == [
        "query-2.html",
        "query-3.html",
    ]
    page = (tmp_path / "pages/query-2.html").read_text()
    found = cases.predict(
        QUERIES.iloc[5].to_dict() | {"kind": "<i>"}, within={"place": 6}, coverage=0.9
    )
    total, count = 0, 0
    for _, *rows in tables_in(page)[1:]:
        titles = [row[0] for row in rows]
        for column in range(3, len(rows[0]), 2):
            adjusted = sum(number(row[column]) for row in rows[: titles.index("adjusted")])
            total, count = (
                total + adjusted * number(rows[titles.index("weight")][column]),
                count + 1,
            )
    assert total == pytest.approx(found.value, rel=1e-4)
    assert count == len(found.hits) == page.count("<circle")
    assert all(f"{each:,.0f}" in page for each in (found.value, *found.interval))
    assert {*tables_in(page)[0][0]} >= {"km away", "days old", "net", "gross"}
    assert "at most: place 6km" in page
    assert "&lt;b&gt;a" in page and not re.search(r"<[bi]>|<script|src=|href=|url\(", page)
