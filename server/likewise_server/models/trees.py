"""Boosted trees as plain arrays, which adjust a hit for attributes that act together.

A hit's values are changed to the query's one after another, as an appraiser works down a grid. Each
step's change in the trees' sum is that attribute's amount. So equal values get none, and the
amounts add up to the whole difference.
"""

import base64
import sys
import zlib
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import AfterValidator, BaseModel, ConfigDict

from likewise_server.cases.types import AttributeType
from likewise_server.kernels.arrays import Floats, Ints, Singles, compiled, compiled_step
from likewise_server.measures.measure import Label, Remaining
from likewise_server.measures.places import GreatCircle
from likewise_server.models.inputs import Input, numbers_of

# A node sends a case to the node `left` of its tree if the input is at most `value`, and else to
# the one after that. In a leaf `left` is 0, and `value` is what the tree gives.
NODE = np.dtype([("value", "<f4"), ("input", "<u2"), ("left", "u1"), ("missing_left", "u1")])

_MOST_BYTES = 8_000_000
GREATEST_INPUT = 1e30  # Greater numbers would overflow as float32.
# A tree splits on one input at a time. With only a latitude and a longitude it could draw no
# slanting border, so a place's position along each of these compass directions is an input.
_BEARINGS = np.radians(np.arange(0, 180, 30))


class Term(BaseModel):
    """What the trees read for one adjustment: a number, a category or a place."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    name: str
    attributes: list[str]
    # For a category, the number that stands for each label. An unlisted label has 0.
    positions: dict[Label, float] | None = None
    # For a place, the length of a degree of longitude over that of a degree of latitude.
    narrowing: float | None = None

    @property
    def width(self) -> int:
        return 1 if self.narrowing is None else len(_BEARINGS)

    def accepts(self, types: Sequence[AttributeType | None]) -> bool:
        names = [kind.name if kind else None for kind in types]
        if self.narrowing is not None:
            return GreatCircle.accepts(names)
        if len(types) != 1 or types[0] is None:
            return False
        return not types[0].unpack if self.positions is None else types[0].is_label

    @property
    def reads(self) -> list[Input]:
        first = self.attributes[0]
        if self.positions is not None:
            return [Input.of_labels(first, self.positions, 0.0)]
        if self.narrowing is None or self.attributes[1:]:
            return [*map(Input, self.attributes)]
        return [Input(first, coordinate=0), Input(first, coordinate=1)]

    def without_erased(self, remaining: Remaining) -> "Term":
        known = self.positions or {}
        kept = {label: x for label, x in known.items() if remaining.has_label(self.name, label)}
        return self if kept == known else Term(**{**self.model_dump(), "positions": kept})


def inputs_of(terms: Sequence[Term], columns: Mapping[str, Sequence[Any]]) -> Singles:
    """The trees' inputs, [case, input], from values that `readable` has converted."""
    numbers = numbers_of([each for term in terms for each in term.reads], columns)
    return _projected(numbers, *_projection(terms))


def _projection(terms: Sequence[Term]) -> tuple[Ints, Floats]:
    """For each input of the trees, the two numbers that it is made of, and their factors."""
    firsts, factors, first = [], list[tuple[float, float]](), 0
    for term in terms:
        bearings = np.zeros(1) if term.narrowing is None else _BEARINGS
        factors += zip(np.cos(bearings), np.sin(bearings) * (term.narrowing or 0), strict=True)
        firsts += [(first, first + len(term.reads) - 1)] * len(bearings)
        first += len(term.reads)
    return np.array(firsts), np.array(factors)


class Pairs(NamedTuple):
    """Some queries and their hits, as the numbers that a model reads."""

    asked: Floats  # [input, query]
    hits: Floats  # [input, hit]
    owners: Ints  # each hit's query
    outputs: Ints  # each hit's class, or 0


class _Forest(NamedTuple):
    nodes: NDArray[Any]
    roots: Ints
    terms: Ints  # each input's term
    output_count: int


class Trees(BaseModel):
    """The trees take turns among the outputs. Two classes share one: the second's log-odds."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    terms: list[Term]
    output_count: int
    sizes: list[int]  # each tree's number of nodes
    # All the nodes, compressed. The versions that feedback makes of a model share one copy.
    packed: Annotated[str, AfterValidator(sys.intern)]

    @classmethod
    def of(cls, terms: list[Term], output_count: int, trees: Sequence[NDArray[Any]]) -> "Trees":
        packed = base64.b64encode(zlib.compress(np.concatenate(trees).tobytes())).decode()
        return cls(terms=terms, output_count=output_count, sizes=[*map(len, trees)], packed=packed)

    def check(self, class_count: int) -> None:
        try:
            nodes, roots, terms, _ = self._forest
        except zlib.error:
            raise ValueError("its trees cannot be unpacked") from None
        if min(self.sizes) < 1 or sum(self.sizes) != len(nodes):
            raise ValueError("its trees are cut short")
        places = np.arange(len(nodes)) - np.repeat(roots, self.sizes)
        lefts, sizes = nodes["left"].astype(int), np.repeat(self.sizes, self.sizes)
        # A child that follows its parent makes sure that every walk ends.
        are_sound = (lefts == 0) | ((places < lefts) & (lefts + 1 < sizes))
        are_sound &= (nodes["input"] < len(terms)) & np.isfinite(nodes["value"])
        if not are_sound.all() or self.output_count != (class_count if class_count > 2 else 1):
            raise ValueError("its trees are wrong")

    def differences(self, pairs: Pairs) -> Floats:
        """What each term adds on the way from each hit to its query, as [hit, term].

        A term that either lacks adds nothing.
        """
        return _differences(*self._forest, *self._inputs(pairs), pairs.owners, pairs.outputs)

    def changes(self, pairs: Pairs, known: Floats) -> Floats:
        """The sum of each hit's `differences`, which is much quicker.

        `known` has the trees' sum for each hit itself. Where it has 0, that is filled in.
        """
        nodes, roots, _, count = self._forest
        return _changes(
            nodes, roots, count, *self._inputs(pairs), pairs.owners, pairs.outputs, known
        )

    def _inputs(self, pairs: Pairs) -> tuple[Singles, Singles]:
        return _projected(pairs.asked, *self._projection), _projected(pairs.hits, *self._projection)

    @cached_property
    def _projection(self) -> tuple[Ints, Floats]:
        return _projection(self.terms)

    def without_erased(self, remaining: Remaining) -> "Trees":
        terms = [term.without_erased(remaining) for term in self.terms]
        return self if terms == self.terms else Trees(**{**dict(self), "terms": terms})

    @cached_property
    def _forest(self) -> _Forest:
        unpacked = zlib.decompressobj().decompress(base64.b64decode(self.packed), _MOST_BYTES)
        return _Forest(
            np.frombuffer(unpacked, NODE).copy(),
            np.cumsum([0, *self.sizes[:-1]]),
            np.repeat(np.arange(len(self.terms)), [term.width for term in self.terms]),
            self.output_count,
        )


@compiled
def _projected(numbers: Floats, reads: Ints, factors: Floats) -> Singles:
    inputs = np.empty((numbers.shape[1], len(reads)), np.float32)
    for at in range(len(reads)):
        firsts, seconds = numbers[reads[at, 0]], numbers[reads[at, 1]]
        for case in range(len(inputs)):
            own = firsts[case] * factors[at, 0] + seconds[case] * factors[at, 1]
            own = GREATEST_INPUT if own > GREATEST_INPUT else own
            inputs[case, at] = -GREATEST_INPUT if own < -GREATEST_INPUT else own
    return inputs


@compiled_step
def _set_goal(query: Singles, hit: Singles, goal: Singles) -> bool:
    """The hit with the query's values wherever both have one. Returns whether that is the query."""
    is_query = True
    for at in range(len(goal)):
        has, is_asked = hit[at] == hit[at], query[at] == query[at]
        goal[at] = query[at] if has and is_asked else hit[at]
        is_query &= has == is_asked
    return is_query


@compiled_step
def _sum(nodes: NDArray[Any], roots: Ints, inputs: Singles, walks: Ints) -> float:
    """Walks all the trees a level at a time, so that no step waits for the one before it."""
    total, count = 0.0, len(roots)
    for tree, root in enumerate(roots):
        walks[tree, 0] = walks[tree, 1] = root
    while count:
        going = 0
        for walk in range(count):
            root, node = walks[walk, 0], nodes[np.uint64(walks[walk, 1])]
            own, left = inputs[node["input"]], node["left"]
            is_right = (own > node["value"]) | ((own != own) & (node["missing_left"] == 0))
            total += node["value"] * np.float32(left == 0)
            walks[np.uint64(going), 0], walks[np.uint64(going), 1] = root, root + left + is_right
            going += left > 0
        count = going
    return total


@compiled
def _changes(
    nodes: NDArray[Any],
    roots: Ints,
    output_count: int,
    queries: Singles,
    hits: Singles,
    owners: Ints,
    outputs: Ints,
    known: Floats,
) -> Floats:
    found, at_queries = np.empty(len(hits)), np.zeros((len(queries), output_count))
    goal, walks = np.empty(hits.shape[1], np.float32), np.empty((len(roots), 2), np.int64)
    for hit in range(len(hits)):
        query, output = owners[hit], outputs[hit]
        own = roots[output::output_count]
        if not known[hit]:
            known[hit] = _sum(nodes, own, hits[hit], walks)
        is_query = _set_goal(queries[query], hits[hit], goal)
        end = at_queries[query, output] if is_query else 0.0
        if not end:
            end = _sum(nodes, own, goal, walks)
        if is_query:
            at_queries[query, output] = end
        found[hit] = end - known[hit]
    return found


@compiled
def _differences(
    nodes: NDArray[Any],
    roots: Ints,
    terms: Ints,
    output_count: int,
    queries: Singles,
    hits: Singles,
    owners: Ints,
    outputs: Ints,
) -> Floats:
    """Goes back from the query to each hit, since near hits share most of the query's path.

    A tree is walked again only for a term at which the hit would leave the present path. As in
    `_sum`, all the trees take a step in turn.
    """
    term_count, goal = terms[-1] + 1, np.empty(hits.shape[1], np.float32)
    found, walks = np.zeros((len(hits), term_count + 1)), np.empty((len(roots), 4), np.int64)
    for hit in range(len(hits)):
        inputs, sums, count = hits[hit], found[hit], 0
        _set_goal(queries[owners[hit]], inputs, goal)
        for root in roots[outputs[hit] :: output_count]:
            walks[count, 0], walks[count, 1], walks[count, 2] = root, root, term_count
            walks[count, 3], count = -1, count + 1
        while count:
            going = 0
            for walk in range(count):
                # The terms below `changed` have the query's values, and `parting` is the last of
                # them at which the hit would have gone another way.
                root, changed, parting = walks[walk, 0], walks[walk, 2], walks[walk, 3]
                node = nodes[np.uint64(walks[walk, 1])]
                at, limit, left = node["input"], node["value"], node["left"]
                own, going_at = inputs[at], np.uint64(going)
                if left:
                    is_right = (own > limit) | ((own != own) & (node["missing_left"] == 0))
                    parts = (terms[at] < changed) & ((own > limit) != (goal[at] > limit))
                    parting, following = (
                        max(parting, terms[at] if parts else -1),
                        left + (is_right ^ parts),
                    )
                else:
                    sums[changed] -= limit
                    sums[parting] += limit
                    changed, parting, following = parting, -1, 0
                walks[going_at, 0], walks[going_at, 1] = root, root + following
                walks[going_at, 2], walks[going_at, 3] = changed, parting
                going += changed >= 0
            count = going
    return found[:, :term_count]
