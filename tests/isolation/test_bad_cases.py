"""One absurd case is refused by name, or leaves the others ranked as they were."""

import pytest

import likewise
from support.burdens import SCALED_SERIES, SERIES, series

WINDOWED = SERIES | {"measures": {"curve": {"kind": "dtw", "window": 5}}}


@pytest.mark.parametrize(
    ("schema", "usual", "too_long"),
    [
        (SERIES, [0.0, 1.0], [0.5] * 600_000),
        (WINDOWED, [0.0] * 1000, [0.5] * 600_000),
        ({"measures": {"curve": "levenshtein"}}, "ab" * 5000, "é" * 2_000_000),
        ({"measures": {"curve": "smith_waterman"}}, "ab" * 1000, "a" * 30_000),
        ({"measures": {"curve": "matching"}}, ["a"], [*map(str, range(20_000))]),
    ],
    ids=["dtw", "window", "levenshtein", "smith_waterman", "matching"],
)
def test_a_value_too_long_to_align_is_refused_by_name(client, name, schema, usual, too_long):
    rows = [{"id": "a", "curve": usual}, {"id": "b", "curve": usual * 2}]
    bad = {"id": "huge", "curve": too_long}
    message = rf'Case "huge" has {len(too_long):,} items in "curve"'
    with pytest.raises(likewise.InvalidArgument, match=message):
        client.create(name, [*rows, bad], schema)
    cases = client.create(name, rows, schema)
    with pytest.raises(likewise.InvalidArgument, match=message):
        cases.upsert([{"id": "c", "curve": usual}, bad])
    assert [hit.id for hit in cases.retrieve({"curve": usual})] == ["a", "b"]
    assert cases.count() == 2


def test_long_series_of_one_length_are_taken_with_a_window_and_refused_without(client, name):
    cases = client.create(name, series(3, 120_000), WINDOWED)
    assert len(cases.retrieve(like=1)) == 2
    with pytest.raises(likewise.InvalidArgument, match='Case "short" has 5,000 items'):
        cases.upsert([{"id": "short", "curve": [0.0] * 5000}])
    with pytest.raises(likewise.InvalidArgument, match=r'Case "\d" has 120,000 items'):
        cases.update_schema({"measures": {"curve": {"window": None}}})
    assert cases.upsert([{"id": n, "curve": [0.0] * 5000} for n in (1, 2, 3)])


def test_long_cases_serve_short_queries_and_spoil_no_fit_or_training(client, name):
    with pytest.raises(likewise.InvalidArgument, match="Case number 1 has 20,000 items"):
        client.create(name, series(1, 20_000) + series(3, 50), SERIES)
    cases = client.create(name, series(2, 20_000), SCALED_SERIES)
    cases.upsert(series(3, 50))
    cases.update_schema({"measures": {"curve": {"scale": "typical"}}})
    assert len(cases.retrieve(like=3)) == 4
    for anchor in (1, series(1, 20_000)[0]):
        with pytest.raises(likewise.InvalidArgument, match="item 2: Aligning 20,000 with 20,000"):
            cases.feedback([likewise.Triplet(3, 4, 5), likewise.Triplet(anchor, 2, 3)])
    cases.feedback([likewise.Triplet(3, 4, 1)])
    assert cases.train().feedback_count == 1


def test_too_long_a_query_fails_alone(client, name):
    cases = client.create(name, {"text": ["é" * 100_000]}, {"measures": {"text": "levenshtein"}})
    with pytest.raises(likewise.InvalidArgument, match="Aligning 300,000 with 100,000 items"):
        cases.retrieve({"text": "a" * 300_000})
    assert cases.retrieve({"text": "é"})[0].distance == 0.99999


@pytest.mark.parametrize("wild", [[1e18], [-1e18], [1e300, -1e300, 1e18], [1e18] * 400])
@pytest.mark.parametrize(("scale", "expected"), [("typical", 1001 / 3), ("range", 999)])
def test_a_wild_number_leaves_the_others_as_they_were(client, name, wild, scale, expected):
    prices = [*wild, *range(1000, 0, -1)]
    cases = client.create(name, {"price": prices}, {"measures": {"price": {"scale": scale}}})
    hits = cases.retrieve({"price": 5}, k=3)
    assert [hit.case["price"] for hit in hits] == [5, 6, 4]
    assert hits[1].distance == pytest.approx(1 / expected)
    assert cases.retrieve({"price": wild[0]}, k=1)[0].id == "1"


@pytest.mark.parametrize(
    ("measure", "prices", "expected"),
    [
        ({"kind": "curve", "shape": "smooth"}, [1e10, *range(1, 1001)], [5, 4, 6]),
        ({"kind": "curve", "ideal": "max"}, [*range(1, 1001), 1e18], [1000, 1e18, 999]),
        ({"kind": "linear"}, [1e18, 1e17, *range(1, 16)], [5, 4, 6]),
    ],
)
def test_also_under_a_curve_and_in_a_small_table(client, name, measure, prices, expected):
    cases = client.create(name, {"price": prices}, {"measures": {"price": measure}})
    assert [hit.case["price"] for hit in cases.retrieve({"price": 5}, k=3)] == expected


@pytest.mark.parametrize("kind", ["euclidean", "dtw"])
def test_a_wild_vector_does_too(client, name, kind):
    rows = {"v": [[1e18, 0.0], *([float(x), 0.0] for x in range(50, 0, -1))]}
    cases = client.create(name, rows, {"measures": {"v": kind}})
    assert [hit.case["v"][0] for hit in cases.retrieve({"v": [5.2, 0]}, k=3)] == [5, 6, 4]
