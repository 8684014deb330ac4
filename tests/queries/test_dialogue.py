"""`next_attributes` names what would tell the likely cases apart."""

import numpy as np


def faults(count=600):
    """The part says which one test decides the repair."""
    random = np.random.default_rng(0)
    table = {name: random.random(count) for name in ("noise", "volts", "pressure")}
    is_electric = random.random(count) < 0.5
    is_high = np.where(is_electric, table["volts"], table["pressure"]) > 0.5
    part = np.where(is_electric, "coil", "pump")
    return table | {"part": part, "repair": np.char.add(part, is_high.astype(str))}


def test_the_next_attribute_depends_on_the_answers_so_far(client, name):
    cases = client.create(name, faults(), {"solution": "repair"})
    assert cases.next_attributes()[::3] == ["part", "noise"]
    assert cases.next_attributes({"part": "coil"})[0] == "volts"
    assert cases.next_attributes({"part": "pump"})[0] == "pressure"
    assert cases.next_attributes(where={"part": "pump"})[0] == "pressure"
    assert "part" not in cases.next_attributes({"part": None})
    assert cases.next_attributes({"part": "coil", "noise": 0, "volts": 0, "pressure": 0}) == []


def test_without_a_solution_it_is_the_one_in_which_the_nearest_differ(client, name):
    rows = [{"kind": "ab"[n % 2], "size": n % 2 * n, "tint": (1 - n % 2) * n} for n in range(200)]
    cases = client.create(name, rows)
    assert cases.next_attributes({"kind": "a"}) == ["tint", "size"]
    assert cases.next_attributes({"kind": "b"}) == ["size", "tint"]
    assert cases.next_attributes(where={"kind": "c"}) == ["kind", "size", "tint"]
