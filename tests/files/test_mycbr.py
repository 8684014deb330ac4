"""myCBR projects and cbrkit taxonomies, against similarities worked by hand."""

import json
import math
from datetime import UTC, datetime
from pathlib import Path

import pytest

import likewise
from support.mycbr_projects import (
    CARS,
    HEAD,
    LINEAR,
    TABLE,
    TWO,
    amalgam,
    base,
    desc,
    instances,
    number,
    sides,
    write,
)


def similarities(cases, query):
    return {hit.id: hit.similarity for hit in cases.retrieve(query, k=100)}


POINTS = """<fct name="f" type="AdvancedInteger" mode="DIFFERENCE">
<point x="0" y="1"/><point x="10" y="0.5"/><point x="-100" y="0.9"/></fct>"""
TAXONOMY = """<symbol value="lada"/><fct name="f" type="Taxonomy" top="x" sim="0.1"
qconfig="INNER_NODES_{0}" cconfig="INNER_NODES_{0}"><node name="a4" sim="1" parent="audi"/>
<node name="a6" sim="1" parent="audi"/><node name="audi" sim="0.6" parent="german"/>
<node name="german" sim="0.3" parent="x"/><node name="bmw" sim="1" parent="german"/></fct>"""
TRIGRAMS = '<fct name="f" type="String" config="NGRAM" n="3"/>'


@pytest.mark.parametrize(
    ("attribute", "query", "expected"),
    [
        (number(sides("POLYNOMIAL_WITH", 2, "CONSTANT", 0.8)), 50, {30: 0.64, 50: 1, 90: 0.8}),
        (number(sides("STEP_AT", -5, "STEP_AT", 0)), 50, {44: 0, 45: 1, 50: 1, 51: 0}),
        (
            number(sides("SMOOTH_STEP_AT", -20, "SMOOTH_STEP_AT", 30)),
            50,
            {30: 0.5, 32: 1 / (1 + math.exp(-2)), 81: 1 / (1 + math.e)},
        ),
        (number(sides("STEP_AT", 0.5, "STEP_AT", 2, "QUOTIENT")), 20, {9: 0, 10: 1, 40: 1, 41: 0}),
        (number(POINTS), 20, {0: 0.98, 20: 1, 25: 0.75, 75: 0.25}),
        (desc("x", "Symbol", TABLE), "grün", {"grün": 1, "blau": 0.7, "rot": 0}),
        (desc("x", "Symbol", TABLE), "blau", {"grün": 0}),
        (
            desc("x", "Symbol", TAXONOMY.format("ANY")),
            "a4",
            {"a6": 0.6, "bmw": 0.3, "lada": 0.1, "audi": 1, "german": 1},
        ),
        (
            desc("x", "Symbol", TAXONOMY.format("PESSIMISTIC")),
            "audi",
            {"a6": 0.6, "audi": 1, "german": 0.3},
        ),
        (desc("x", "String", TRIGRAMS), "abcd", {"abce": 1 / 3, "_unknown_": 0}),
    ],
)
def test_a_function_keeps_its_similarities(command, client, name, attribute, query, expected):
    write(attribute + amalgam({"x": 1}), {f"c{value}": {"x": value} for value in expected})
    assert "differs" not in command(f"import p.prj --name {name}").err
    wanted = {f"c{value}": similarity for value, similarity in expected.items()}
    assert similarities(client[name], {"x": query}) == pytest.approx(wanted, abs=1e-8)


def test_weights_count_only_for_active_attributes(command, client, name):
    write(CARS, TWO)
    command(f"import p.prj --name {name}")
    assert client[name].get(["b"]) == [{"id": "b", **TWO["b"]}]
    assert client[name].retrieve(like="a")[0].similarity == pytest.approx((3 * 0.6 + 0.7) / 4)


def test_a_schema_overrides_the_project_and_inspect_reads_back(command, client, name):
    write(CARS, TWO)
    printed = command("inspect p.prj --id code --solution Paint").out
    Path("s.yaml").write_text(printed)
    command(f"import p.prj --name {name} --schema s.yaml")
    assert client[name].get(["9"]) == [{"code": "9", "id": "b", "price": 50, "paint": "blau"}]
    assert client[name].model().weights == {"price": 1}


def test_importing_again_says_that_the_measures_stay(command, client, name):
    write(CARS, TWO)
    command(f"import p.prj --name {name}")
    assert "own measures" not in command(f"import p.prj --name {name}").err
    write(CARS.replace('weight="3"', 'weight="9"'), TWO)
    assert "own measures" in command(f"import p.prj --name {name}").err
    assert client[name].count() == 2


def test_each_type_keeps_its_values(command, client, name):
    equal = '<fct name="f" type="Symbol"/>'
    concept = (
        desc("id", "Symbol", equal)
        + desc("new", "Boolean", equal)
        + desc("sold", "Date", '<fct name="f" type="Date"/>', 'format="dd.MM.yyyy"')
        + desc("extras", "Symbol", equal, 'mult="true"')
    )
    write(concept, {"a": {"id": "007", "new": "true", "sold": "03.04.2020", "extras": "abs;gps"}})
    command(f"import p.prj --name {name}")
    sold = datetime(2020, 4, 3, tzinfo=UTC)
    [case] = client[name].scan()
    assert case.pop("sold").replace(tzinfo=UTC) == sold
    assert case == {"instance": "a", "id": "007", "new": True, "extras": ["abs", "gps"]}


def test_what_is_left_behind_is_listed(command, client, name):
    concept = (
        number(LINEAR + POINTS.replace('"f"', '"spare"'))
        + desc("span", "Interval", '<fct name="f" type="Interval"/>')
        + desc("engine", "Concept", more='concept="Motor"')
        + amalgam({"x": 1, "span": 1, "engine": 1}, "MINIMUM")
        + '<concept name="Van"/>'
    )
    cases = instances({"a": {"x": 1, "span": "1,2", "stray": 3}, "draft": {}}) + base("b", ["a"])
    explanation = f'{HEAD}<exp obj="wheel"><desc>Round.</desc></exp></Project>'
    write(concept, cases, others={"p.myExp": explanation, "rules.txt": ""})
    notes = command(f"import p.prj --name {name}").err
    for left in [
        "spare",
        "span",
        "Motor",
        "MINIMUM",
        "Van",
        "stray",
        "draft",
        "wheel",
        "rules.txt",
    ]:
        assert left in notes
    assert client[name].schema()["aggregation"] == "maximum"
    assert client[name].get(["a"])[0]["span"] == "1,2"


@pytest.mark.parametrize(("part", "ids"), [("Van", ["v"]), ("old", ["a"]), ("Car", ["a", "b"])])
def test_one_concept_or_case_base_can_be_picked(command, client, name, part, ids):
    cases = instances(TWO) + instances({"v": {"price": 7}}, "Van")
    write(CARS + '<concept name="Van"/>', cases + base("old", "a") + base("new", "bv"))
    command(f"import p.prj --name {name} --sheet {part}")
    assert [case["id"] for case in client[name].scan() if case["price"]] == ids


LOOP = TAXONOMY.format("ANY").replace('parent="x"', 'parent="audi"')


@pytest.mark.parametrize(
    ("concept", "cases", "others", "cause"),
    [
        (CARS, {"a": {"price": "12.ooo"}}, {}, 'line 3: price is "12.ooo"'),
        (CARS, instances(TWO) * 2, {}, "id of its own"),
        (CARS.replace('sim="0.7"', 'sim="high"'), TWO, {}, 'sim "high"'),
        (desc("x", "Symbol", LOOP), {}, {}, "no path leads"),
        (CARS, "<instances", {}, "not valid XML"),
        (CARS, TWO, {"p.myCB": '<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>'}, "DOCTYPE"),
        (CARS, "<a>" * 200, {}, "limit"),
    ],
)
def test_a_damaged_project_is_refused_whole(command, client, name, concept, cases, others, cause):
    write(concept, cases, others=others)
    assert cause in command(f"import p.prj --name {name}", status=1).err
    assert name not in client


def test_a_cut_off_or_swelling_project_is_refused(command):
    write(CARS, TWO)
    Path("cut.prj").write_bytes(Path("p.prj").read_bytes()[:-40])
    assert "cut off" in command("inspect cut.prj", status=1).err
    write(CARS, TWO, others={"p.myExp": " " * 101_000_000})
    assert "expands past the limit" in command("inspect p.prj", status=1).err


COUNTRIES = {
    "name": "world",
    "weight": 0.1,
    "children": [{"name": "north", "weight": 0.7, "children": ["NO", {"name": " SE "}]}, "010"],
}
TREES = {
    "t.json": json.dumps(COUNTRIES, indent="\t"),
    "t.yaml": json.dumps(COUNTRIES).replace('"', ""),
    "t.toml": 'name = "world"\nweight = 0.1\n'
    'children = [{name = "north", weight = 0.7, children = ["NO", "SE"]}, "010"]',
}


def taxonomy_schema(file, text, method="wu_palmer"):
    Path("land.csv").write_text("id,land\na,SE\nb,010\n")
    Path("rules").mkdir()
    Path("rules", file).write_text(text)
    measure = f"{{kind: taxonomy, method: {method}, tree: {{file: {file}}}}}"
    Path("rules/s.yaml").write_text(f"measures: {{land: {measure}}}")


@pytest.mark.parametrize("file", TREES)
@pytest.mark.parametrize(
    ("method", "wanted"), [("wu_palmer", [0.5, 0]), ("similarities", [0.7, 0.1])]
)
def test_a_tree_comes_from_a_file_beside_the_schema(command, client, name, file, method, wanted):
    taxonomy_schema(file, TREES[file], method)
    command(f"import land.csv --name {name} --schema rules/s.yaml")
    assert [*similarities(client[name], {"land": "NO"}).values()] == pytest.approx(wanted)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("name: a\nchildren:\n- b\n- b", 'line 4: "b" is in the tree twice'),
        ("&a {name: a, children: [*a]}", "twice"),
        ("name: a\nchilden: [b]", "childen"),
        ("name: a\nchildren: b", "must be a list"),
        ("name: a\nweight: heavy", "must be a number"),
        ("- a", "root"),
    ],
)
def test_a_faulty_taxonomy_file_is_refused(command, text, cause):
    taxonomy_schema("t.yaml", text)
    assert cause in command("inspect land.csv --schema rules/s.yaml", status=1).err


def test_the_server_takes_no_path_for_a_tree(client, name):
    schema = {"measures": {"x": {"kind": "taxonomy", "tree": {"file": "t.yaml"}}}}
    with pytest.raises(likewise.InvalidArgument, match="command line"):
        client.create(name, [{"x": "a"}], schema)


@pytest.mark.parametrize("pattern", ["dd.MM.yyyy", "G w", ""])
def test_dates_are_in_java_s_own_form_whatever_is_declared(command, client, name, pattern):
    concept = desc("sold", "Date", '<fct name="f" type="Date"/>', f'format="{pattern}"')
    written = {"a": "Fri Mar 01 00:00:00 UTC 2019", "b": "Sun Jul 14 18:30:05 CEST 2019"}
    write(concept, {key: {"sold": text} for key, text in written.items()})
    command(f"import p.prj --name {name}")
    found = [hit.case["sold"] for hit in client[name].retrieve({"sold": "2019-07-01"})]
    assert found == [datetime(2019, 7, 14, 18, 30, 5), datetime(2019, 3, 1)]
