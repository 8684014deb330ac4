"""Graphs are compared exactly up to a stated size, and no comparison hangs."""

import random
import subprocess
import time

import pytest
from networkx.algorithms.isomorphism import ISMAGS, categorical_node_match

import likewise
from support.formulas import as_networkx, common_subgraph
from support.random_measures import graph


def create(client, name, measure, graphs):
    return client.create(name, [{"g": one} for one in graphs], {"measures": {"g": measure}})


def renumbered(given, rng):
    nodes = rng.sample(list(given["nodes"].items()), len(given["nodes"]))
    return given | {"nodes": dict(nodes)}


def test_the_common_subgraph_is_that_of_networkx_at_the_greatest_exact_size(client, name):
    rng, same = random.Random(0), categorical_node_match("label", None)
    query, *graphs = (graph(rng, size, bonds=[[]], density=0.25) for size in (12, 12, 11, 9))
    base = create(client, name, {"scale": 1}, graphs)
    for hit in base.retrieve({"g": query}):
        search = ISMAGS(as_networkx(query), as_networkx(hit.case["g"]), node_match=same)
        assert hit.distance == 12 - len(next(search.largest_common_subgraph(symmetry=False)))


def test_graphs_with_interchangeable_nodes_are_compared_exactly(client, name):
    rng = random.Random(0)
    shapes = [(labels, density) for labels in ("C", "CCO") for density in (0, 0.15, 0.5, 0.85, 1)]
    graphs = [graph(rng, n, labels, [[]], density) for n in (4, 6) for labels, density in shapes]
    base = create(client, name, {"scale": 1}, graphs)
    for query in graphs:
        for hit in base.retrieve({"g": query}, k=20):
            assert hit.distance == common_subgraph(query, hit.case["g"], scale=1)


@pytest.mark.parametrize(("kind", "size"), [("common_subgraph", 12), ("graph_matching", 8)])
def test_graphs_without_labels_are_still_exact_at_the_stated_size(client, name, kind, size):
    rng = random.Random(0)
    graphs = [graph(rng, size, "C", [[]], density / 10) for density in range(11)]
    base = create(client, name, kind, graphs)
    for one in graphs:
        hits = base.retrieve({"g": renumbered(one, rng)}, k=11)
        assert one in [hit.case["g"] for hit in hits if hit.distance == 0]


@pytest.mark.parametrize("size", [13, 40, 200])
def test_larger_graphs_get_an_answer_that_is_never_too_near(client, name, size):
    whole = graph(random.Random(size), size, "C", [[]])
    part = {
        "nodes": {node: "C" for node in whole["nodes"] if node != "0"},
        "edges": [edge for edge in whole["edges"] if "0" not in edge],
    }
    measures = {"g": {"scale": 1}, "mapped": {"attribute": "g", "kind": "graph_matching"}}
    base = client.create(name, [{"g": whole}, {"g": part}], {"measures": measures})
    same, other = base.retrieve({"g": whole}, explain=True)
    local = {one.measure: one.distance for one in other.explanation}
    assert same.distance == 0
    assert 1 <= local["g"] < size
    assert 1 / (size + len(whole["edges"])) <= local["mapped"] < 1


def test_a_slow_query_stops_at_its_deadline(start_server):
    server, rng = start_server(), random.Random(0)
    query, *graphs = (graph(rng, 30, "C", [[]], 0.2) for _ in range(2000))
    base = create(server.client, "slow", {"scale": 1}, graphs)
    base.retrieve({"g": query}, where={"id": "1"})
    with pytest.raises(likewise.DeadlineExceeded):
        base.retrieve_many([{"g": query}] * 50, timeout=0.3)

    def running():
        threads = subprocess.check_output(
            ["ps", "-L", "-o", "stat=", "-p", str(server.process.pid)]
        )
        return b"R" in threads

    # Left to run, the batch would keep a thread busy for minutes.
    limit, idle = time.monotonic() + 10, 0
    while idle < 5:
        assert time.monotonic() < limit
        idle = 0 if running() else idle + 1
        time.sleep(0.05)
    assert base.count() == 1999


def test_series_too_long_to_align_are_refused_unless_there_is_a_window(client, name):
    series = [float(n % 7) for n in range(10_001)]
    schema = {"attributes": {"s": "series"}, "measures": {"s": {"scale": 1}}}
    base = client.create(name, [{"s": series}], schema)
    with pytest.raises(likewise.InvalidArgument, match="window"):
        base.retrieve({"s": series})
    base.update_schema({"measures": {"s": {"scale": 1, "window": 5}}})
    assert base.retrieve({"s": series})[0].distance == 0
