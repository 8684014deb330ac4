"""Turns the solved cases' numbers, categories and places into the inputs of trees."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from likewise_server.kernels.arrays import Floats, Ints, Singles
from likewise_server.learning.solved_cases import SolvedCases
from likewise_server.learning.supervised.sample import WITH_EFFECTS
from likewise_server.measures.declared import attributes_of
from likewise_server.measures.places import coordinates_of, places_among
from likewise_server.models.effects import readable
from likewise_server.models.trees import Term, inputs_of

READ_BY_TREES = (*WITH_EFFECTS, "location")

_CASES_AT_ONCE = 20_000
_MOST_LABELS = 1000
_SHRINKAGE = 5  # A label's mean is shrunk, as if it had this many more cases at the overall mean.
_COMMON = 40  # With so many groups, a case's own solution hardly shows in its label's mean.
_PARTS = 5


class Design(NamedTuple):
    terms: list[Term]
    inputs: Singles  # [case, input]


def design_of(cases: SolvedCases, targets: Floats, taught: Ints) -> Design:
    """Only the rows `taught` decide which number stands for a label. The places come first."""
    schema, places = cases.schema, places_among(cases.measures)
    terms, for_training = [], {}
    for name, attributes in places.items():
        latitudes = coordinates_of(attributes, cases.table.column)[0]
        middle = np.median(latitudes[~np.isnan(latitudes)]) if np.isfinite(latitudes).any() else 0
        narrowing = round(float(np.cos(np.radians(middle))), 3)
        terms.append(Term(name=name, attributes=[*attributes], narrowing=narrowing))
    apart = {schema.time, *(name for attributes in places.values() for name in attributes)}
    for name in attributes_of(cases.measures):
        if name in apart or schema.attributes[name] not in WITH_EFFECTS:
            continue
        positions = None
        if name in schema.monotone and (order := schema.order_of(name)):
            positions = {label: float(place) for place, label in enumerate(order)}
        elif schema.types[name].unpack:
            positions, own = _label_means(cases, name, targets, taught)
            if not positions:
                continue
            for_training[sum(term.width for term in terms)] = own
        terms.append(Term(name=name, attributes=[name], positions=positions))
    inputs = np.empty((len(cases), sum(term.width for term in terms)), np.float32)
    names = [name for term in terms for name in term.attributes]
    for rows, columns in chunks_of(cases, names) if terms else ():
        inputs[rows] = inputs_of(terms, columns)
    for place, own in for_training.items():
        inputs[taught, place] = np.where(np.isnan(own), inputs[taught, place], own)
    return Design(terms, inputs)


def chunks_of(cases: SolvedCases, names: Sequence[str]) -> Iterator[tuple[slice, dict[str, Any]]]:
    """Yields the values a few cases at a time, since as Python objects they take much memory."""
    table, types = cases.table, cases.schema.types
    for start in range(0, len(cases), _CASES_AT_ONCE):
        rows = slice(start, start + _CASES_AT_ONCE)
        parts = {name: table.column(name).at(rows) for name in names}
        yield (
            rows,
            {
                name: readable(part.values(), types[name]) if types[name].unpack else part.numbers()
                for name, part in parts.items()
            },
        )


def _label_means(
    cases: SolvedCases, name: str, targets: Floats, taught: Ints
) -> tuple[dict[str, float], Floats]:
    """Returns the mean target of each label that several groups have.

    Also returns, for each taught row with a rare label, the mean without the row's own part of the
    groups, and NaN for the other rows. The trees would otherwise read a solution off its label.
    """
    column = cases.table.column(name).at(taught)
    has, own = column.present, np.full(len(taught), np.nan)
    _, firsts, codes = np.unique(column.cells[has], return_index=True, return_inverse=True)
    groups, values = cases.groups[taught][has], _one_number_each(cases, targets[taught][has], codes)
    _, distinct = np.unique(groups + codes.astype(np.uint64), return_index=True)
    group_counts = np.bincount(codes[distinct], minlength=len(firsts))
    listed = np.argsort(-group_counts, kind="stable")[:_MOST_LABELS]
    listed = listed[group_counts[listed] > 1]
    if len(firsts) < 2 or not len(listed):
        return {}, own
    cells = codes * _PARTS + (groups % np.uint64(_PARTS)).astype(int)
    sums, counts = (
        np.bincount(cells, each, len(firsts) * _PARTS).reshape(-1, _PARTS)
        for each in (values, None)
    )
    total, count = sums.sum(axis=1, keepdims=True), counts.sum(axis=1, keepdims=True)
    without_own = ((total - sums) / (count - counts + _SHRINKAGE)).ravel()[cells]
    own[has] = np.where(np.isin(codes, listed[group_counts[listed] < _COMMON]), without_own, np.nan)
    labels = readable(column.at(has).at(firsts[listed]).values(), cases.schema.types[name])
    means = (total / (count + _SHRINKAGE))[listed, 0]
    return {label: float(f"{mean:.6g}") for label, mean in zip(labels, means, strict=True)}, own


def _one_number_each(cases: SolvedCases, targets: Floats, codes: Ints) -> Floats:
    """Centres the targets. Classes are scored in the direction in which the labels differ most."""
    if not len(targets):
        return targets
    if not cases.is_numeric:
        table = np.zeros((codes.max() + 1, int(targets.max()) + 1))
        np.add.at(table, (codes, targets.astype(int)), 1)
        counts = table.sum(axis=1, keepdims=True)
        surplus = (table - counts * table.sum(axis=0) / len(targets)) / np.sqrt(counts)
        targets = np.linalg.svd(surplus, False)[2][0][targets.astype(int)]
    return targets - targets.mean()  # type: ignore[no-any-return]
