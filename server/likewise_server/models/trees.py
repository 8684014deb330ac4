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
from itertools import repeat
from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import AfterValidator, BaseModel, ConfigDict

from likewise_server.cases.types import AttributeType
from likewise_server.kernels.arrays import Floats, Ints, Singles, compiled
from likewise_server.measures.measure import Label, Remaining
from likewise_server.measures.places import GreatCircle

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

    def inputs(self, columns: Mapping[str, Sequence[Any]]) -> Sequence[Sequence[Any]]:
        """The values as numbers, [input, case], with NaN or None for a missing one."""
        values = columns[self.attributes[0]]
        if self.positions is not None:
            return [list(map(self._positions.get, values, repeat(0.0)))]
        if self.narrowing is None:
            return [values]
        if self.attributes[1:]:
            degrees = np.array([values, columns[self.attributes[1]]], float)
        else:
            degrees = np.array([place or (None, None) for place in values], float).T
        return self._projection @ degrees  # type: ignore[no-any-return]

    def without_erased(self, remaining: Remaining) -> "Term":
        known = self.positions or {}
        kept = {label: x for label, x in known.items() if remaining.has_label(self.name, label)}
        return self if kept == known else Term(**{**self.model_dump(), "positions": kept})

    @cached_property
    def _positions(self) -> dict[str | None, float]:
        return {None: np.nan, **(self.positions or {})}  # type: ignore[dict-item]

    @cached_property
    def _projection(self) -> Floats:
        return np.column_stack([np.cos(_BEARINGS), np.sin(_BEARINGS) * (self.narrowing or 0)])


def inputs_of(terms: Sequence[Term], columns: Mapping[str, Sequence[Any]]) -> Singles:
    """The trees' inputs, [case, input], from values that `readable` has converted."""
    rows = [row for term in terms for row in term.inputs(columns)]
    return (
        np.array(rows, float).T.clip(-GREATEST_INPUT, GREATEST_INPUT).astype(np.float32, order="C")
    )


class _Forest(NamedTuple):
    nodes: NDArray[Any]
    roots: Ints
    owners: Ints  # each input's term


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
            nodes, roots, owners = self._forest
        except zlib.error:
            raise ValueError("its trees cannot be unpacked") from None
        if min(self.sizes) < 1 or sum(self.sizes) != len(nodes):
            raise ValueError("its trees are cut short")
        places = np.arange(len(nodes)) - np.repeat(roots, self.sizes)
        lefts, sizes = nodes["left"].astype(int), np.repeat(self.sizes, self.sizes)
        # A child that follows its parent makes sure that every walk ends.
        are_sound = (lefts == 0) | ((places < lefts) & (lefts + 1 < sizes))
        are_sound &= (nodes["input"] < len(owners)) & np.isfinite(nodes["value"])
        if not are_sound.all() or self.output_count != (class_count if class_count > 2 else 1):
            raise ValueError("its trees are wrong")

    def differences(self, query: Singles, hits: Singles, outputs: Ints, is_split: bool) -> Floats:
        """What each term adds on the way from each hit to the query, as [hit, term].

        `outputs` has the output to read for each hit. A term that either lacks adds nothing.
        Unless `is_split`, all the terms count as one.
        """
        nodes, roots, owners = self._forest
        return _differences(
            nodes, roots, owners * is_split, self.output_count, query, hits, outputs
        )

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
        )


@compiled
def _differences(
    nodes: NDArray[Any],
    roots: Ints,
    owners: Ints,
    output_count: int,
    query: Singles,
    hits: Singles,
    outputs: Ints,
) -> Floats:
    """Goes back from the query to each hit, since near hits share most of the query's path.

    A tree is walked again only for a term at which the hit would leave the present path.
    """
    term_count = owners[-1] + 1
    found, goals = np.zeros((len(hits), term_count)), hits.copy()
    for hit in range(len(hits)):
        for at, value in enumerate(query):
            if value == value and hits[hit, at] == hits[hit, at]:
                goals[hit, at] = value
    for tree, root in enumerate(roots):
        for hit in range(len(hits)):
            if outputs[hit] != tree % output_count:
                continue
            changed, before = term_count, 0.0  # The terms below `changed` have the query's values.
            while changed >= 0:
                node, parting = nodes[root], -1
                while node["left"]:
                    at, limit, missing_left = node["input"], node["value"], node["missing_left"] > 0
                    own, goal = hits[hit, at], goals[hit, at]
                    is_right = (own > limit) | ((own != own) & (not missing_left))
                    parts = (owners[at] < changed) & ((own > limit) != (goal > limit))
                    parting = max(parting, owners[at] if parts else -1)
                    node = nodes[root + node["left"] + (is_right ^ parts)]
                if changed < term_count:
                    found[hit, changed] += before - node["value"]
                changed, before = parting, float(node["value"])
    return found
