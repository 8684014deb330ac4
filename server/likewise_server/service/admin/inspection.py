"""Describes the case base that some rows would make, without creating it."""

from collections.abc import Sequence
from functools import partial
from itertools import accumulate, chain, pairwise
from typing import Any, NamedTuple

import numpy as np

from likewise_server.cases import twins
from likewise_server.cases.batches import Batch, Values, as_list, encode, length
from likewise_server.cases.inference import of_rows
from likewise_server.cases.meanings import FEWEST_CASES, counts_rows
from likewise_server.cases.schema import Schema
from likewise_server.cases.table import Table
from likewise_server.cases.types import AttributeType
from likewise_server.errors import listing
from likewise_server.kernels.arrays import Floats, Ints
from likewise_server.learning.leaks import Leak, leaks_among
from likewise_server.learning.splits import Split
from likewise_server.measures.declared import Measures, attributes_of, spelled_out
from likewise_server.measures.embeddings import Embedding
from likewise_server.measures.installed import load_plugins
from likewise_server.measures.local import distances_between, fitted
from likewise_server.measures.measure import Measure
from likewise_server.measures.scales import Scaled, without_wild
from likewise_server.measures.text import OnWords
from likewise_server.models.model import rescaled
from likewise_server.search.index.embedded import embeddings_among
from likewise_server.service.writes import notes
from likewise_server.service.writes.fitting import checked_measures, starting_model

SAMPLED_CASES = 5000
_FEWEST_FOR_OUTLIERS = 10
_LEAST_STRETCH = 1.25
_NEARLY_ALL = 0.9
_COSTLY = {"series", "graph", "sequence"}


class ColumnStatistics(NamedTuple):
    """Statistics of one attribute. A number's range is exact, and a datetime's is the sample's."""

    name: str
    missing: float
    distinct: int  # the number of distinct values in the sample
    range: tuple[float, float] | None  # of numbers, or of datetimes in seconds
    constant: bool
    unique: bool = False  # a category that hardly repeats, or numbers that count the rows


class Outliers(NamedTuple):
    """A few far values that stretch a measure's scale, so that the others all look alike."""

    measure: str
    cases: int
    farthest: float
    scale: float
    scale_without: float


class Inspection(NamedTuple):
    schema: dict[str, Any]
    case_count: int
    columns: list[ColumnStatistics]
    reads: dict[str, tuple[str, ...]]  # each measure's attributes
    shares: dict[str, float]  # each measure's share of the mean distance between cases
    outliers: list[Outliers]
    leading: list[str]  # the text attributes that outweigh all the other attributes
    notes: list[str]  # the notes that writing the cases would give
    sample: Table

    @property
    def lead(self) -> str:
        return (
            f"Prose leads: most of what a case says is in {listing(self.leading)}, so the other "
            "columns start with small weights."
        )

    def share_of(self, attribute: str) -> float | None:
        """Returns the attribute's share of the distance, or None if it is not compared.

        The share of a measure that reads several attributes is split evenly among them.
        """
        shares = [
            share / len(self.reads[measure])
            for measure, share in self.shares.items()
            if attribute in self.reads[measure]
        ]
        return sum(shares) if shares else None


def inspect(schema: object, batches: Sequence[Batch]) -> Inspection:
    """Inspects the rows, raising the same errors as an import of them would."""
    load_plugins()
    whole, table = of_rows(Schema.parse(schema), batches)
    found = notes.on_batches(whole, checked_measures(whole), batches)
    sample = table.take(_sampled_rows(len(table))) if len(table) > SAMPLED_CASES else table
    return _survey(whole, batches, sample)._replace(notes=found)


def inspect_imported(schema: object, batches: Sequence[Batch]) -> Inspection:
    """Like `inspect`, but skips the checks, for rows already imported with this full schema."""
    load_plugins()
    whole = Schema.parse(schema)
    return _survey(whole, batches, encode(whole, _sampled(batches)))


def leaks_of(found: Inspection) -> list[Leak]:
    """The attributes that seem to give the solution away, as an evaluation would find them."""
    schema, random = Schema.parse(found.schema), np.random.default_rng(0)
    if not (solution := schema.solution) or not schema.types[solution].is_single:
        return []
    measures = checked_measures(schema)
    compared, rows = attributes_of(measures), np.flatnonzero(found.sample.column(solution).present)
    if len(rows) < FEWEST_CASES or not compared:
        return []
    solved = found.sample.take(random.permutation(rows))
    are_first = twins.originals(partial(twins.fingerprints, solved), compared, solution)
    solved = solved.take(np.flatnonzero(are_first))
    ids = random.integers(2**63, size=len(solved), dtype=np.uint64)  # The rows may have none yet.
    split = Split.of(schema, compared, solved.column, ids, len(rows))
    groups = split.groups(solved.column, ids, np.arange(len(solved)))
    return leaks_among(solved, groups, schema, measures)


def _numbers(values: Values, attribute_type: AttributeType) -> Floats:
    """Converts values to numbers. From Parquet or ARFF they may still be texts such as "8GB"."""
    if isinstance(values, list) and str in map(type, values):
        read = {v: attribute_type.encode(v)[1] for v in set(values) if type(v) is str and v.strip()}
        values = [read.get(v) if type(v) is str else v for v in values]
    return np.asarray(values, float)


def _survey(schema: Schema, batches: Sequence[Batch], sample: Table) -> Inspection:
    """Does the inspection, given a complete schema and batches that have the same columns."""
    measures, count = checked_measures(schema), sum(map(length, batches))
    columns, outliers = [], []
    for name, type_name in schema.attributes.items():
        parts = [batch[name] for batch in batches if name in batch and length(batch)]
        if type_name != "number" or not parts:
            columns.append(_column(name, type_name, parts, sample, count))
            continue
        numbers = np.concatenate([_numbers(part, schema.types[name]) for part in parts])
        numbers = numbers[~np.isnan(numbers)]
        columns.append(_number_column(name, numbers, count))
        for title, measure in measures.items():
            if measure.attributes == (name,) and (found := _outliers(title, measure, numbers)):
                outliers.append(found)
    reads = {name: measure.attributes for name, measure in measures.items()}
    shares = _shares(schema, measures, sample)
    whole, leading = spelled_out(schema, measures), _leading(measures)
    return Inspection(whole, count, columns, reads, shares, outliers, leading, [], sample)


def _leading(measures: Measures) -> list[str]:
    """Returns the text attributes if they outweigh the rest, and otherwise nothing.

    This goes by the weights, since a spelled-out schema no longer says which weights were inferred.
    """
    prose = {name: m for name, m in measures.items() if isinstance(m, OnWords | Embedding)}
    others = [measure.weight for name, measure in measures.items() if name not in prose]
    leads = others and min(others) < 1 and sum(m.weight for m in prose.values()) > sum(others)
    return attributes_of(prose) if leads else []


def _sampled_rows(count: int) -> Ints:
    return np.sort(np.random.default_rng(0).choice(count, SAMPLED_CASES, replace=False))


def _sampled(batches: Sequence[Batch]) -> Sequence[Batch]:
    starts = [*accumulate(map(length, batches), initial=0)]
    if starts[-1] <= SAMPLED_CASES:
        return batches
    chosen = _sampled_rows(starts[-1])
    sample: dict[str, list[Any]] = {name: [] for name in batches[0]}
    for batch, (start, end) in zip(batches, pairwise(starts), strict=True):
        rows = (chosen[(start <= chosen) & (chosen < end)] - start).tolist()
        for name, values in batch.items():
            taken = [values[row] for row in rows] if isinstance(values, list) else values[rows]
            sample[name] += as_list(taken)
    return [sample]


def _number_column(name: str, numbers: Floats, count: int) -> ColumnStatistics:
    if not len(numbers):
        return ColumnStatistics(name, 1.0, 0, None, False)
    least, greatest = float(numbers.min()), float(numbers.max())
    constant = least == greatest and len(numbers) == count > 1
    unique = counts_rows(numbers)
    return ColumnStatistics(name, 1 - len(numbers) / count, 0, (least, greatest), constant, unique)


def _column(
    name: str, type_name: str, parts: list[Values], sample: Table, count: int
) -> ColumnStatistics:
    present = sum(
        len(part) - (part.count(None) if isinstance(part, list) else int(np.isnan(part).sum()))
        for part in parts
    )
    column = sample.column(name)
    seen = np.unique(column.numbers()[column.present])
    span = (float(seen[0]), float(seen[-1])) if type_name == "datetime" and len(seen) else None
    constant = len(seen) == 1 and present == count > 1
    constant = constant and all(list(part).count(parts[0][0]) == len(part) for part in parts)
    unique = type_name == "category" and present >= FEWEST_CASES
    unique = unique and len(seen) >= _NEARLY_ALL * int(column.present.sum())
    # A sample has fewer repeated values than the whole column, so confirm this on the whole.
    unique = unique and len(set(chain(*map(as_list, parts))) - {None}) >= _NEARLY_ALL * present
    return ColumnStatistics(
        name, 1 - present / count if count else 0.0, len(seen), span, constant, unique
    )


def _outliers(name: str, measure: Measure, numbers: Floats) -> Outliers | None:
    """Finds values that lie outside the middle 80% by over five times its width.

    They are reported if they stretch the measure's scale, or if one is wild. A wild value is so far
    out that fitting ignores it, but it is almost certainly a mistake.
    """
    if not (isinstance(measure, Scaled) and isinstance(measure.scale, str)):
        return None
    if len(numbers) < _FEWEST_FOR_OUTLIERS:
        return None
    thinned = np.random.default_rng(0).choice(numbers, min(len(numbers), SAMPLED_CASES), False)
    low, high = np.quantile(thinned, [0.1, 0.9], method="nearest").tolist()
    far = (numbers < low - 5 * (high - low)) | (numbers > high + 5 * (high - low))
    if low == high or not far.any():
        return None
    scale, without = measure.spread(numbers), measure.spread(numbers[~far])
    has_wild = len(without_wild(numbers)) < len(numbers)
    if not (without > 0 and (has_wild or scale > _LEAST_STRETCH * without)):
        return None
    farthest = max(float(numbers.min()), float(numbers.max()), key=lambda end: abs(end - low))
    return Outliers(name, int(far.sum()), farthest, scale, without)


def _shares(schema: Schema, measures: Measures, sample: Table) -> dict[str, float]:
    """Returns each measure's share of the mean distance between cases.

    The result is empty if a measure needs an embedding model, which might have to be downloaded.
    """
    if len(sample) < 2 or not measures or embeddings_among(measures.values()):
        return {}
    costly = any(schema.attributes[m.attributes[0]] in _COSTLY for m in measures.values())
    pair_count = 80 if costly else SAMPLED_CASES
    shuffled = np.random.default_rng(0).permutation(len(sample))
    sample = sample.take(shuffled[:10] if costly else shuffled)
    # Every case is in equally many pairs, so that an outlier counts as much as it should.
    size = len(sample)
    shifts = np.arange(1, min(size, pair_count // size + 2))
    firsts = np.tile(np.arange(size), len(shifts))
    seconds = (firsts + np.repeat(shifts, size)) % size
    local, used = [], []
    for measure in measures.values():
        columns = [sample.column(attribute) for attribute in measure.attributes]
        ready = fitted(measure, schema, columns) if measure.needs_fit else measure
        local.append(distances_between(ready, schema, columns, firsts, seconds))
        used.append(np.all([column.present[firsts] for column in columns], axis=0))
    model = starting_model(schema, measures)
    weights = rescaled(
        np.array(model.weights), np.column_stack(used) & (np.array(model.weights) > 0)
    )
    parts = model.shares(np.column_stack(local) * (weights > 0), weights).mean(axis=0)
    return dict(zip(measures, (parts / (parts.sum() or 1)).tolist(), strict=True))
