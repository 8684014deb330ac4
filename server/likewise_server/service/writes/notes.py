"""Warnings about a write or a schema that was accepted, but may not be what the user meant.

Notes quote values, which an erasure must be able to remove. So they are left out of the reply that
the store keeps for retries.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

import numpy as np

from likewise_server.cases.batches import Batch, as_list, is_blank
from likewise_server.cases.schema import Schema
from likewise_server.cases.types import UNKNOWN
from likewise_server.engine.state import CaseBase, State
from likewise_server.errors import listing, show
from likewise_server.measures.declared import Measures
from likewise_server.measures.symbols import OnSymbols


def on_write(state: State, name: str, batches: Sequence[Batch]) -> list[str]:
    base = state.find(name)
    if not base or not base.fits:
        return []
    is_first = base.cases.ever_created == sum(len(next(iter(b.values()), ())) for b in batches)
    return on_batches(base.schema, base.fit.measures, batches, is_first=is_first)


def on_batches(
    schema: Schema, measures: Measures, batches: Sequence[Batch], *, is_first: bool = True
) -> list[str]:
    notes = _unknown_values(measures, partial(_written_labels, schema, batches))
    return [*notes, *(_nothing_compared(schema, measures) if is_first else ())]


def on_schema(base: CaseBase) -> list[str]:
    if not base.fits:
        return []
    notes = _unknown_values(base.fit.measures, partial(_stored_labels, base))
    return [*notes, *_nothing_compared(base.schema, base.fit.measures)]


def _unknown_values(measures: Measures, labels_of: Callable[[str], Iterable[str]]) -> Iterator[str]:
    for name, measure in measures.items():
        if isinstance(measure, OnSymbols):
            attribute, (what, known) = measure.attributes[0], measure.known()
            if unknown := [label for label in labels_of(attribute) if label not in known]:
                yield (
                    f"{show(attribute)} has values that the {what} of the measure {show(name)} "
                    f"lacks: {listing(unknown)}. Each is at the distance {measure.default:g} from "
                    f"all others. Add them to the {what}, or mend the cases."
                )


def _nothing_compared(schema: Schema, measures: Measures) -> Iterator[str]:
    if all(schema.attributes[measure.attributes[0]] == UNKNOWN for measure in measures.values()):
        yield (
            "There is nothing to compare: each column is the id, the solution, ignored, empty or "
            "plain JSON. So every query is refused, until an attribute with a measure has values."
        )


def _written_labels(schema: Schema, batches: Sequence[Batch], attribute: str) -> Iterable[str]:
    values = dict.fromkeys(v for batch in batches for v in as_list(batch.get(attribute, [])))
    comparable = schema.types[attribute].comparable
    return dict.fromkeys(comparable(value) for value in values if not is_blank(value))


def _stored_labels(base: CaseBase, attribute: str) -> Iterable[str]:
    labels: dict[str, None] = {}
    for segment in base.cases.segments:
        column = segment.table.composed.column(attribute)
        codes = np.unique(column.cells[column.present & segment.live(base.cases.revision)])
        labels |= dict.fromkeys(column.pool.texts(codes.tolist()))
    return labels
