"""Values that are lists or objects: sets, sequences, series, vectors, places and graphs."""

import json
from typing import Any, NamedTuple

import numpy as np

from likewise_server.cases import cells as tag
from likewise_server.cases.scalars import Encoded, UnfitValue, composed, encode_json, encode_label
from likewise_server.kernels.arrays import Floats

MOST_NODES = 200
# The limit on a number in a vector or series, so that squares and their sums stay finite.
_LARGEST_COMPONENT = 1e100


class Graph(NamedTuple):
    """An undirected graph: the nodes' labels, and each edge's two node numbers and label.

    Nodes are numbered in the order in which they were written. A missing label is the empty string.
    """

    nodes: tuple[str, ...]
    edges: tuple[tuple[int, int, str], ...]


def label(value: Any) -> str:
    return composed(value) if type(value) is str else str(encode_label(value)[1].decode())


def encode_labels(value: Any) -> Encoded:
    if not isinstance(value, list):
        raise UnfitValue
    for item in value:
        if item != item:
            raise UnfitValue
        encode_label(item)
    return encode_json(value)


def unpack_sequence(item: bytes) -> tuple[str, ...]:
    return tuple(map(label, json.loads(item)))


def unpack_set(item: bytes) -> frozenset[str]:
    return frozenset(unpack_sequence(item))


def encode_numbers(value: Any, length: int | None = None) -> Encoded:
    if isinstance(value, np.ndarray):
        numbers = value.astype(np.float64, copy=False)
    elif isinstance(value, list) and set(map(type, value)) <= {int, float}:
        try:
            numbers = np.array(value, np.float64)
        except OverflowError:
            numbers = np.array([np.inf])
    else:
        raise UnfitValue
    if numbers.ndim != 1 or not len(numbers) or not np.abs(numbers).max() <= _LARGEST_COMPONENT:
        raise UnfitValue("lists of one or more numbers, none of them missing or beyond 1e100")
    if length is not None and len(numbers) != length:
        raise UnfitValue(f"lists of {length} numbers, not of {len(numbers)}")
    return tag.FLOAT_LIST, numbers.tobytes()


def unpack_numbers(item: bytes) -> Floats:
    return np.frombuffer(item, np.float64)


def is_location(value: Any) -> bool:
    return isinstance(value, dict) and value.keys() == {"lat", "lon"}


def encode_location(value: Any) -> Encoded:
    if not is_location(value) or not set(map(type, value.values())) <= {int, float}:
        raise UnfitValue
    if not (-90 <= value["lat"] <= 90 and -180 <= value["lon"] <= 360):
        raise UnfitValue("a lat from -90 to 90 and a lon from -180 to 360")
    return encode_json(value)


def unpack_location(item: bytes) -> tuple[float, float]:
    place = json.loads(item)
    return float(place["lat"]), float(place["lon"])


def is_graph(value: Any) -> bool:
    return (
        isinstance(value, dict)
        and isinstance(value.get("nodes"), dict)
        and isinstance(value.get("edges", []), list)
        and value.keys() <= {"nodes", "edges"}
    )


def encode_graph(value: Any) -> Encoded:
    if not is_graph(value):
        raise UnfitValue
    encoded = encode_json(value)
    unpack_graph(encoded[1])
    return encoded


def unpack_graph(item: bytes) -> Graph:
    given = json.loads(item)
    if len(given["nodes"]) > MOST_NODES:
        raise UnfitValue(f"graphs of up to {MOST_NODES} nodes")
    places = {label(name): place for place, name in enumerate(given["nodes"])}
    edges: dict[tuple[int, int], str] = {}
    for edge in given.get("edges", []):
        if not isinstance(edge, list) or len(edge) not in (2, 3):
            raise UnfitValue("edges of the form [node, node] or [node, node, label]")
        first, second = sorted(places.get(label(end), -1) for end in edge[:2])
        if first < 0 or first == second:
            raise UnfitValue("edges that join two different nodes of the graph")
        name = _optional_label(edge[2] if edge[2:] else None)
        if edges.setdefault((first, second), name) != name:
            raise UnfitValue("at most one edge between two nodes")
    nodes = tuple(map(_optional_label, given["nodes"].values()))
    return Graph(nodes, tuple((*ends, name) for ends, name in sorted(edges.items())))


def _optional_label(value: Any) -> str:
    return "" if value is None else label(value)
