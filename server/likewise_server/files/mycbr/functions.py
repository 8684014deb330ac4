"""From myCBR's similarity functions to measures. A local distance is 1 - the similarity."""

import math
from collections.abc import Callable
from typing import Any
from xml.etree.ElementTree import Element

from likewise_server.errors import listing, show
from likewise_server.files.formats.taxonomy import nested
from likewise_server.files.mycbr.archive import Damaged, is_set, number_of, text_of

Declaration = dict[str, Any]
Differs = Callable[[str], None]
"""A callback that is told each way in which a measure differs from the myCBR function it
replaces.
"""

NUMBERS = ("Integer", "Float", "Double")
_READINGS = {
    "INNER_NODES_ANY": "optimistic",
    "INNER_NODES_OPTIMISTIC": "optimistic",
    "INNER_NODES_AVERAGE": "average",
    # myCBR's pessimistic setting uses the inner node's own similarity, which Likewise calls "node".
    "INNER_NODES_PESSIMISTIC": "node",
    "NO_INNERNODES": "node",
}


class NoCounterpart(Exception):
    """Likewise has no measure that does what the myCBR function does."""


def measure_for(attribute: Element, function: Element, differs: Differs) -> Declaration:
    """Translates a myCBR similarity function into the declaration of a measure."""
    single = _on_single_values(attribute, function, differs)
    if not is_set(attribute, "mult"):
        return single
    rule = " ".join(function.get(key, "?") for key in ("mt", "r", "t"))
    differs(f"each of a query's values meets its best match, and the mean counts; not {rule}")
    one_to_one = {} if function.get("r", "REUSE") == "REUSE" else {"one_to_one": True}
    return {"kind": "matching", "items": single, **one_to_one}


def _on_single_values(attribute: Element, function: Element, differs: Differs) -> Declaration:
    kind = text_of(function, "type")
    if kind.removeprefix("Advanced") in NUMBERS:
        return _curve(attribute, function, differs)
    # myCBR saves an ordered function with its full table of similarities.
    if kind in ("Symbol", "OrderedSymbol"):
        return _table(function, differs)
    if kind == "Taxonomy":
        return _taxonomy(attribute, function, differs)
    if kind == "String":
        return _spelling(function, differs)
    if kind == "Date" and not is_set(attribute, "mult"):
        differs("dates are compared by their gap over the cases' range")
        return {"kind": "linear", "scale": "range"}
    raise NoCounterpart(f"there is no measure like the function type {show(kind)}")


def _curve(attribute: Element, function: Element, differs: Differs) -> Declaration:
    least = number_of(attribute, "min")
    span = number_of(attribute, "max", least) - least or 1.0
    relative = function.get("mode") == "QUOTIENT"
    if relative and least < 0:
        raise NoCounterpart("there is no measure like a quotient of negative numbers")
    if text_of(function, "type").startswith("Advanced"):
        below, above = _point_shapes(function, span, relative, differs)
    else:
        below, above = (_shape(function, side, span, relative, differs) for side in "lr")
    sides = {"shape": below} if below == above else {"below": below, "above": above}
    return {"kind": "curve", "scale": 1, **sides, **({"relative": True} if relative else {})}


def _shape(
    function: Element, side: str, span: float, relative: bool, differs: Differs
) -> Declaration:
    kind, key = text_of(function, f"{side}type"), f"{side}param"
    if kind == "CONSTANT":
        return {"kind": "constant", "value": _distance(number_of(function, key, 0, 1))}
    if kind == "STEP_AT":
        width = abs(number_of(function, key) - relative)
        return {"kind": "step", "width": width} if width else {"kind": "constant", "value": 1}
    if kind == "POLYNOMIAL_WITH" and not relative:
        power = number_of(function, key, 0)
        shape = {"kind": "polynomial", "width": span, "power": power}
        return shape if power else {"kind": "constant", "value": 0}
    if kind == "SMOOTH_STEP_AT" and not relative:
        width = abs(number_of(function, key)) or span * 1e-9
        steepness = 100 * width / span
        if (start := (1 - math.tanh(steepness / 2)) / 2) > 1e-6:
            differs(f"the smooth step starts from a full match, so it is off by up to {start:.2g}")
        return {"kind": "sigmoid", "width": width, "steepness": steepness}
    raise NoCounterpart(f"there is no shape like {show(kind)}{' of a quotient' * relative}")


def _point_shapes(
    function: Element, span: float, relative: bool, differs: Differs
) -> tuple[Declaration, Declaration]:
    """Translates a function that is drawn through points into the shapes below and above the query.

    A point's x is the case's value minus the query's, or divided by it if `relative`. Where the
    function omits an end point, the similarity there is 0.
    """
    middle, ends = 0.0, (-span, span)
    if relative:
        limit = number_of(function, "maxForQuotient", 1) if function.get("maxForQuotient") else 10
        middle, ends = 1.0, (0.0, limit)
        differs(f"the similarity is taken to be 0 at the quotients 0 and {limit:g}, unless listed")
    listed = {number_of(p, "x"): number_of(p, "y", 0, 1) for p in function.iterfind("point")}
    points = dict.fromkeys(ends, 0.0) | listed
    if points.get(middle, 1) == 1:
        points.pop(middle, None)
    else:
        differs(f"equal values match fully, not by {points[middle]:g}")

    def side(sign: int) -> Declaration:
        gaps = sorted([sign * (x - middle), _distance(y)] for x, y in points.items())
        return {"kind": "points", "points": [[abs(gap), d] for gap, d in gaps if gap >= 0]}

    return side(-1), side(1)


def _table(function: Element, differs: Differs) -> Declaration:
    rows = {
        text_of(row, "name"): {
            text_of(cell, "name"): number_of(cell, "sim", 0, 1) for cell in row.iterfind("csym")
        }
        for row in function.iterfind("qsym")
    }
    if unlike_itself := [query for query, row in rows.items() if row.pop(query, 1) != 1]:
        differs(f"equal values match fully, also {listing(unlike_itself)}")
    rows = {query: row for query, row in rows.items() if row}
    if not rows:
        return {"kind": "equal"}
    return {"kind": "table", "similarities": rows, "symmetric": is_set(function, "symm")}


def _taxonomy(attribute: Element, function: Element, differs: Differs) -> Declaration:
    top = text_of(function, "top")
    nodes = {text_of(node, "name"): node for node in function.iterfind("node")}
    parents = {text_of(symbol, "value"): top for symbol in attribute.iterfind("symbol")}
    parents |= {name: text_of(node, "parent") for name, node in nodes.items()}
    if top in parents:
        raise NoCounterpart(f"its taxonomy has {show(top)} both as its root and as a value")
    try:
        tree = nested(top, parents)
    except ValueError as error:
        raise Damaged(f"in the taxonomy of {show(attribute.get('name'))}, {error}") from None
    inner = set(parents.values())
    similarities = {name: number_of(nodes[name], "sim", 0, 1) for name in nodes if name in inner}
    query, case = (_READINGS.get(function.get(key, ""), "node") for key in ("qconfig", "cconfig"))
    if "average" in (query, case):
        differs(
            "an inner node's average is taken over each of its leaves, where myCBR estimates it"
        )
    return {
        "kind": "taxonomy",
        "method": "similarities",
        "tree": tree,
        "similarities": {top: number_of(function, "sim", 0, 1), **similarities},
        "inner_query": query,
        "inner_case": case,
    }


def _spelling(function: Element, differs: Differs) -> Declaration:
    method = text_of(function, "config")
    if method == "EQUALITY":
        return {"kind": "equal"}
    if method == "NGRAM":
        return {"kind": "ngram", "n": int(number_of(function, "n"))}
    if method == "LEVENSHTEIN":
        differs("each edit counts 1, over the greater length")
        return {"kind": "levenshtein"}
    raise NoCounterpart(f"there is no measure like the string function {show(method)}")


def _distance(similarity: float) -> float:
    return round(1 - similarity, 15)  # so that 0.9 gives 0.1, not 0.09999999999999998
