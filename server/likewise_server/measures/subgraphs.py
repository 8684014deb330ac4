"""Branch-and-bound searches for the best mapping between two graphs' nodes.

An adjacency matrix holds 0 where there is no edge, and else a code for the edge's label. Each
search stops after so many steps and gives the best that it has found, so none can hang.
"""

import numpy as np

from likewise_server.kernels.arrays import Floats, Ints, compiled


@compiled
def common_size(
    labels: Ints, edges: Ints, other_labels: Ints, other_edges: Ints, steps: int
) -> int:
    """The number of nodes in the largest common induced subgraph, which need not be connected.

    As in McSplit (McCreesh, Prosser and Trimble), the unmapped nodes fall into classes that have
    the same label and the same edges to the mapped nodes. A node can map only within its class. So
    a class can add at most as many nodes as it has in the graph where it is smaller.

    Twins are nodes with the same label and the same edges. They are interchangeable, so only one of
    their orders is tried. Otherwise a nearly empty or nearly complete graph would take a step for
    each permutation of its nodes.
    """
    count, other_count = len(labels), len(other_labels)
    # Indexed [depth, node]: the node's class, or -1 if it is already mapped or left out.
    ours = np.empty((count + 1, count), np.int64)
    theirs = np.empty((count + 1, other_count), np.int64)
    kinds = int(max(max(edges.ravel()), max(other_edges.ravel()))) + 1
    limit = count + other_count
    sides, renamed = np.empty((2, limit), np.int64), np.full(limit * kinds, -1)
    node, tried, mapped = (
        np.empty(count + 1, np.int64),
        np.empty(count + 1, np.int64),
        np.zeros(count + 1, np.int64),
    )
    bounds = np.empty(count + 1, np.int64)
    for i in range(count):
        ours[0, i] = labels[i]
    for i in range(other_count):
        theirs[0, i] = other_labels[i]
    twins, other_twins = _twins(labels, edges), _twins(other_labels, other_edges)
    best, depth, arrived = 0, 0, True
    while depth >= 0 and steps > 0:
        if arrived:
            steps -= 1
            best = max(best, mapped[depth])
            mappable, node[depth] = _bound_and_choice(ours[depth], theirs[depth], sides)
            bounds[depth], tried[depth] = mapped[depth] + mappable, -1
            # Twins take their partners in rising order, so continue after an earlier twin's
            # partner.
            for earlier in range(depth):
                if twins[node[earlier]] == twins[node[depth]]:
                    tried[depth] = tried[earlier]
        if bounds[depth] <= best or tried[depth] == other_count:
            depth, arrived = depth - 1, False
            continue
        chosen = node[depth]
        partner = _next_partner(theirs[depth], other_twins, ours[depth, chosen], tried[depth])
        tried[depth] = partner
        if partner < other_count:
            _refine(
                ours[depth],
                edges[chosen],
                ours[depth + 1],
                theirs[depth],
                other_edges[partner],
                theirs[depth + 1],
                renamed,
                kinds,
            )
            theirs[depth + 1, partner] = -1
        else:
            # Every partner has been tried, so now try leaving the node out, together with its
            # twins.
            for i in range(count):
                ours[depth + 1, i] = -1 if twins[i] == twins[chosen] else ours[depth, i]
            for i in range(other_count):
                theirs[depth + 1, i] = theirs[depth, i]
        ours[depth + 1, chosen] = -1
        mapped[depth + 1] = mapped[depth] + (partner < other_count)
        depth, arrived = depth + 1, True
    return best


@compiled
def _twins(labels: Ints, edges: Ints) -> Ints:
    """For each node, the first node that has the same label and the same edges to all
    other nodes.
    """
    twins = np.arange(len(labels))
    for node in range(len(labels)):
        for first in range(node):
            alike, other = twins[first] == first and labels[first] == labels[node], 0
            while alike and other < len(labels):
                alike = other in (first, node) or edges[first, other] == edges[node, other]
                other += 1
            if alike:
                twins[node] = first
                break
    return twins


@compiled
def _next_partner(classes: Ints, twins: Ints, wanted: int, after: int) -> int:
    """The next node after `after` in the class `wanted`, or `len(classes)` if there is none.

    A node is skipped if an earlier twin of it is in the class, because that twin gives the same
    result.
    """
    for partner in range(after + 1, len(classes)):
        if classes[partner] == wanted:
            first = twins[partner]
            while twins[first] != twins[partner] or classes[first] != wanted:
                first += 1
            if first == partner:
                return partner
    return len(classes)


@compiled
def _bound_and_choice(ours: Ints, theirs: Ints, sides: Ints) -> tuple[int, int]:
    """An upper bound on how many more nodes can be mapped, and our node with the fewest
    partners.
    """
    sides[:] = 0
    for side, classes in enumerate((ours, theirs)):
        for each in classes:
            if each >= 0:
                sides[side, each] += 1
    mappable, choice, fewest = 0, -1, len(theirs) + 1
    for each in range(sides.shape[1]):
        mappable += min(sides[0, each], sides[1, each])
    for node, each in enumerate(ours):
        if each >= 0 and 0 < sides[1, each] < fewest:
            choice, fewest = node, sides[1, each]
    return mappable, choice


@compiled
def _refine(
    ours: Ints,
    our_edges: Ints,
    new_ours: Ints,
    theirs: Ints,
    their_edges: Ints,
    new_theirs: Ints,
    renamed: Ints,
    kinds: int,
) -> None:
    """Splits each class by its nodes' edges to the pair of nodes that was just mapped.

    `renamed` is scratch space. It must be all -1, and is left that way.
    """
    used = 0
    for node, each in enumerate(ours):
        key = each * kinds + our_edges[node]
        if each >= 0 and renamed[key] < 0:
            renamed[key], used = used, used + 1
        new_ours[node] = renamed[key] if each >= 0 else -1
    for node, each in enumerate(theirs):
        new_theirs[node] = renamed[each * kinds + their_edges[node]] if each >= 0 else -1
    for node, each in enumerate(ours):
        if each >= 0:
            renamed[each * kinds + our_edges[node]] = -1


@compiled
def cheapest_mapping(
    node_costs: Floats, edges: Ints, other_edges: Ints, edge_costs: Floats, steps: int
) -> float:
    """The least total cost of mapping the first graph's nodes and edges onto the second graph's.

    A node or an edge that maps to nothing costs 1.
    """
    count, other_count = node_costs.shape
    # `rest[node]` is a lower bound on the cost of that node and all later nodes.
    rest = np.zeros(count + 1)
    for node in range(count - 1, -1, -1):
        rest[node] = rest[node + 1] + min(node_costs[node])
    # `options[depth]` has the cost of each partner for that node, and in the last column the cost
    # of no partner. An option is set to inf once it has been tried.
    options, spent = np.empty((count, other_count + 1)), np.zeros(count + 1)
    partners, taken = np.full(count, other_count), np.zeros(other_count + 1, np.bool_)
    best, depth, arrived = np.inf, 0, True
    while depth >= 0 and (steps > 0 or best == np.inf):
        if depth == count:
            best, depth, arrived = min(best, spent[depth]), depth - 1, False
            continue
        if arrived:
            steps -= 1
            for partner in range(other_count + 1):
                unmapped = partner == other_count
                cost = (
                    1.0 if unmapped else (np.inf if taken[partner] else node_costs[depth, partner])
                )
                for earlier in range(depth):
                    if edges[depth, earlier]:
                        absent = unmapped or partners[earlier] == other_count
                        other = 0 if absent else other_edges[partner, partners[earlier]]
                        cost += edge_costs[edges[depth, earlier] - 1, other - 1] if other else 1.0
                options[depth, partner] = cost
        else:
            taken[partners[depth]] = False
        partner = _place_of_least(options[depth])
        spent[depth + 1] = spent[depth] + options[depth, partner]
        if spent[depth + 1] + rest[depth + 1] >= best:
            depth, arrived = depth - 1, False
            continue
        options[depth, partner], partners[depth], taken[partner] = np.inf, partner, True
        depth, arrived = depth + 1, True
    return best


@compiled
def _place_of_least(numbers: Floats) -> int:
    """The index of the least number. A kernel that used `argmin` would import SciPy at
    every start.
    """
    least = 0
    for place in range(len(numbers)):
        if numbers[place] < numbers[least]:
            least = place
    return least
