"""Worked examples of the forms of a query, what is refused, and what else takes them."""

import random

import pytest

import likewise
from likewise import Pick, Triplet
from support.solved_tables import houses
from support.web import Api

pytestmark = pytest.mark.filterwarnings("ignore::likewise.PinnedWarning")

DISHES = [
    {"id": 1, "style": "thai", "kcal": 400, "heat": "hot", "hour": 23, "tags": ["rice"]},
    {"id": 2, "style": "thai", "kcal": 700, "heat": "mild", "hour": 2, "tags": ["soup"]},
    {"id": 3, "style": "greek", "kcal": 250, "heat": "none", "hour": 12, "tags": []},
    {"id": 4, "style": "viet", "kcal": 500, "heat": "fiery", "hour": 19, "tags": ["soup"]},
    {"id": 5, "style": "1..2"},
]
MEASURES = {
    "kcal": {"scale": 1000},
    "heat": {"kind": "ordinal", "order": ["none", "mild", "hot", "fiery"]},
    "hour": {"kind": "curve", "scale": 10, "period": 24},
}


@pytest.fixture
def dishes(client, name):
    return client.create(name, DISHES, {"measures": MEASURES})


def distances(hits):
    return [round(hit.distance, 2) for hit in sorted(hits, key=lambda hit: hit.id)]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ({"kcal": {"$gte": 300, "$lte": 500}}, [0, 0.2, 0.05, 0, 1]),
        ({"kcal": {"$lte": 300, "$gte": None}}, [0.1, 0.4, 0, 0.2, 1]),
        ({"heat": {"$gte": "hot"}}, [0, 0.33, 0.67, 0, 1]),
        ({"hour": {"$gte": 22, "$lte": 27}}, [0, 0, 0.9, 0.3, 1]),
        ({"hour": {"$gte": 22}}, [0, 0.4, 1, 0.3, 1]),
        ({"style": {"$in": ["thai", "viet"]}}, [0, 0, 1, 0, 1]),
    ],
)
def test_a_wish_is_at_0_where_it_is_met(dishes, query, expected):
    hits = dishes.retrieve(query, explain=True)
    assert distances(hits) == expected
    assert [hit.explanation[0].distance for hit in hits] == pytest.approx(
        [h.distance for h in hits]
    )
    assert hits[0].explanation[0].query_value == next(iter(query.values()))


@pytest.mark.parametrize(
    ("asked", "complaint"),
    [
        ({"query": {"kcal": {}}}, "range is empty"),
        ({"query": {"kcal": {"$gte": 5, "$lte": 4}}}, "upside down"),
        ({"query": {"heat": {"$gte": "hot", "$lte": "mild"}}}, "upside down"),
        ({"query": {"heat": {"$gte": "warm"}}}, "its order has only"),
        ({"query": {"style": {"$gte": "a"}}}, "not a category"),
        ({"query": {"kcal": {"$gt": 5}}}, "Other tests are for a filter"),
        ({"query": {"kcal": {"$in": []}}}, "one or more values"),
        ({"query": {"kcal": {"$in": [1, "many"]}}}, "takes numbers"),
        ({"query": {"kcal": {"$in": [*range(1001)]}}}, "limit alternatives is 1,000"),
        ({"like": [1, 2], "query": {"kcal": {"$in": [*range(501)]}}}, "limit alternatives"),
        ({"query": {"kcal": {"$in": [{"$lte": 1}]}}}, "cannot be a range"),
        ({"query": {"style": ["thai", "viet"]}}, "For alternatives, write"),
        ({"like": range(101)}, "limit examples is 100"),
        ({"like": [1, 9]}, 'no case "9"'),
        ({"like": [1, 2], "unlike": 2}, "both like and unlike"),
        ({"unlike": 2}, "only drops hits"),
        ({"like": [1, 5], "query": {"style": None}}, 'With the case "5": The query is empty'),
        ({"like": 1, "distinct": "tags"}, "single values"),
        ({"like": 1, "distinct": "stile"}, 'Did you mean "style"'),
        ({"like": 1, "diversity": 1.5}, "from 0 to 1"),
        ({"like": 1, "diversity": float("nan")}, "from 0 to 1"),
        ({"like": 1, "diversity": 0.5, "radius": 1}, "Give k too"),
        ({"like": 1, "after": "next"}, "damaged"),
    ],
)
def test_what_has_no_meaning_is_refused_with_the_reason(dishes, asked, complaint):
    with pytest.raises(likewise.Error, match=complaint):
        dishes.retrieve(**asked)


def test_a_cursor_serves_only_its_own_query_and_model(client, name, dishes):
    cursor = dishes.retrieve(like=1, k=1).cursor
    assert len(dishes.retrieve(like=1, k=2, after=cursor, explain=True, fields=["kcal"])) == 2
    for place in (0, len(cursor) // 2, len(cursor) - 1):
        with pytest.raises(likewise.InvalidArgument, match="damaged"):
            dishes.retrieve(like=1, after=f"{cursor[:place]}~{cursor[place + 1 :]}")
    twin = client.create(f"{name}-twin", DISHES)
    for cases, other in [
        (dishes, {"like": 2}),
        (dishes, {"where": {"style": "thai"}}),
        (dishes, {"boost": {"kcal": 2}}),
        (dishes, {"distinct": "style"}),
        (dishes.profile("other"), {}),
        (twin, {}),
    ]:
        with pytest.raises(likewise.InvalidArgument, match="another query"):
            cases.retrieve(**{"like": 1, "after": cursor} | other)
    with pytest.raises(likewise.InvalidArgument, match="no page after"):
        dishes.retrieve(like=1, after=cursor, diversity=0.3)
    dishes.set_weights({"kcal": 1})
    cursor = dishes.retrieve(like=1, k=1).cursor
    for number in range(55):
        dishes.set_weights({"kcal": 1, "style": number})
    with pytest.raises(likewise.FailedPrecondition, match="model 2 is gone"):
        dishes.retrieve(like=1, after=cursor)


def test_a_pairwise_model_refuses_by_name_what_needs_distances(dishes):
    dishes.feedback([Triplet(1, 2, 3), Triplet(2, 1, 4)] * 3)
    dishes.train("pairwise")
    assert dishes.retrieve({"style": {"$in": ["greek"]}}, k=1)[0].id == "3"
    for option, value in {"like": [1, 2], "unlike": 3, "distinct": "style", "diversity": 1}.items():
        with pytest.raises(likewise.FailedPrecondition, match=f"so {option}"):
            dishes.retrieve(**{"like": 1, option: value})
    assert dishes.compare(1, 1).distance == 0


def test_compare_gives_the_hit_that_a_search_would(dishes):
    for first, asked in [
        (1, {"like": 1}),
        ([1, 2], {"like": [1, 2]}),
        ({"kcal": 9}, {"query": {"kcal": 9}}),
    ]:
        for hit in dishes.retrieve(**asked, explain=True, boost={"kcal": 3}):
            assert dishes.compare(first, hit.id, boost={"kcal": 3}) == hit
    assert dishes.compare(4, 4).distance == 0
    with pytest.raises(likewise.NotFound, match='no case "9"'):
        dishes.compare(1, 9)
    with pytest.raises(likewise.InvalidArgument, match="changes no distance"):
        dishes.compare({"$like": 1, "$unlike": 2}, 2)


def test_an_ideal_may_count_in_every_query(dishes):
    lighter = {"kind": "curve", "scale": 450, "ideal": "min", "always": True}
    dishes.update_schema({"measures": {"kcal": lighter}})
    assert distances(dishes.retrieve({"style": "thai"})) == [0.17, 0.5, 0.5, 0.78, 1]
    assert distances(dishes.retrieve({"style": "thai"}, boost={"kcal": 0})) == [0, 0, 1, 1, 1]
    assert dishes.retrieve({})[:] == dishes.retrieve({"kcal": {"$gte": 0}})[:]
    assert dishes.retrieve({})[0].id == "3" and "kcal" not in dishes.next_attributes()
    dishes.feedback([Triplet({"style": "thai"}, 3, 2)] * 30)
    assert dishes.train().weights["kcal"] > dishes.model(1).weights["kcal"]
    with pytest.raises(likewise.InvalidArgument, match="always needs an ideal"):
        dishes.update_schema({"measures": {"hour": {"always": True}}})


def test_a_prediction_adjusts_only_as_far_as_a_wish_needs(client, name):
    homes = client.create(name, houses(400), {"solution": "price"})
    homes.train("solutions")
    found = homes.predict({"area": {"$gte": 1000, "$lte": 1010}}, k=30, coverage=0.9)
    inside = [hit for hit in found.hits if 1000 <= hit.case["area"] <= 1010]
    assert inside and not any(hit.adjustments for hit in inside)
    ends = [homes.predict({"area": end}, k=400).hits for end in (1000, 1010)]
    for hit in (hit for hit in found.hits if hit not in inside):
        [same] = (other for other in ends[hit.case["area"] > 1010] if other.id == hit.id)
        assert hit.adjusted == pytest.approx(same.adjusted)
    assert found.interval is None
    asked = [{"district": "hill"} | more for more in ({}, {"area": {"$in": [1e5]}})]
    assert len({homes.predict(query, coverage=0.9).novelty for query in asked}) == 1
    one, other, both = (homes.predict(like=like).value for like in (1, 2, [1, 2]))
    assert min(one, other) < both < max(one, other)
    assert homes.predict_many(like=[[1, 2]])[0].value == both


@pytest.mark.parametrize("form", ["range", "alternatives", "changes", "examples"])
def test_each_form_teaches_as_an_anchor(client, name, form):
    rows = [{"id": n, "x": n % 20, "y": n * 7 % 19} for n in range(200)]
    cases, items = client.create(name, rows), []
    for row in rows[:40]:
        x, y, id = row["x"], row["y"], str(row["id"])
        anchor = {
            "range": {"x": {"$gte": x - 0.4, "$lte": x + 0.4}, "y": y},
            "alternatives": {"x": {"$in": [x, 900]}, "y": y},
            "changes": {"$like": [str(199 - row["id"])], "x": x, "y": y},
            "examples": [id, str(row["id"] + 20)],
        }[form]
        shown = [*map(str, random.Random(id).sample(range(60, 160), 10))]
        items.append(Pick(anchor, min(shown, key=lambda hit: abs(int(hit) % 20 - x)), shown))
    cases.feedback(items)
    assert cases.train().weights["x"] > 0.8
    assert cases.list_feedback() == items
    copy = client.create(f"{name}-copy", rows[-1:])
    copy.feedback(cases.list_feedback())
    assert len(copy.list_feedback()) == 40


def test_erasing_reaches_the_anchors_that_name_a_case(dishes):
    kept = Triplet({"kcal": {"$lte": 5}}, 2, 4)
    dishes.feedback(
        [Triplet([1, 3], 2, 4), Triplet({"style": {"$in": ["x", "greek"]}}, 2, 4), kept]
    )
    exactly = {"$like": 1, "kcal": {"$gte": 250, "$lte": 250}, "hour": {"$in": [12]}, "heat": None}
    dishes.feedback(Triplet(exactly, 2, 4))
    dishes.delete([3], erase=True)
    assert [item.anchor for item in dishes.list_feedback()] == [kept.anchor]


def test_the_json_api_takes_the_forms(server, dishes, name):
    def post(path, **body):
        return Api(server)("POST", f"case-bases/{name}/{path}", body)

    asked = {"like": [1, 2], "unlike": 3, "query": {"kcal": {"$lte": 500}}, "k": 1}
    first, expected = post("retrieve", **asked), dishes.retrieve(**asked | {"k": 2})
    hits = first["hits"] + post("retrieve", **asked, after=first["cursor"])["hits"]
    assert [(hit["id"], hit["distance"]) for hit in hits] == [(h.id, h.distance) for h in expected]
    post("feedback", items=[{"triplet": {"anchor": [1, 2], "closer": 3, "farther": 4}}])
    assert dishes.list_feedback() == [Triplet([1, 2], "3", "4")]
    assert post("compare", like=1, id=2)["hit"]["distance"] == dishes.compare(1, 2).distance
    assert post("next-attributes")["attributes"] == dishes.next_attributes()


@pytest.mark.parametrize(
    ("line", "asked"),
    [
        ("kcal=300..500", {"query": {"kcal": {"$gte": 300, "$lte": 500}}}),
        ("kcal=..299.5", {"query": {"kcal": {"$lte": 299.5}}}),
        ("heat=hot..", {"query": {"heat": {"$gte": "hot"}}}),
        ("style=1..2", {"query": {"style": "1..2"}}),
        ("style=viet style+=greek", {"query": {"style": {"$in": ["viet", "greek"]}}}),
        ("--like 1 kcal= --unlike 3", {"like": 1, "query": {"kcal": None}, "unlike": 3}),
        ("--like 1 --like 3 --diversity 0.9", {"like": [1, 3], "diversity": 0.9}),
        ("kcal=9 --distinct Style", {"query": {"kcal": 9}, "distinct": "style"}),
    ],
)
def test_the_command_line_has_short_forms(run, dishes, name, line, asked):
    rows = [row.split()[:2] for row in run(f"query {name} {line}").splitlines()[2:-2]]
    assert rows == [[hit.id, f"{hit.distance:.4f}"] for hit in dishes.retrieve(**asked)]


def test_the_command_line_pages_compares_and_says_what_to_ask(run, dishes, name):
    cursor = dishes.retrieve({"kcal": 400}, k=1).cursor
    assert cursor in run(f"query {name} kcal=400 -k 1 --paged --json")
    assert run(f"query {name} kcal=400 -k 1 --after {cursor}").splitlines()[2].startswith("4 ")
    assert f"is at {dishes.compare(1, 2).distance:.4f}" in run(f"compare {name} 1 2")
    assert run(f"next-attributes {name} kcal=1").split() == dishes.next_attributes({"kcal": 1})


def test_an_ideal_does_not_say_how_alike_two_cases_are(client, name):
    stars = {"kind": "curve", "scale": 10, "ideal": 10, "always": True}
    rows = {"id": ["near", "good", "bad"], "x": [0, 5, 5], "stars": [10, 10, 0]}
    cases = client.create(name, rows, {"measures": {"x": {"scale": 10}, "stars": stars}})
    assert [hit.id for hit in cases.retrieve({"x": 0}, k=2, diversity=0.6)] == ["near", "good"]
    assert [hit.id for hit in cases.retrieve({"x": 5}, unlike="near")] == ["good", "bad"]


def test_a_range_counts_from_its_nearer_end_whatever_the_curve(client, name):
    schema = {"measures": {"x": {"kind": "curve", "relative": True}}}
    cases = client.create(name, {"x": [5, -200, 0, None]}, schema)
    hits = cases.retrieve({"x": {"$gte": -100, "$lte": 1}}, explain=True)
    assert distances(hits) == [4, 1, 0, 1]
    assert [hit.explanation[0].distance for hit in hits] == [hit.distance for hit in hits]
