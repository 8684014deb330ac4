"""All that the report on a prediction says, as plain data that a page only has to draw."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from itertools import chain
from typing import TYPE_CHECKING, Any

from likewise_server.reports.comparables import Comparables
from likewise_server.reports.formatting import brief
from likewise_server.reports.maps import map_of
from likewise_server.reports.predictions import wording_of

if TYPE_CHECKING:
    import likewise

_SIDE_BY_SIDE = 3
_TESTS = {"$eq": "is", "$ne": "is not", "$gte": "is at least", "$lte": "is at most"}
_TESTS |= {"$gt": "is above", "$lt": "is below", "$contains": "contains", "$icontains": "contains"}


def as_asked(asked: Mapping[str, Any], examples: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """The query's own values, together with the values on which all its examples agree."""
    first, *others = examples or [{}]
    shared = {n: v for n, v in first.items() if all(v == case.get(n) for case in others)}
    return {**shared, **asked}


def appraisal(
    found: "likewise.Prediction",
    case_base: str,
    schema: Mapping[str, Any],
    asked: Mapping[str, Any],
    how: Mapping[str, Any],
    subject: str = "",
) -> dict[str, Any]:
    """`how` has the options of `predict`, and `asked` has the examples' values too."""
    like, solution = how.get("like") or [], schema["solution"]
    # A query may come with its true solution, which had no part in the answer.
    given = {
        n: asked[n] for n in schema["attributes"] if asked.get(n) is not None and n != solution
    }
    comparables = Comparables(found, given, schema, show_all=True, weight_format=".5f")
    wording = wording_of(comparables, how["coverage"], is_one_case=is_one_case(given, like))
    hits, units = comparables.hits if wording.answer else [], schema.get("units", {})
    needed, further = comparables.columns() if hits else ([], [])
    starts = range(0, len(hits) if comparables.is_adjusted else 0, _SIDE_BY_SIDE)
    groups = [hits[start : start + _SIDE_BY_SIDE] for start in starts]
    drawn = map_of(comparables) if hits else None
    subject = subject or (f"case {', '.join(like)}" if like else "")
    return {
        "title": f"The estimated {solution}" + (f" of {subject}" if subject else ""),
        "origin": f"Case base {case_base}, at revision {found.revision}. "
        f"Model {found.model_version}. Made by Likewise on {date.today()}.",
        **wording._asdict(),
        "choices": " ".join(_choices(how, comparables)),
        "subject": [
            (name, f"{_whole(comparables, name)} {units.get(name, '')}".strip())
            for name in comparables.query
        ],
        "shares": [(brief(value), f"{share:.1%}") for value, share in found.shares.items()],
        "map": drawn and drawn._asdict(),
        "ids": [hit.id for hit in hits],
        "listed": [*zip(*needed, *further, strict=True)],
        "grids": [
            {
                "titles": [f"{start + n}. case {hit.id}" for n, hit in enumerate(own, 1)],
                "rows": comparables.grid(own),
            }
            for start, own in zip(starts, groups, strict=True)
        ],
        **_legends(is_vote=bool(found.shares), is_adjusted=comparables.is_adjusted),
    }


def is_one_case(values: Mapping[str, Any], like: Sequence[str]) -> bool:
    """False for several examples, and for a query with a range or alternatives."""
    keys = (key for value in values.values() if isinstance(value, dict) for key in value)
    return len(like) < 2 and not any(key.startswith("$") for key in keys)


def _whole(comparables: Comparables, name: str) -> str:
    """The subject's own numbers keep their digits, since a coordinate needs them all."""
    value = comparables.query[name]
    return (
        f"{value:.12g}" if isinstance(value, float) else comparables.value(comparables.query, name)
    )


def _legends(*, is_vote: bool, is_adjusted: bool) -> dict[str, str]:
    if is_vote:
        listed = "A solution's share is the sum of its comparables' weights."
        grids = (
            "A factor says what that difference from the subject did to the comparable's weight."
        )
    else:
        listed = (
            f"Each comparable's {'adjusted ' * is_adjusted}figure is multiplied by its weight, and "
            "the products add up to the answer."
        )
        listed += is_adjusted * (
            " Net is the sum of its adjustments and gross the sum of their sizes, as shares of its "
            "figure before them."
        )
        grids = "Each amount is added for one difference from the subject."
    listed += " The distance says how unlike the subject it is, from 0 for the same."
    return {"listed_legend": listed, "grids_legend": grids}


def _choices(how: Mapping[str, Any], comparables: Comparables) -> Iterator[str]:
    """Sentences on the limits and weights that the user set, since they sway the answer."""
    if how["earlier"]:
        yield "Only cases from before the subject's time were used."
    if within := how["within"]:
        units = comparables.schema.get("units", {}) | dict.fromkeys(comparables.places, "km")
        limits = ", ".join(
            _limit(name, brief(each), units.get(name)) for name, each in within.items()
        )
        yield f"The comparables differ from the subject by at most: {limits}."
    if how["where"]:
        yield f"The comparables are cases where {' and '.join(_conditions(how['where']))}."
    if how["exclude"]:
        yield f"Left out on request: case {', case '.join(how['exclude'])}."
    if how["unlike"]:
        yield f"Left out on request: what is more like case {', or case '.join(how['unlike'])}."
    if (
        any(how[name] for name in ("earlier", "within", "where", "exclude", "unlike"))
        and how["coverage"]
    ):
        yield "The coverage was measured without these restrictions."
    if how.get("boost") or how.get("weights"):
        yield "The comparables were chosen under weights that were set by hand."
    if how.get("weights"):
        yield "Those weights replace the model, with any adjustments that it has learned."
    if comparables.schema.get("time_index"):
        yield "Adjustments for time follow the market index that the case base states."


def _limit(name: str, amount: str, unit: str | None) -> str:
    """An amount may have come with a unit of its own."""
    return f"{name} {amount} {unit}" if unit and amount[-1:].isdigit() else f"{name} {amount}"


def _conditions(where: Mapping[str, Any]) -> Iterator[str]:
    """A filter's tests in words. One that has no simple wording stays JSON.

    >>> [*_conditions({"$and": [{"area": {"$gte": 90}}], "town": "Ames", "x": {"$in": [1]}})]
    ['area is at least 90', 'town is Ames', '{"x": {"$in": [1]}}']
    """
    for name, test in where.items():
        tests = test if isinstance(test, dict) else {"$eq": test}
        if name == "$and":
            yield from chain.from_iterable(map(_conditions, test))
        elif name.startswith("$") or tests.keys() - _TESTS.keys():
            yield brief({name: test})
        else:
            yield from (f"{name} {_TESTS[key]} {brief(value)}" for key, value in tests.items())
