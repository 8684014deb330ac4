"""Categories that form a tree."""

import statistics
from collections.abc import Callable, Container, Iterator
from functools import cached_property
from typing import Any, Literal, Self

from pydantic import model_validator

from likewise_server.cases.scalars import UnfitValue
from likewise_server.cases.structures import label
from likewise_server.errors import show
from likewise_server.measures.measure import Label, NonNegative, Share, measure
from likewise_server.measures.symbols import OnSymbols

Path = tuple[str, ...]  # The nodes from just below the root down to a node.
Reading = Literal["node", "optimistic", "pessimistic", "average"]

_DEEPEST = 50
_OVER_LEAVES: dict[str, Callable[[list[float]], float]] = {
    "optimistic": min,
    "pessimistic": max,
    "average": statistics.fmean,
}


@measure("taxonomy", types=["category", "ordinal"])
class Taxonomy(OnSymbols):
    """By where two values' paths part in a tree. A tree with one top node has it as its root.

    >>> makes = Taxonomy(tree={"german": ["audi", "bmw"], "japanese": ["honda"]})
    >>> makes.distances("audi", ["audi", "bmw", "honda"])
    array([0. , 0.5, 1. ])
    """

    tree: dict[Label, Any] | list[Any]
    method: Literal["wu_palmer", "path", "similarities"] = "wu_palmer"
    # For the method "path": the costs of a step up towards the root, and of a step down from it.
    up: NonNegative = 1.0
    down: NonNegative = 1.0
    # For each node, the similarity of two values whose paths part at that node.
    similarities: dict[Label, Share] = {}
    # How an inner node is compared: as itself, or by the best, worst or mean of its leaves.
    inner_query: Reading = "node"
    inner_case: Reading = "node"

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        only = self.tree if isinstance(self.tree, dict) and len(self.tree) == 1 else {}
        if isinstance(only.get("file"), str):
            raise ValueError("only the command line reads a tree's file, so give the tree")
        for node in self.similarities:
            if node not in self._paths:
                raise ValueError(f"{show(node)} has a similarity, but is not in the tree")
        if not self._paths:
            raise ValueError("the tree is empty")
        if bool(self.similarities) != (self.method == "similarities"):
            raise ValueError("give similarities with method: similarities, and only then")
        if not self.up + self.down:
            raise ValueError("up and down cannot both be 0")
        return self

    @cached_property
    def _paths(self) -> dict[str, Path]:
        paths: dict[str, Path] = {}
        for path in _walk(self.tree, ()):
            if paths.setdefault(path[-1], path) is not path:
                raise ValueError(f"the tree has {show(path[-1])} twice")
        rooted = len({path[0] for path in paths.values()}) == 1
        return {node: path[rooted:] for node, path in paths.items()}

    @cached_property
    def _leaves(self) -> dict[Path, list[Path]]:
        """The paths of the leaves under each inner node."""
        inner = {path[:-1] for path in self._paths.values() if path}
        leaves: dict[Path, list[Path]] = {path: [] for path in inner}
        for path in self._paths.values():
            for depth in range(0 if path in inner else len(path)):
                leaves[path[:depth]].append(path)
        return leaves

    @cached_property
    def _node_similarities(self) -> dict[Path, float]:
        return {self._paths[node]: value for node, value in self.similarities.items()}

    @cached_property
    def _height(self) -> int:
        return max(map(len, self._paths.values()))

    def known(self) -> tuple[str, Container[str]]:
        return "tree", self._paths

    def between(self, query: str, case: str) -> float | None:
        if query not in self._paths or case not in self._paths:
            return None
        return self._read(
            self._paths[query],
            self.inner_query,
            lambda start: self._read(
                self._paths[case], self.inner_case, lambda end: self._apart(start, end)
            ),
        )

    def _read(self, path: Path, reading: Reading, distance: Callable[[Path], float]) -> float:
        if reading == "node" or path not in self._leaves:
            return distance(path)
        return _OVER_LEAVES[reading]([distance(leaf) for leaf in self._leaves[path]])

    def _apart(self, start: Path, end: Path) -> float:
        if start == end:
            return 0.0
        # Node names are unique, so two paths never agree again after they part.
        shared = sum(a == b for a, b in zip(start, end, strict=False))
        if self.method == "wu_palmer":
            return 1 - 2 * shared / (len(start) + len(end))
        if self.method == "path":
            cost = self.up * (len(start) - shared) + self.down * (len(end) - shared)
            return cost / ((self.up + self.down) * self._height)
        above = (self._node_similarities.get(start[:depth]) for depth in range(shared, -1, -1))
        return 1 - next((similarity for similarity in above if similarity is not None), 0.0)


def _walk(branch: Any, above: Path, depth: int = 0) -> Iterator[Path]:
    """Yields the path of every node in a branch.

    A branch is a mapping from nodes to branches, a list of branches, or a leaf.
    """
    if depth > _DEEPEST:
        raise ValueError(f"the tree is nested more than {_DEEPEST} deep")
    if isinstance(branch, list):
        for part in branch:
            yield from _walk(part, above, depth + 1)
    elif branch is not None:
        for node, below in branch.items() if isinstance(branch, dict) else [(branch, None)]:
            try:
                path = (*above, label(node))
            except UnfitValue:
                raise ValueError(f"{show(node)} cannot be a node of the tree") from None
            yield path
            yield from _walk(below, path, depth + 1)
