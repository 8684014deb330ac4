"""Writes a prediction as a page to print and hand over, which loads nothing from elsewhere."""

import math
from collections.abc import Iterator, Mapping
from datetime import date
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from likewise_server.cli.terminal import predictions
from likewise_server.cli.terminal.comparables import Comparables
from likewise_server.cli.terminal.output import brief
from likewise_server.files import writing

if TYPE_CHECKING:
    import jinja2

_SIDE_BY_SIDE = 3
_KM_A_DEGREE = 111.2
_HALF_WIDTH = 130  # of the plot, in its own units, without the margin


class _Point(NamedTuple):
    x: float
    y: float
    radius: float = 0
    label: int = 0  # the comparable's number in the list, or 0 for the subject


class _Plot(NamedTuple):
    points: list[_Point]
    bar_km: float
    bar_length: float


def write(
    path: Path,
    case_base: str,
    title: str,
    comparables: Comparables,
    how: Mapping[str, Any],
    *,
    is_one_case: bool,
) -> None:
    found, hits = comparables.found, comparables.hits
    has_answer = found.value is not None
    needed, further = comparables.columns() if has_answer else ([], [])
    starts = range(0, len(hits) if has_answer and comparables.is_adjusted else 0, _SIDE_BY_SIDE)
    groups = [hits[start : start + _SIDE_BY_SIDE] for start in starts]
    page = _template().render(
        title=title,
        case_base=case_base,
        today=date.today(),
        found=found,
        sentences=[*predictions.sentences(comparables, how["coverage"], is_one_case=is_one_case)],
        choices=[*_choices(how, comparables.schema)],
        subject={name: comparables.value(comparables.query, name) for name in comparables.query},
        units=comparables.schema.get("units", {}),
        shares={brief(value): f"{share:.1%}" for value, share in found.shares.items()},
        listed=[*zip(*needed, *further, strict=True)],
        grids=[
            (start, own, comparables.grid(own)) for start, own in zip(starts, groups, strict=True)
        ],
        plot=_plot(comparables) if has_answer else None,
    )
    with writing.replacing(path) as file:
        file.write(page)


def _choices(how: Mapping[str, Any], schema: Mapping[str, Any]) -> Iterator[str]:
    """What the user chose, which a reader of the page has to be told."""
    if how["earlier"]:
        yield "Only cases from before the subject's time were used."
    if within := how["within"]:
        limits = ", ".join(f"{name} {limit}" for name, limit in within.items())
        yield f"The comparables differ from the subject by at most: {limits}."
    if how["where"]:
        yield f"The comparables pass the filter {brief(how['where'])}."
    if how["exclude"]:
        yield f"Left out on request: case {', case '.join(how['exclude'])}."
    if how["unlike"]:
        yield f"Left out on request: what is more like case {', or case '.join(how['unlike'])}."
    if (
        any(how[name] for name in ("earlier", "within", "where", "exclude", "unlike"))
        and how["coverage"]
    ):
        yield "The coverage was measured without these restrictions."
    if schema.get("time_index"):
        yield "Adjustments for time follow the market index that the case base states."


def _plot(comparables: Comparables) -> _Plot | None:
    """A flat map with north at the top. None if the cases have no place."""
    if not (place := next(iter(comparables.places), None)):
        return None
    each = [(comparables.query, 0.0), *((hit.case, hit.weight or 0) for hit in comparables.hits)]
    known = [
        (number, weight, *at)
        for number, (values, weight) in enumerate(each)
        if (at := comparables.coordinates(values, place))
    ]
    if not known:
        return None
    *_, lat, lon = known[0]
    km_east = _KM_A_DEGREE * math.cos(math.radians(lat))
    offsets = [
        (((x - lon + 180) % 360 - 180) * km_east, (lat - y) * _KM_A_DEGREE) for *_, y, x in known
    ]
    east, south = ((min(each) + max(each)) / 2 for each in zip(*offsets, strict=True))
    offsets = [(x - east, y - south) for x, y in offsets]
    reach = max(abs(km) for offset in offsets for km in offset) or 1
    heaviest, scale = max(weight for _, weight in each) or 1, _HALF_WIDTH / reach
    points = [
        _Point(x * scale, y * scale, 4 + 4 * math.sqrt(weight / heaviest), int(number))
        for (number, weight, *_), (x, y) in zip(known, offsets, strict=True)
    ]
    power = 10.0 ** math.floor(math.log10(reach))
    bar = max(step * power for step in (1, 2, 5) if step * power <= reach * (1 + 1e-9))
    return _Plot(points[::-1], bar, bar * scale)


@cache
def _template() -> "jinja2.Template":
    import jinja2  # slow to import

    text = Path(__file__).with_name("appraisal_page.html").read_text("utf-8")
    return jinja2.Template(text, autoescape=True, trim_blocks=True, lstrip_blocks=True)  # type: ignore[no-any-return]
