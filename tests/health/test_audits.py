"""Duplicates against every pair, and suspects and redundancy against faults that were planted."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy.cluster.hierarchy import DisjointSet
from sklearn.datasets import make_blobs

import likewise
from support.reference import Reference
from support.solved_tables import houses

SCHEMA = {"solution": "fix", "attributes": {"x": "number", "town": "category", "fix": "category"}}


def blobs(count=900):
    points, classes = make_blobs(count, n_features=4, centers=3, cluster_std=2, random_state=3)
    return pd.DataFrame(points).add_prefix("x").assign(id=range(count), kind=classes.astype(str))


@pytest.mark.parametrize(("radius", "where"), [(0, None), (0.004, None), (0.02, {"town": "a"})])
def test_duplicates_are_the_groups_that_all_pairs_give(client, name, radius, where):
    random = np.random.default_rng(0)
    crowds = np.concatenate([random.uniform(0, 0.4, 60), random.uniform(1, 1.3, 60), [7.0] * 40])
    rows = [
        {"id": n, "x": x, "town": "ab"[n % 3 == 0], "fix": "yz"[n % 11 == 0]}
        for n, x in enumerate([*crowds, *random.integers(0, 150, 150).tolist()])
    ]
    base, reference = client.create(name, rows, SCHEMA), Reference(SCHEMA, rows)
    joined = DisjointSet(ids := reference.matching(where))
    for one, other in combinations(ids, 2):
        if reference.hit([reference.cases[one]], other).distance <= radius:
            joined.merge(one, other)
    expected = {
        (*sorted(group, key=int), len({reference.cases[id]["fix"] for id in group}) > 1)
        for group in joined.subsets()
        if len(group) > 1
    }
    groups = base.duplicates(radius, where=where)
    assert {(*group, group.disagrees) for group in groups} == expected
    order = [(group.disagrees, len(group)) for group in groups]
    assert order == sorted(order, reverse=True) and order[0][0] and not order[-1][0]


def test_duplicates_follow_the_live_model_and_a_sparse_case_joins_none(client, name):
    rows = [{"a": 1, "b": 1}, {"a": 1, "b": 2}, {"a": 1}, {"a": 1}, {"a": 5, "b": 2}]
    base = client.create(name, rows)
    assert base.duplicates() == [["3", "4"]]
    base.set_weights({"b": 1})
    assert ["2", "5"] in base.duplicates()
    assert base.duplicates(model=1) == [["3", "4"]]


def test_wrong_classes_are_the_first_suspects(client, name):
    table = blobs()
    truths = table.kind[::20].copy()
    table.loc[truths.index, "kind"] = ((truths.astype(int) + 1) % 3).astype(str)
    base = client.create(name, table, {"solution": "kind"})
    found = base.suspects(len(truths))
    assert sum(truths.get(int(one.id)) == one.suggested for one in found) >= 0.9 * len(truths)
    assert [one.score for one in found] == sorted((one.score for one in found), reverse=True)
    nearest = base.retrieve(like=found[0].id, k=len(found[0].neighbours))
    evidence = [(near.id, near.solution) for near in found[0].neighbours]
    assert evidence == [(hit.id, hit.case["kind"]) for hit in nearest]
    assert all(table.x0[int(one.id)] > 0 for one in base.suspects(where={"x0": {"$gt": 0}}))


def test_prices_that_are_off_by_a_digit_are_the_first_suspects(client, name):
    table = houses(600).assign(id=range(600))
    truths = table.price[::20].copy()
    table.loc[truths.index, "price"] *= np.tile([10, 0.1], 15)
    found = client.create(name, table, {"solution": "price"}).suspects(30)
    assert {int(one.id) for one in found} == {*truths.index}
    assert all(0.5 < one.suggested / truths[int(one.id)] < 2 for one in found)


def test_without_the_redundant_cases_new_ones_are_predicted_as_well(client, name):
    table = blobs(1400)
    known, new = table[:900], table[900:]
    base = client.create(name, known, {"solution": "kind"})

    def error_rate():
        found = base.predict_many(new.drop(columns=["id", "kind"]))
        return (new.kind != [each.value for each in found]).mean()

    before, ids = error_rate(), base.redundant()
    assert base.count() == ids.solved_count == 900 and len(ids) > 450
    assert ids.error_without <= ids.error + 0.005 < ids.baseline_error
    base.delete(ids)
    assert error_rate() <= before + 0.01


def test_on_pure_noise_the_errors_show_that_the_cases_tell_nothing(client, name):
    table = blobs().assign(kind=np.random.default_rng(0).choice(["a", "b"], 900))
    ids = client.create(name, table, {"solution": "kind"}).redundant()
    assert min(ids.error, ids.error_without) > ids.baseline_error - 0.06


def test_an_audit_says_what_it_lacks(client, name):
    base = client.create(name, [{"x": 1, "fix": "a"}, {"x": 2, "fix": "b"}])
    for audit in (base.suspects, base.redundant):
        with pytest.raises(likewise.FailedPrecondition, match="solution"):
            audit()
    solved = client.create(f"{name}-solved", list(base.scan()), {"solution": "fix"})
    assert solved.suspects() == solved.duplicates(where={"x": 9}) == []
    with pytest.raises(likewise.FailedPrecondition, match="there are 2"):
        solved.redundant()
    for refused in (lambda: base.duplicates(-1), lambda: solved.suspects(0)):
        with pytest.raises(likewise.InvalidArgument):
            refused()


def test_a_set_is_the_same_solution_in_any_order(client, name):
    rows = [{"id": n, "x": n, "y": ["a", "b"] if n % 10 else ["b", "a"]} for n in range(50)]
    base = client.create(name, [*rows, {"id": "c", "x": 1, "y": ["b", "a"]}], {"solution": "y"})
    assert [(group, group.disagrees) for group in base.duplicates()] == [(["1", "c"], False)]
    assert base.suspects() == [] and base.retain({"x": 2, "y": ["b", "a"]}) is None


def test_where_all_solutions_differ_none_is_suspect(client, name):
    rows = [{"x": n, "fix": f"fix number {n} of the thing"} for n in range(60)]
    assert client.create(name, rows, {"solution": "fix"}).suspects() == []


def test_duplicates_whose_numbers_differ_most_come_first(client, name):
    rows = [(1, 100), (1, 100), (1, 101), (2, 5), (2, 900), (3, 7), (3, None)]
    base = client.create(name, [{"x": x, "y": y} for x, y in rows], {"solution": "y"})
    assert base.duplicates() == [["4", "5"], ["1", "2", "3"], ["6", "7"]]
    assert [group.disagrees for group in base.duplicates()] == [True, True, False]
