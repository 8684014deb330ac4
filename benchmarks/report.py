"""Timing, and the table that a benchmark prints. A ratio of times is ours over the peer's."""

import statistics
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

_ROUNDS = 5


class Row(NamedTuple):
    work: str
    ours: str
    peer: str
    ratio: str
    target: str = ""
    met: bool | None = None


def duration(seconds: float) -> str:
    for unit, size in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)):
        if seconds >= size or unit == "µs":
            return f"{seconds / size:,.3g} {unit}".replace("1e+03", "1,000")
    raise AssertionError


def faster(work: str, ours: float, peer: str, theirs: float, target: float | None = None) -> Row:
    """A row whose target is to be so many times faster than the peer."""
    ratio = theirs / ours
    goal = (f"within {1 / target:.2g}x", ratio >= target) if target else ()
    return Row(work, duration(ours), f"{peer}: {duration(theirs)}", f"{1 / ratio:.2g}x", *goal)


def within(work: str, ours: float, peer: str, theirs: float, target: float) -> Row:
    """A row whose target is to take at most so many times the peer's time."""
    ratio = ours / theirs
    peer = f"{peer}: {duration(theirs)}"
    return Row(work, duration(ours), peer, f"{ratio:.2f}x", f"within {target:g}x", ratio <= target)


def times(call: Callable[[Any], object], inputs: Iterable[Any]) -> list[float]:
    spent = []
    for given in inputs:
        started = time.perf_counter()
        call(given)
        spent.append(time.perf_counter() - started)
    return spent


def medians(*contestants: tuple[Callable[[Any], object], Sequence[Any]]) -> list[float]:
    """Each one's median time a call. They take turns, so a busy moment slows them all alike."""
    spent: list[list[float]] = [[] for _ in contestants]
    for turn in range(_ROUNDS):
        for own, (call, inputs) in zip(spent, contestants, strict=True):
            own += times(call, inputs[turn::_ROUNDS])
    return [statistics.median(own) for own in spent]


def print_table(title: str, rows: Iterable[Row]) -> None:
    print(f"\n{title}\n\n| work | Likewise | peer | ratio | target |\n|---|---|---|---|---|")
    for *cells, target, met in rows:
        verdict = "" if met is None else (": met" if met else ": **missed**")
        print(f"| {' | '.join(cells)} | {target}{verdict} |", flush=True)
