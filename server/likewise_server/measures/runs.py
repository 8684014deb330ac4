"""Runs a measure on many values in short runs, and checks the caller's deadline between runs."""

import time
from collections.abc import Callable, Iterator, Sized
from contextlib import contextmanager
from typing import Any

import numpy as np

from likewise_server.errors import Error, FailedPrecondition, show
from likewise_server.kernels.arrays import Floats, Ints
from likewise_server.measures.measure import Aligning, Measure, Prepared
from likewise_server.measures.terms import FARTHEST
from likewise_server.runtime import deadlines

_RUN_SECONDS = 0.02
_RUN_SHARE = 0.05  # One run may take this share of the measure's `most_steps`.

Lengths = Callable[[], tuple[Ints | int, Ints]]
"""Returns the lengths of the queries and of the values, or upper bounds on those lengths."""


def in_runs(
    measure: Measure, count: int, compute: Callable[[slice], Any], lengths: Lengths
) -> Floats:
    """Computes `count` distances by calling `compute` on one slice after another, and validates
    them.

    The slices grow or shrink so that each takes about `_RUN_SECONDS`. For an `Aligning` measure
    they are also limited by their number of steps, because the time for short values does not
    predict the time for long ones.
    """
    distances, start = np.empty(count), 0
    size = 1 if not measure.tabulated_up_to else (4096 if isinstance(measure, Prepared) else 128)
    if isinstance(measure, Aligning):
        work = np.cumsum(np.multiply(*lengths(), dtype=float)) / (_RUN_SHARE * measure.most_steps)
    while start < count:
        if isinstance(measure, Aligning):
            size = min(size, int(work.searchsorted(work[start] + 1, "right")) - start)
        run, began = slice(start, min(start + size, count)), time.monotonic()
        with blamed(measure):
            found = np.asarray(compute(run), float)
            if found.shape != (run.stop - start,):
                raise ValueError(f"it gave {found.size} distances for {run.stop - start} values")
            if not found.min() >= 0:
                raise ValueError(f"it gave the distance {found.min()}")
        distances[run], start = found, run.stop
        seconds = max(time.monotonic() - began, 1e-6)
        if start < count or seconds > _RUN_SECONDS:
            deadlines.check()
        size = max(1, min(8 * size, int(size / seconds * _RUN_SECONDS)))
    return np.minimum(distances, FARTHEST)


def distances_in_runs(measure: Measure, query: Any, values: Any) -> Floats:
    return in_runs(
        measure,
        len(values),
        lambda run: measure.distances(query, values[run]),
        lambda: (len(query), lengths_of(values)),
    )


def paired_in_runs(measure: Measure, queries: Any, values: Any) -> Floats:
    """The distance from `queries[i]` to `values[i]` for each i, computed by `in_runs`."""
    return in_runs(
        measure,
        len(values),
        lambda run: measure.paired(queries[run], values[run]),
        lambda: (lengths_of(queries), lengths_of(values)),
    )


def lengths_of(values: list[Sized]) -> Ints:
    return np.fromiter(map(len, values), np.int64, len(values))


@contextmanager
def blamed(measure: Measure) -> Iterator[None]:
    """Turns an exception from a plug-in's measure into an error that names the measure.

    An exception from a built-in measure is a bug in Likewise, and passes through unchanged.
    """
    try:
        yield
    except (Error, MemoryError):
        raise
    except Exception as error:
        if type(measure).__module__.startswith(f"{__package__}."):
            raise
        raise FailedPrecondition(
            f"The measure {show(measure.kind)} on {show(measure.attributes[0])} failed: "
            f"{type(error).__name__}: {error}"
        ) from error
