"""A sample of every family of measures, each with a way to draw its values from a seed."""

import itertools
from datetime import timedelta
from typing import Any, NamedTuple

from support.random_cases import NOON

AGGREGATIONS = ["mean", "euclidean", {"kind": "minkowski", "p": 0.5}, "maximum", "minimum"]
GRADES = ["a", "b", "c", "d", "e"]
CODES = [f"code {number}" for number in range(400)]  # more than a node's set holds
WORDS = ["engine", "Engine", "stalls", "cold", "brake", "noise", "when", "oil", "leak", "hot"]


class Sample(NamedTuple):
    type: str
    draw: Any
    declared: dict


def number(rng):
    return rng.choice([rng.randint(1, 30), rng.uniform(0.1, 60)])


def signed(rng):
    return number(rng) - 20


def moment(rng):
    return NOON + timedelta(hours=rng.randint(-900, 900))


def grade(rng):
    return rng.choice([*GRADES, "A", "unheard of"])


def code(rng):
    return f"code {rng.randrange(420)}"


def place(rng):
    """Often at a pole or on the date line."""
    lat = rng.choice([rng.uniform(-90, 90)] * 8 + [90, -90])
    return {"lat": lat, "lon": rng.choice([rng.uniform(-180, 360)] * 8 + [180, -180])}


def spelling(rng):
    return "".join(rng.choices("abcé青", k=rng.randint(1, 6)))


def words(rng):
    return rng.sample(WORDS, rng.randint(0, 4))


def prose(rng):
    return ", ".join(rng.choices(WORDS, k=rng.randint(1, 7)))


def steps(rng):
    return rng.choices(WORDS[:4], k=rng.randint(0, 6))


def series(rng):
    return [rng.gauss(0, 1) for _ in range(rng.randint(1, 5))]


def vector(rng):
    return [rng.gauss(0, 1) for _ in range(6)]


def graph(rng, size=None, labels="CNO", bonds=([], ["double"]), density=0.5):
    nodes = {str(node): rng.choice(labels) for node in range(size or rng.randint(1, 6))}
    pairs = [pair for pair in itertools.combinations(nodes, 2) if rng.random() < density]
    return {"nodes": nodes, "edges": [[*pair, *rng.choice(bonds)] for pair in pairs]}


def small_graph(rng):
    return graph(rng, rng.randint(1, 3))


def sample(type, draw, kind, **parameters):
    return Sample(type, draw, {"kind": kind, **parameters})


def shaped(kind, **parameters):
    return sample("number", signed, "curve", scale=8, shape={"kind": kind, **parameters})


NEAR = {"kind": "linear", "scale": 2}
ELEMENTS = {"kind": "table", "table": {"C": {"N": 0.25}}}
COSTS = {"a": {"b": 0.2, "c": 3}, "b": {"a": 0.7, "d": 0}}
GROUPS = {f"group {n}": CODES[n::7] for n in range(7)}

# These have bounds in the index.
BOUNDED = {
    "linear": sample("number", signed, "linear", scale=7),
    "step": shaped("step", width=0.5),
    "exponential": shaped("exponential", width=2),
    "sigmoid": shaped("sigmoid", steepness=3),
    "polynomial": shaped("polynomial", power=2.5, width=3),
    "smooth": shaped("smooth", width=2),
    "falling_points": shaped("points", points=[[0.5, 0.9], [2, 0.1], [3, 1.5]]),
    "sides": sample("number", signed, "curve", scale=9, above={"kind": "constant", "value": 0.3}),
    "relative": sample("number", number, "curve", scale=0.5, relative=True, below="exponential"),
    "periodic": sample("number", signed, "curve", scale=6, period=24.5, above="smooth"),
    "ideal": sample("number", signed, "curve", scale=20, ideal=12.0),
    "threshold": sample("number", signed, "threshold", tolerance=3),
    "decay": sample("datetime", moment, "curve", scale=864000, shape="exponential"),
    "equal": sample("category", grade, "equal"),
    "any_case": sample("category", grade, "equal", ignore_case=True),
    "ordinal": sample("ordinal", grade, "ordinal", order=GRADES),
    "cyclic": sample("ordinal", grade, "ordinal", order=GRADES, cyclic=True, default=2),
    "long_order": sample("ordinal", code, "ordinal", order=CODES[:12]),
    "table": sample("category", grade, "table", table=COSTS, default=0.9),
    "one_way": sample("category", grade, "table", table=COSTS, symmetric=False),
    "taxonomy": sample("category", grade, "taxonomy", tree={"a": ["b", "c"], "d": ["e"]}),
    "wide_taxonomy": sample("category", code, "taxonomy", tree=GROUPS),
    "piecewise": sample("number", signed, "piecewise", points=[[-9, -1], [0, 2], [0.5, 3], [9, 4]]),
    "positions": sample("category", grade, "positions", positions={"a": -1, "b": 0.5}, least=0.1),
    "great_circle": sample("location", place, "great_circle", scale=5000),
}
SAMPLES = BOUNDED | {
    "edit": sample("category", spelling, "edit", scale=3),
    "edit_steps": sample("sequence", steps, "edit", scale=3),
    "levenshtein": sample("text", spelling, "levenshtein"),
    "ngram": sample("category", spelling, "ngram", n=2),
    "jaccard": sample("set", words, "jaccard"),
    "jaccard_words": sample("text", prose, "jaccard"),
    "dice": sample("set", words, "dice"),
    "overlap": sample("set", words, "overlap"),
    "containment": sample("sequence", steps, "containment"),
    "best_match": sample("set", words, "matching", items="levenshtein"),
    "one_to_one": sample("series", series, "matching", items=NEAR, one_to_one=True),
    "dtw": sample("series", series, "dtw", scale=4),
    "window": sample("series", series, "dtw", scale=4, window=0),
    "alignment": sample("sequence", steps, "smith_waterman", match=3, gap=0.5),
    "cosine": sample("vector", vector, "cosine"),
    "euclidean": sample("vector", vector, "euclidean", scale=3),
    "manhattan": sample("vector", vector, "manhattan", scale=6),
    "graph_size": sample("graph", graph, "graph_size", scale=2),
    "common_subgraph": sample("graph", graph, "common_subgraph", scale=3),
    "graph_matching": sample("graph", small_graph, "graph_matching", nodes=ELEMENTS),
}


def schema_of(names, rng):
    """An attribute for each of those samples, with a random weight and `missing`."""
    measures = {
        name: SAMPLES[name].declared
        | {"weight": rng.choice([1, 0.5, 3]), "missing": rng.choice([1, 1, 0, 0.25, 2])}
        for name in names
    }
    return {"attributes": {name: SAMPLES[name].type for name in names}, "measures": measures}


def values_of(names, rng, missing=0.0):
    return {name: None if rng.random() < missing else SAMPLES[name].draw(rng) for name in names}
