"""Measures on graphs. The first two are those of Cheng and Hüllermeier's section 2."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np
from pydantic import Field

from likewise_server.cases.structures import Graph
from likewise_server.kernels.arrays import Floats, Ints
from likewise_server.measures import subgraphs
from likewise_server.measures.inner import Inner
from likewise_server.measures.measure import Measure, Prepared, measure
from likewise_server.measures.scales import Scaled

# The search is exact if neither graph has more nodes than this. For larger graphs it stops after at
# most `_STEPS` steps.
EXACT_SUBGRAPH_NODES = 12
EXACT_MAPPING_NODES = 8
_STEPS = 20_000


@measure("graph_size", types=["graph"])
class GraphSize(Prepared, Scaled):
    """The difference in the number of nodes, over the scale."""

    def prepare(self, values: Sequence[Graph]) -> Floats:
        return np.array([len(graph.nodes) for graph in values], float)

    def at(self, query: Graph, prepared: Floats, places: Ints) -> Floats:
        return np.abs(prepared[places] - len(query.nodes)) / self.divisor


@measure("common_subgraph", types=["graph"])
class CommonSubgraph(Scaled):
    """The larger graph's nodes less those of the maximum common subgraph, over the scale.

    >>> water = Graph(("H", "O", "H"), ((0, 1, ""), (1, 2, "")))
    >>> CommonSubgraph(scale=1).distances(water, [Graph(("O", "H"), ((0, 1, ""),))])
    array([1.])
    """

    tabulated_up_to: ClassVar[float] = 0
    sampled_pairs: ClassVar[int] = 200

    def distances(self, query: Graph, values: Sequence[Graph]) -> Floats:
        sizes = [max(len(query.nodes), len(g.nodes)) - _common_size(query, g) for g in values]
        return np.array(sizes, float) / self.divisor  # type: ignore[no-any-return]


def _common_size(first: Graph, second: Graph) -> int:
    if first == second or not first.nodes or not second.nodes:
        return min(len(first.nodes), len(second.nodes))
    labels: dict[str, int] = {}
    edge_labels: dict[str, int] = {}
    arrays = []
    # Sorting the two graphs makes the result symmetric, even if the search is cut short.
    for graph in sorted((first, second), key=lambda g: (len(g.nodes), g)):
        codes = np.array([labels.setdefault(label, len(labels)) for label in graph.nodes])
        order, edges = _by_degree(graph, edge_labels)
        arrays += [codes[order], edges]
    steps = _steps(first, second, EXACT_SUBGRAPH_NODES)
    return subgraphs.common_size(arrays[0], arrays[1], arrays[2], arrays[3], steps)


@measure("graph_matching", types=["graph"])
class GraphMatching(Measure):
    """The mean distance of the query's nodes and edges to their images under the best mapping.

    >>> water = Graph(("H", "O", "H"), ((0, 1, ""), (1, 2, "")))
    >>> GraphMatching().distances(water, [Graph(("O", "H"), ((0, 1, ""),))])
    array([0.4])
    """

    tabulated_up_to: ClassVar[float] = 0

    nodes: Inner = Field(default_factory=lambda: Inner("equal"))
    edges: Inner = Field(default_factory=lambda: Inner("equal"))

    def distances(self, query: Graph, values: Sequence[Graph]) -> Floats:
        return np.array([self._between(query, graph) for graph in values])

    def _between(self, query: Graph, case: Graph) -> float:
        if query == case or not query.nodes or not case.nodes:
            return float(query != case)
        our_labels: dict[str, int] = {}
        their_labels: dict[str, int] = {}
        ours, our_edges = _by_degree(query, our_labels)
        theirs, their_edges = _by_degree(case, their_labels)
        cost = subgraphs.cheapest_mapping(
            self.nodes.matrix([query.nodes[i] for i in ours], [case.nodes[i] for i in theirs]),
            our_edges,
            their_edges,
            self.edges.matrix(list(our_labels), list(their_labels)),
            _steps(query, case, EXACT_MAPPING_NODES),
        )
        return cost / (len(query.nodes) + len(query.edges))


def _by_degree(graph: Graph, edge_labels: dict[str, int]) -> tuple[Ints, Ints]:
    """Orders the nodes by falling number of edges, which lets a search prune soonest.

    Returns the order, and the adjacency matrix in that order.
    """
    edges = np.zeros((len(graph.nodes),) * 2, np.int64)
    for first, second, label in graph.edges:
        edges[first, second] = edges[second, first] = (
            edge_labels.setdefault(label, len(edge_labels)) + 1
        )
    order = np.argsort(-np.count_nonzero(edges, axis=1), kind="stable")
    return order, np.ascontiguousarray(edges[np.ix_(order, order)])


def _steps(first: Graph, second: Graph, exact_up_to: int) -> int:
    size = max(len(first.nodes), len(second.nodes))
    # Each step costs more on a large graph, so a search on large graphs gets fewer steps.
    return 2**62 if size <= exact_up_to else min(_STEPS, _STEPS * 30**2 // size**2 + size)
