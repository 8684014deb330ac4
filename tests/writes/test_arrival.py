"""A case base is the same however its cases arrive, and what the user stated stays as it is."""

import json
import random
from datetime import date, timedelta

import numpy as np
import pandas as pd
import pytest

import likewise
from likewise import Triplet
from support.waiting import eventually
from support.web import Api

WORDS = [first + second for first in ("ka", "lo", "mi", "su", "te") for second in "bdfgnprstv"]


def sales(count, seed):
    """Has a column of each kind that is inferred. Early values alone would mislead about some."""
    chance = random.Random(seed)
    postcodes = [chance.randrange(10_000, 99_999) for _ in range(8)]

    def sale(number):
        words = chance.choices(WORDS, k=chance.choice([1, 5, 8, 12]))
        rare = {"built": chance.randint(1900, 2020)} if chance.random() < 0.3 else {}
        return {
            "id": f"s{number}",
            "listing_no": 7_000_000 + 13 * number,
            "url": f"https://homes.example/{number}",
            "parcel_id": chance.randrange(count // 3),
            "sold": (date(2020, 1, 1) + timedelta(chance.randrange(900))).isoformat(),
            "zip": chance.choice(postcodes),
            "lat": round(chance.uniform(47, 48), 4),
            "lon": round(chance.uniform(-123, -122), 4),
            "area": f"{chance.randint(40, 300)} sqm",
            "kind": chance.choice(["flat", "house", "farm"]),
            "remarks": " ".join(words),
            "repairs": chance.choice([0, 0, 0, 1, 1, 2, 5]),
            **rare,
        }

    return [sale(number) for number in range(count)]


def in_batches(rows, chance):
    rows = chance.sample(rows, len(rows))
    while rows:
        size = chance.choice([1, 1, 1, 2, 5, 17, 60])
        yield rows[:size]
        rows = rows[size:]


@pytest.fixture
def writers(server, client, opened, command, name, tmp_path):
    """For each interface, the client that sees its cases, and a function that writes some."""

    def by_file(rows):
        pd.DataFrame(rows).to_csv(tmp_path / "more.csv", index=False)
        command(f"import more.csv --name {name}")

    def by_json(rows):
        Api(server)("POST", f"case-bases/{name}/cases", {"cases": rows})

    return {
        "retain": (opened, lambda rows: [*map(opened[name].retain, rows)]),
        "dicts": (client, lambda rows: client[name].upsert(rows)),
        "frames": (opened, lambda rows: opened[name].upsert(pd.DataFrame(rows))),
        "json": (client, by_json),
        "files": (client, by_file),
    }


@pytest.mark.parametrize(("seed", "count"), [(0, 45), (1, 130), (2, 300)])
@pytest.mark.parametrize("interface", ["retain", "dicts", "frames", "json", "files"])
def test_any_order_and_batches_give_the_case_base_of_one_import(
    writers, name, interface, seed, count
):
    (client, write), rows = writers[interface], sales(count, seed)
    whole = client.create(f"{name}-whole", rows, {"solution": "repairs"})
    grown = client.create(name, schema={"solution": "repairs"})
    for batch in in_batches(rows, random.Random(f"{interface} {seed}")):
        write(batch)
    eventually(lambda: grown.schema() == whole.schema() | {"extensible": True}, seconds=20)
    queries = [{k: v for k, v in row.items() if k != "id"} for row in sales(30, seed + 10)]

    def tens(cases):
        return [{hit.id for hit in hits} for hits in cases.retrieve_many(queries)]

    assert np.mean([*map(len, map(set.intersection, tens(whole), tens(grown)))]) >= 9
    solutions = {case["id"]: case["repairs"] for case in grown.scan()}
    assert solutions == {row["id"]: row["repairs"] for row in rows}


def test_each_column_gets_its_meaning(client, name):
    schema = client.create(name, sales(90, 0), {"solution": "repairs"}).schema()
    assert (schema["time"], schema["group"]) == ("sold", "parcel_id")
    assert schema["ignore"] == ["listing_no", "url"]
    assert {n: measure["kind"] for n, measure in schema["measures"].items()} == {
        "parcel_id": "equal",
        "sold": "linear",
        "zip": "equal",
        "place": "great_circle",
        "area": "linear",
        "kind": "equal",
        "remarks": "tfidf",
        "built": "linear",
    }


@pytest.mark.parametrize(
    ("column", "first", "type_name"),
    [
        *((n, 30_400, "category") for n in ["ZIP CODE", "Postcode", "PLZ", "zip_code", "DeptCode"]),
        *((n, 7, "category") for n in ["Staff No", "policy_number", "patient", "schoolid"]),
        ("reference no", 4_100_200, "category"),
        *((n, 7, "number") for n in ["floor no", "number of rooms", "lines_of_code", "humid"]),
        ("postcode share", 7, "number"),
        ("zip", 0.5, "number"),
    ],
)
def test_codes_are_told_from_quantities(opened, name, column, first, type_name):
    values = [first + number % 4 for number in range(30)]
    cases = opened.create(name, {column: values, "x": range(30)})
    assert cases.schema()["attributes"][column] == type_name
    assert [case[column] for case in cases.scan()] == values


@pytest.mark.parametrize(
    ("columns", "time"),
    [
        (["sdate"], "sdate"),
        (["Created", "Resolved"], "Created"),
        (["date_of_birth", "admitted"], "admitted"),
        (["date_of_birth"], None),
        (["departure", "arrival"], None),
    ],
)
def test_the_time_is_inferred_only_where_it_is_clear(opened, name, columns, time):
    days = [date(2020, 1, day) for day in range(1, 9)]
    assert opened.create(name, dict.fromkeys(columns, days)).schema().get("time") == time


def test_projected_coordinates_are_no_place_and_two_pairs_are_two(opened, name):
    metres = opened.create(name, {"lat": [484_668.1, 484_875.5], "lon": [195_270.3, 195_301.2]})
    assert [*metres.model().weights] == ["lat", "lon"]
    ends = {f"{end}_{axis}": [40.1, 40.2] for end in ("from", "to") for axis in ("lat", "lng")}
    assert [*opened.create(f"{name}-trips", ends).model().weights] == ["from_place", "to_place"]


def test_things_that_were_sold_twice_are_a_group_and_the_cases_are_numbered(opened, name):
    rows = [{"id": n % 25, "sold": date(2020, 1, 1) + timedelta(n), "x": n} for n in range(27)]
    cases = opened.create(name, rows)
    assert [cases.schema()[key] for key in ("id", "group", "ignore")] == ["row", "id", ["id"]]
    assert [(case["row"], case["id"]) for case in cases.scan()][-1] == ("27", 1)
    with pytest.raises(likewise.InvalidArgument, match="is repeated"):
        opened.create(f"{name}-twice", [*rows, rows[0]])


def test_a_solution_of_0_and_1_is_two_classes_until_another_number_comes(opened, name):
    cases = opened.create(name, {"x": range(200), "y": [0, 1] * 100}, {"solution": "y"})
    assert cases.predict({"x": 7.4}).shares.keys() == {0, 1}
    cases.train("solutions")
    cases.upsert([{"x": 7, "y": 2.5}])
    assert cases.schema()["attributes"]["y"] == "number"
    assert 0 < cases.predict({"x": 7}).value < 2.5
    assert [case["y"] for case in cases.scan()] == [0, 1] * 100 + [2.5]


@pytest.mark.parametrize(
    ("values", "type_name"),
    [
        (["Card not working", "My new card has not come yet", "How do I get a refund?"], "text"),
        (["5km", "1.50 km", "far"], "category"),
        (["2024-01-05 10:00+02:00", "soon"], "category"),
        ([[1.0, 2.0], [3.0, 4.0], [1.0, 2.0, 3.0]], "series"),
    ],
    ids=str,
)
def test_first_values_do_not_fix_the_type_and_come_back_as_written(start_server, values, type_name):
    server = start_server()
    cases = server.client.create("memory")
    for value in values:
        cases.retain({"x": value})
    eventually(lambda: cases.schema()["attributes"] == {"x": type_name})
    server.kill()
    cases = start_server().client["memory"]
    assert [case["x"] for case in cases.scan()] == values
    assert cases.retrieve({"x": values[0]})[0].distance == 0


@pytest.mark.parametrize(
    ("values", "numbers"),
    [([*["900 km"] * 6, "1,200 km"], [*[900] * 6, 1200]), (["", 3, 4.5, 6], [None, 3, 4.5, 6])],
)
def test_numbers_are_read_as_one_import_would_read_them(opened, name, values, numbers):
    cases = opened.create(name)
    for number, value in enumerate(values):
        cases.upsert([{"id": number, "x": value}])
    assert [case["x"] for case in cases.scan()] == numbers


def test_an_established_type_refuses_a_value_that_does_not_fit(opened, name):
    cases = opened.create(name)
    for day in range(1, 6):
        cases.retain({"due": f"2024-01-0{day}"})
    with pytest.raises(likewise.InvalidArgument, match="its type is datetime"):
        cases.retain({"due": "soon"})


def test_a_scale_follows_the_values_of_its_own_attribute(opened, name):
    years = [1900 + 7 * number % 120 for number in range(300)]
    cases = opened.create(name, {"id": range(300), "x": range(300)})
    cases.update_schema({"attributes": {"built": "number"}})
    cases.update({"id": [0, 1], "built": [1960, 1961]})
    cases.update({"id": range(300), "built": years})
    at_once = opened.create(f"{name}-once", {"x": range(300), "built": years})
    assert cases.model().scales == at_once.model().scales


def test_a_large_case_base_is_refitted_in_the_background_and_keeps_what_it_learned(opened, name):
    chance = np.random.default_rng(0)
    x, y = chance.random((2, 26_000)) * np.repeat([1, 3], [20_000, 6_000])
    cases = opened.create(name, {"x": x[:20_000], "y": y[:20_000]})
    far = [np.abs(x[:20_000] - x[n]).argmax() + 1 for n in range(40)]
    near = [np.abs(x[:20_000] - x[n]).argsort()[1] + 1 for n in range(40)]
    cases.feedback([Triplet(n + 1, int(near[n]), int(far[n])) for n in range(40)])
    learned = cases.train()
    for start in range(20_000, 26_000, 500):
        cases.upsert({"x": x[start : start + 500], "y": y[start : start + 500]})
    eventually(lambda: cases.model().scales["x"] > 1.3 * learned.scales["x"])
    assert learned.weights["x"] > 0.6
    assert cases.model().weights["x"] == pytest.approx(learned.weights["x"], abs=0.02)


def test_stating_one_thing_leaves_the_rest_inferred(opened, name):
    rows = sales(90, 0)
    inferred = opened.create(f"{name}-plain", rows).schema()
    cases = opened.create(name, rows, {"attributes": inferred["attributes"]})
    assert cases.schema() == inferred
    cases.update_schema({"ignore": ["kind"], "time": None})
    cases.upsert(sales(400, 1))
    schema = cases.schema()
    assert schema["ignore"] == ["kind", "listing_no", "url"]
    assert "time" not in schema and schema["group"] == "parcel_id"


def test_each_inference_can_be_overruled(opened, name):
    cases = opened.create(name, rows := sales(90, 0))
    changes = {"measures": {"listing_no": {}, "place": None}, "attributes": {"zip": "number"}}
    cases.update_schema(changes | {"group": "kind"})
    cases.upsert(sales(400, 1)[90:])
    assert {"lat", "lon", "zip"} <= cases.model().scales.keys()
    assert cases.schema()["measures"]["listing_no"] == {"kind": "equal"}
    assert (cases.schema()["ignore"], cases.schema()["group"]) == (["url"], "kind")
    high = sum(case["zip"] > 50_000 for case in [*rows, *sales(400, 1)[90:]])
    assert cases.count(where={"zip": {"$gt": 50_000}}) == high
    with pytest.raises(likewise.InvalidArgument, match='time is "kind", of type category'):
        cases.update_schema({"time": "kind"})


def test_an_inferred_place_can_be_given_a_weight(opened, name):
    cases = opened.create(name, sales(30, 0))
    cases.update_schema({"measures": {"place": {"weight": 3}}})
    cases.upsert(sales(200, 1))
    weights = cases.model().weights
    assert weights["place"] == pytest.approx(3 * weights["area"])
    assert "lon" in cases.update_schema({"ignore": ["lat"]}).schema["measures"]


def test_a_memory_takes_new_attributes_but_no_typos(opened, name):
    cases = opened.create(name, schema={"solution": "fix", "measures": {"os": "levenshtein"}})
    cases.retain({"problem": "no sound", "height": 2})
    cases.retain({"problem": "no light", "os": "linux", "fix": "reboot", "step_1": "a"})
    cases.retain({"problem": "no power", "step_2": "b", "heights": 3, "height": 3, "weight": 9})
    assert cases.retrieve({"os": "linus"})[0].distance == 0.2
    for typo in ("Problem", "problme", "problems", "ID"):
        with pytest.raises(likewise.InvalidArgument, match=f'names "{typo}".* Did you mean'):
            cases.retain({typo: "no disk", "height": 2})
    assert cases.schema()["attributes"].keys() >= {"step_1", "step_2", "heights", "weight"}


def test_elsewhere_a_new_attribute_is_refused_with_the_remedy(opened, name):
    cases = opened.create(name, [{"x": 1}])
    with pytest.raises(likewise.InvalidArgument, match='"extensible": true'):
        cases.upsert([{"colour": "red"}])
    cases.update_schema({"extensible": True})
    cases.upsert([{"colour": "red"}])
    assert cases.retrieve({"colour": "red"})[0].id == "2"


@pytest.mark.sqlite_only
def test_an_erased_first_value_leaves_the_disk(start_server):
    server = start_server()
    cases = server.client.create("memory")
    cases.retain({"id": "a", "far": "31337 miles"})
    cases.retain({"id": "b", "far": "5 miles"})
    cases.delete(["a"], erase=True)
    assert "31337" not in json.dumps(cases.export_model())
    files = [file for file in server.data.iterdir() if file.is_file()]
    eventually(lambda: not any(b"31337 miles" in file.read_bytes() for file in files))


def complaints(count, seed=0):
    chance = random.Random(seed)
    return [" ".join(chance.choices(WORDS, k=6)) for _ in range(count)]


def test_weights_that_were_set_early_do_not_hold_on_to_an_early_guess(opened, name):
    cases = opened.create(name)
    cases.retain({"text": "Card not working"})
    cases.set_weights({"text": 1})
    cases.upsert({"text": (texts := complaints(50))})
    assert cases.retrieve({"text": f"{texts[7]} again"})[0].case["text"] == texts[7]
    assert cases.model().pinned


@pytest.mark.parametrize("count", [30, 300])
def test_values_that_replace_others_are_inferred_from_too(opened, name, count):
    cases = opened.create(name, {"id": range(count), "text": ["pending", "open"] * (count // 2)})
    cases.update({"id": range(count), "text": complaints(count)})
    eventually(lambda: cases.schema()["attributes"] == {"text": "text"})


def test_a_sync_that_replaces_the_cases_renews_the_scales(opened, name):
    cases = opened.create(name, {"id": range(200), "price": range(200)})
    rows = {"id": range(200, 400), "price": range(0, 200_000, 1000)}
    cases.sync(rows, max_deleted=1)
    assert cases.model().scales == opened.create(f"{name}-new", rows).model().scales


def test_a_pinned_model_goes_on_comparing_what_comes_to_look_like_an_identifier(opened, name):
    rows = [{"ref": f"AB-{number}", "x": number} for number in range(30)]
    cases = opened.create(name, rows[:19])
    weights = cases.set_weights({"ref": 8, "x": 1}).weights
    cases.upsert(rows[19:])
    assert cases.schema()["ignore"] == ["ref"] and cases.model().weights == weights
    assert cases.retrieve({"ref": "AB-25"})[0].case["x"] == 25
    assert cases.import_model(cases.export_model()).weights == pytest.approx(weights)
    with pytest.raises(likewise.InvalidArgument, match="looks like an identifier"):
        opened.create(f"{name}-new", rows).retrieve({"ref": "AB-25"})


def test_a_learned_model_serves_until_it_has_learned_about_a_new_attribute(opened, name):
    x, noise = np.random.default_rng(0).random((2, 300))
    cases = opened.create(name, schema={"solution": "y"})
    cases.upsert({"x": x, "noise": noise, "y": 100 * x})
    first = cases.train("solutions").version
    cases.retain({"x": 0.5, "y": 50, "note": "new"})
    eventually(lambda: "note" in cases.model().weights)
    assert {model.kind for model in cases.models() if model.version >= first} == {"solutions"}


def test_a_new_attribute_of_a_large_case_base_leaves_the_other_measures_alone(opened, name):
    cases = opened.create(name, {"x": range(40_000)}, {"extensible": True})
    scale = cases.model().scales["x"]
    for words in complaints(3):
        cases.retain({"x": -1e6, "note": words})
    eventually(lambda: cases.schema()["attributes"]["note"] == "text")
    assert cases.model().scales["x"] == scale


def test_an_upsert_s_ids_stay_ids(opened, name):
    rows = [{"id": number // 2, "sold": date(2020, 1, 1 + number)} for number in range(4)]
    with pytest.raises(likewise.InvalidArgument, match="is repeated"):
        opened.create(name).upsert(rows)


@pytest.mark.parametrize("size", [1, 30])
@pytest.mark.parametrize("marker", ["N/A", "-", "#DIV/0!"])
def test_a_marker_among_amounts_and_dates_is_missing_as_in_a_file(opened, name, marker, size):
    rows = [{"cost": f"${n},500", "sold": f"2020-01-{n:02}", "area": 10 * n} for n in range(1, 30)]
    rows.insert(0, dict.fromkeys(rows[0], marker))
    cases = opened.create(name)
    for start in range(0, len(rows), size):
        cases.upsert(rows[start : start + size])
    cases.refit()
    assert cases.schema()["attributes"] == {"cost": "number", "sold": "datetime", "area": "number"}
    assert [case.get("cost") for case in cases.scan()][:2] == [None, 1500]
