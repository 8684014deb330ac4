"""Each measure and aggregation, written plainly or taken from another library.

A formula takes the query's value, the case's, and the measure's parameters as a schema has them.
"""

import functools
import itertools
import math
import re
from datetime import datetime

import networkx as nx
import numpy as np
from networkx.algorithms import isomorphism
from scipy.interpolate import make_interp_spline
from scipy.spatial import distance as spatial
from scipy.special import cosdg, expit, sindg


def local_distance(declared, query, case):
    parameters = {"kind": declared} if isinstance(declared, str) else dict(declared)
    formula, missing = FORMULAS[parameters.pop("kind")], parameters.pop("missing", 1)
    parameters.pop("weight", None)
    if case is None:
        return missing
    if isinstance(case, datetime):
        query, case = query.timestamp(), case.timestamp()
    return formula(query, case, **parameters)


def aggregated(aggregation, local, weights):
    """From local distances [case, measure] and the weights of those measures."""
    local, weights = np.array(local, float), np.array(weights, float)
    if aggregation == "maximum":
        return (local * weights / weights.max()).max(axis=1)
    if aggregation == "minimum":
        return (local / weights * weights.max()).min(axis=1)
    p = (
        aggregation["p"]
        if isinstance(aggregation, dict)
        else {"mean": 1, "euclidean": 2}[aggregation]
    )
    return np.average(local**p, axis=1, weights=weights) ** (1 / p)


def shaped(t, kind, width=1, value=0, steepness=5, power=1, points=()):
    t /= width
    return {
        "linear": lambda: t,
        "constant": lambda: value,
        "step": lambda: float(t > 1),
        "exponential": lambda: 1 - math.exp(-t),
        "sigmoid": lambda: (expit(steepness * (t - 1)) - expit(-steepness)) / expit(steepness),
        "polynomial": lambda: 1 - max(1 - t, 0) ** power,
        "smooth": lambda: 3 * min(t, 1) ** 2 - 2 * min(t, 1) ** 3,
        "points": lambda: np.interp(t, *zip((0, 0), *points, strict=True)),
    }[kind]()


def curve(query, case, scale, shape="linear", relative=False, period=None, ideal=None, **sides):
    query = query if ideal is None else ideal
    gap = case / query - 1 if relative else case - query
    if period:
        gap = math.remainder(gap, period)
    side = sides.get("above" if gap > 0 else "below", shape)
    side = {"kind": side} if isinstance(side, str) else side
    return shaped(abs(gap) / scale, **side) if gap else 0


def piecewise(query, case, points):
    line = make_interp_spline(*zip(*points, strict=True), k=1)
    return float(abs(line(query) - line(case)))


def positions(query, case, positions, least=0):
    return 0 if query == case else least + abs(positions.get(query, 0) - positions.get(case, 0))


def equal(query, case, ignore_case=False):
    return float(query.lower() != case.lower() if ignore_case else query != case)


def ordinal(query, case, order, cyclic=False, default=1):
    if query not in order or case not in order:
        return default * (query != case)
    line = (nx.cycle_graph if cyclic else nx.path_graph)(order)
    return nx.shortest_path_length(line, query, case) / (
        len(order) // 2 if cyclic else len(order) - 1
    )


def table(query, case, table, symmetric=True, default=1):
    mirrored = table.get(case, {}).get(query, default) if symmetric else default
    return 0 if query == case else table.get(query, {}).get(case, mirrored)


def taxonomy(query, case, tree):
    """Wu and Palmer's, on a tree of groups and their leaves."""
    paths = {leaf: {group, leaf} for group, leaves in tree.items() for leaf in leaves}
    paths |= {group: {group} for group in tree}
    ours, theirs = paths.get(query, {query}), paths.get(case, {case})
    return 1 - 2 * len(ours & theirs) / (len(ours) + len(theirs))


def great_circle(query, case, scale):
    def in_space(lat, lon):
        return cosdg(lat) * cosdg(lon), cosdg(lat) * sindg(lon), sindg(lat)

    a, b = in_space(**query), in_space(**case)
    angle = 2 * math.atan2(math.dist(a, b), math.dist(a, [-x for x in b]))
    return 6371.0088 * angle / scale


def edits(a, b):
    @functools.cache
    def cost(i, j):
        if not i or not j:
            return i + j
        return min(
            cost(i - 1, j) + 1, cost(i, j - 1) + 1, cost(i - 1, j - 1) + (a[i - 1] != b[j - 1])
        )

    return cost(len(a), len(b))


def dtw(a, b, scale, window=math.inf):
    @functools.cache
    def cost(i, j):
        if not i or not j or abs(i - j) > window + abs(len(a) - len(b)):
            return math.inf if i or j else 0
        return abs(a[i - 1] - b[j - 1]) + min(cost(i - 1, j), cost(i, j - 1), cost(i - 1, j - 1))

    return cost(len(a), len(b)) / scale


def smith_waterman(a, b, match=2, mismatch=1, gap=1):
    @functools.cache
    def score(i, j):
        if not i or not j:
            return 0
        aligned = score(i - 1, j - 1) + (match if a[i - 1] == b[j - 1] else -mismatch)
        return max(0, aligned, score(i - 1, j) - gap, score(i, j - 1) - gap)

    if not a or not b:
        return float(a != b)
    best = max(score(i + 1, j + 1) for i in range(len(a)) for j in range(len(b)))
    return 1 - best / (match * min(len(a), len(b)))


def on_sets(size):
    def formula(*values):
        a, b = (set(re.findall(r"\w+", v.lower()) if isinstance(v, str) else v) for v in values)
        return 1 - len(a & b) / size(a, b) if a and b else float(a != b)

    return formula


jaccard = on_sets(lambda a, b: len(a | b))


def ngram(query, case, n=3):
    return jaccard(*(re.findall(f"(?=(.{{{n}}}))", text) or [text] for text in (query, case)))


def matching(query, case, items, one_to_one=False):
    def cost(ours, theirs):
        return min(local_distance(items, ours, theirs), 1)

    if not query or not case:
        return float(query != case)
    if not one_to_one:
        return sum(min(cost(ours, theirs) for theirs in case) for ours in query) / len(query)
    partners = itertools.permutations([*case, *[None] * (len(query) - len(case))], len(query))
    return min(sum(map(cost, query, chosen)) for chosen in partners) / len(query)


def as_networkx(given):
    graph = nx.Graph()
    graph.add_nodes_from((node, {"label": label}) for node, label in given["nodes"].items())
    graph.add_edges_from((a, b, {"label": "".join(label)}) for a, b, *label in given["edges"])
    return graph


def common_subgraph(query, case, scale):
    small, large = sorted(map(as_networkx, (query, case)), key=len)
    same = isomorphism.categorical_node_match("label", None)
    for size in range(len(small), -1, -1):
        for nodes in itertools.combinations(small, size):
            matcher = isomorphism.GraphMatcher(large, small.subgraph(nodes), same, same)
            if matcher.subgraph_is_isomorphic():
                return (len(large) - size) / scale


def graph_matching(query, case, nodes="equal", edges="equal"):
    ours, theirs = as_networkx(query), as_networkx(case)
    costs = []
    for images in set(itertools.permutations([*theirs, *[None] * len(ours)], len(ours))):
        to = dict(zip(ours, images, strict=True))
        pairs = [(nodes, label, case["nodes"].get(to[n])) for n, label in query["nodes"].items()]
        for a, b, label in ours.edges(data="label"):
            pairs.append((edges, label, theirs.get_edge_data(to[a], to[b], {}).get("label")))
        costs.append(sum(min(local_distance(*pair), 1) for pair in pairs) / len(pairs))
    return min(costs)


FORMULAS = {
    "linear": lambda query, case, scale: abs(query - case) / scale,
    "curve": curve,
    "threshold": lambda query, case, tolerance: float(abs(query - case) > tolerance),
    "piecewise": piecewise,
    "positions": positions,
    "equal": equal,
    "ordinal": ordinal,
    "table": table,
    "taxonomy": taxonomy,
    "great_circle": great_circle,
    "edit": lambda query, case, scale: edits(query, case) / scale,
    "levenshtein": lambda query, case: edits(query, case) / max(len(query), len(case), 1),
    "ngram": ngram,
    "jaccard": jaccard,
    "dice": on_sets(lambda a, b: (len(a) + len(b)) / 2),
    "overlap": on_sets(lambda a, b: min(len(a), len(b))),
    "containment": on_sets(lambda a, b: len(a)),
    "matching": matching,
    "dtw": dtw,
    "smith_waterman": smith_waterman,
    "cosine": spatial.cosine,
    "euclidean": lambda query, case, scale: spatial.euclidean(query, case) / scale,
    "manhattan": lambda query, case, scale: spatial.cityblock(query, case) / scale,
    "graph_size": lambda query, case, scale: abs(len(query["nodes"]) - len(case["nodes"])) / scale,
    "common_subgraph": common_subgraph,
    "graph_matching": graph_matching,
}
