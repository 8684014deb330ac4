"""What inference took a table's columns to mean, for the user to check."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from likewise_server.cases.batches import Batch, as_list
from likewise_server.cases.schema import Schema
from likewise_server.errors import listing, show


class Decision(NamedTuple):
    finding: str
    alternative: str  # What the user gets by undoing it, such as "For none".
    undoing: dict[str, Any]  # The part of a schema that undoes it.


def decisions(whole: Mapping[str, Any], given: object, rows: Sequence[Batch]) -> Iterator[Decision]:
    """What the `whole` schema says of the rows' meaning, and the `given` schema did not."""
    schema, stated = Schema.parse(whole), Schema.parse(given)
    if schema.time and stated.time is None:
        finding = f"Time: {show(schema.time)} says when each case happened."
        yield Decision(finding, "For no time", {"time": None})
    if schema.group and stated.group is None:
        finding = f"Group: cases with the same {show(schema.group)} are about one thing."
        yield Decision(finding, "For no group", {"group": None})
    for name, measure in schema.measures.items():
        pair = measure.get("attributes", []) if isinstance(measure, dict) else []
        if pair and stated.measured.keys().isdisjoint(pair):
            finding = f"Place: {show(pair[0])} and {show(pair[1])} are one measure, {show(name)}."
            yield Decision(finding, "To compare each alone", {"measures": {n: {} for n in pair}})
    labels = [
        name
        for name, type_name in schema.attributes.items()
        if type_name == "category" and not stated.has_type_for(name) and _are_numbers(name, rows)
    ]
    if codes := [name for name in labels if name != schema.solution]:
        finding = f"Codes: the numbers in {listing(codes)} name things, so only equal ones match."
        yield Decision(finding, "For quantities", {"attributes": dict.fromkeys(codes, "number")})
    if schema.solution in labels:
        finding = f"Classes: the numbers in {show(schema.solution)} are classes to choose from."
        yield Decision(finding, "To predict a number", {"attributes": {schema.solution: "number"}})
    if ids := [name for name in schema.ignore if name not in stated.ignore]:
        look, them = (
            ("look like identifiers", "them") if ids[1:] else ("looks like an identifier", "it")
        )
        finding = f"Not compared: {listing(ids)} {look}. One that never repeats can be the id."
        yield Decision(finding, f"To compare {them}", {"measures": {name: {} for name in ids}})


def _are_numbers(name: str, rows: Sequence[Batch]) -> bool:
    values = (value for batch in rows for value in as_list(batch.get(name, [])))
    return type(next((value for value in values if value is not None), None)) in (int, float)
