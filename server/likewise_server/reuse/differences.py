"""What a model of the solution makes of the ways in which each hit differs from its query."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from likewise_server.cases.soft_constraints import SoftConstraint, values_of
from likewise_server.kernels.arrays import Floats, Ints
from likewise_server.measures.local import Comparable
from likewise_server.models.effects import Effects
from likewise_server.models.inputs import Input, numbers_of
from likewise_server.models.trees import Pairs
from likewise_server.reuse.neighbours import Neighbours
from likewise_server.reuse.readings import Reading


class Differences(NamedTuple):
    sums: Floats  # [hit, 0] for the time, and [hit, 1] for all else
    # Gives some of one query's hits' differences as [hit, name]. That costs far more than their
    # sums, so it waits until somebody reads them. It keeps no cases alive meanwhile.
    by_name: Callable[[slice], Floats]


def differences_of(effects: Effects, neighbours: Neighbours, outputs: Ints) -> Differences:
    """Nothing is added where the query or the hit has no value."""
    schema, queries = neighbours.distance.schema, neighbours.queries
    if not effects.names:
        return Differences(np.zeros((len(outputs), 2)), np.zeros((len(outputs), 0)).__getitem__)
    hits = Reading(neighbours.selection, effects, effects.inputs)
    if queries.is_plain and not schema.monotone.keys() & effects.names:
        names = effects.all_attributes
        asked = numbers_of(effects.inputs, dict(zip(names, queries.columns(names), strict=True)))
        pairs = Pairs(asked, hits.numbers, neighbours.owners, outputs)
        sums = effects.sums(pairs, schema.time, hits.sums)
        if effects.trees:
            hits.keep_sums()
        return Differences(sums, partial(_of_one_query, effects, pairs))
    # A query with several examples gets the mean of its differences from them.
    sizes, found = np.array([len(query.anchors) for query in queries]), 0.0
    for turn in range(sizes.max()):
        anchors = [q.anchors[turn].values if turn < len(q.anchors) else {} for q in queries]
        found = found + _from_anchors(anchors, effects, hits.numbers, outputs, neighbours)  # type: ignore[assignment]
    each, is_time = found / sizes[neighbours.owners, None], np.array(effects.names) == schema.time
    sums = np.column_stack([each[:, is_time].sum(axis=1), each[:, ~is_time].sum(axis=1)])
    return Differences(sums, each.__getitem__)


def _of_one_query(effects: Effects, pairs: Pairs, own: slice) -> Floats:
    asked, hits, owners, outputs = pairs
    lone = asked[:, owners[own][:1]].copy(), hits[:, own].copy(), 0 * owners[own], outputs[own]
    return effects.differences(Pairs(*lone))


def _from_anchors(
    anchors: Sequence[Comparable], effects: Effects, hits: Floats, outputs: Ints, near: Neighbours
) -> Floats:
    """If a query gives a range or alternatives, a hit that satisfies them is not adjusted for it.

    Any other hit gets the smallest adjustment to an alternative or to an end of the range.
    """
    asked = {n: [values_of(anchor.get(n)) for anchor in anchors] for n in effects.all_attributes}
    turn_counts, each = [max(map(len, own)) for own in zip(*asked.values(), strict=True)], []
    for turn in range(max(turn_counts)):
        columns = {
            name: [own[turn % n % len(own)] for own, n in zip(column, turn_counts, strict=True)]
            for name, column in asked.items()
        }
        pairs = Pairs(numbers_of(effects.inputs, columns), hits, near.owners, outputs)
        each.append(effects.differences(pairs))
        for name in near.distance.schema.monotone.keys() & effects.names & columns.keys():
            _keep_direction(each[-1][:, effects.names.index(name)], name, columns[name], near)
    found = np.take_along_axis(np.array(each), np.abs(each).argmin(axis=0)[None], axis=0)[0]
    for anchor, own in zip(anchors, near.slices(np.arange(len(anchors))), strict=True):
        for place, name in enumerate(effects.names):
            if isinstance(constraint := anchor.get(name), SoftConstraint) and constraint.is_range:
                numbers = near.cases.select(near.hits.positions[own]).numbers(name)
                found[own][constraint.spans(numbers), place] = 0
    return found  # type: ignore[no-any-return]


def _keep_direction(differences: Floats, name: str, asked: Sequence[Any], near: Neighbours) -> None:
    """Zeroes what goes against `monotone`, for a rare label or under a model that predates it."""
    schema, read = near.distance.schema, Input(name)
    if order := schema.order_of(name):
        read = Input.of_labels(name, {label: rank for rank, label in enumerate(order)}, np.nan)
    hits = Reading(near.selection, schema, [read], kind=name).numbers[0]
    is_above = numbers_of([read], {name: asked})[0][near.owners] > hits
    sign = 1 if schema.monotone[name] == "up" else -1
    differences[np.where(is_above, sign, -sign) * differences < 0] = 0
