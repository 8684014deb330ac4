"""From sending an answer to holding the next question, on a million cases."""

from collections.abc import Iterator

import numpy as np

import likewise
from benchmarks.report import Row, duration, times

_TARGET_SECONDS = 0.1


def run() -> Iterator[Row]:
    random = np.random.default_rng(0)
    # Uniform noise is the index's worst case.
    table = {f"x{column}": random.random(1_000_000) for column in range(16)}
    hidden = dict(zip(table, random.random(16), strict=True))
    with likewise.testing.server() as client:
        cases = client.create("noise", table)
        asked = [cases.ask()]

        def answer_and_ask(_: int) -> None:
            question = asked[-1]
            anchor = question.cases[question.anchor]
            left, right = (
                sum(weight * abs(case[name] - anchor[name]) for name, weight in hidden.items())
                for case in (question.cases[question.left], question.cases[question.right])
            )
            cases.feedback([question.answer("left" if left < right else "right")])
            asked.append(cases.ask())

        spent = times(answer_and_ask, range(100))
    for name, share in (("median", 0.5), ("95th percentile", 0.95)):
        seconds = float(np.quantile(spent, share))
        work = f"answer to next question, 1M x 16, {name} of 100"
        yield Row(work, duration(seconds), "", "", "100 ms", seconds <= _TARGET_SECONDS)
