"""Reads a model's inputs from the stored cases, without a Python object for any value."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from likewise_server.cases.cells import FIRST_PRESENT
from likewise_server.cases.scalars import unpack_label
from likewise_server.cases.table import Table
from likewise_server.cases.types import coordinate_columns
from likewise_server.kernels.arrays import Floats, Ints, compiled
from likewise_server.models.inputs import Input
from likewise_server.search.index.cases import Selection
from likewise_server.search.index.segment import Segment
from likewise_server.search.index.terms import SegmentArrays, number_at


class _Layout(NamedTuple):
    """Where one segment has some inputs."""

    slots: Ints  # -1 if the table lacks the attribute
    starts: Ints  # where the numbers for the labels of the slot's pool start, or -1
    numbers: Floats
    sums: Floats  # see `Reading.sums`

    @classmethod
    def of(cls, table: Table, inputs: Sequence[Input]) -> "_Layout":
        slots, starts, numbers = [], [], list[float]()
        for each in inputs:
            name = each.attribute
            name = name if each.coordinate is None else coordinate_columns(name)[each.coordinate]
            slots.append(table.slots.get(name, -1))
            starts.append(-1 if each.labels is None else len(numbers))
            if each.labels is not None:
                numbers += each.numbers([*map(unpack_label, table.column(name).pool.items())])
        return cls(
            np.array(slots), np.array(starts), np.array(numbers, float), np.zeros(len(table))
        )


class Reading:
    """Some cases' inputs. Their layout in each segment is kept for as long as `owner` lives.

    `kind` tells apart the inputs of one owner.
    """

    def __init__(
        self, cases: Selection, owner: object, inputs: Sequence[Input], kind: str = ""
    ) -> None:
        self._parts = [(_layout(s, owner, kind, inputs), rows, at) for s, rows, at in cases.parts]
        self.numbers = np.empty((len(inputs), cases.count))  # [input, case]
        # For each case, what the owner computed of it at an earlier time and kept, or else 0.
        self.sums = np.empty(cases.count)
        for (layout, rows, at), (segment, _, _) in zip(self._parts, cases.parts, strict=True):
            self.numbers[:, at] = _read(segment.rows, rows, *layout[:3])
            self.sums[at] = layout.sums[rows]

    def keep_sums(self) -> None:
        for layout, rows, at in self._parts:
            layout.sums[rows] = self.sums[at]


def _layout(segment: Segment, owner: object, kind: str, inputs: Sequence[Input]) -> _Layout:
    return segment.by_model.for_owner(owner, kind, lambda: _Layout.of(segment.table, inputs))


@compiled
def _read(rows: SegmentArrays, chosen: Ints, slots: Ints, starts: Ints, labels: Floats) -> Floats:
    found = np.empty((len(slots), len(chosen)))
    for place, slot in enumerate(slots):
        for i, row in enumerate(chosen):
            if slot < 0 or rows.tags[slot, row] < FIRST_PRESENT:
                found[place, i] = np.nan
            elif starts[place] >= 0:
                found[place, i] = labels[starts[place] + rows.cells[slot, row]]
            else:
                found[place, i] = number_at(rows, slot, row)
    return found
