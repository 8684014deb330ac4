"""Which of the cases' texts have their embeddings, and which still wait for them."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from likewise_server.cases.strings import Strings
from likewise_server.embeddings import stored
from likewise_server.embeddings.recipes import Recipe
from likewise_server.errors import FailedPrecondition, show
from likewise_server.kernels.arrays import Ints
from likewise_server.measures.embeddings import Embedding
from likewise_server.measures.measure import Measure
from likewise_server.search.index.cases import Cases
from likewise_server.search.index.segment import Segment

# A call computes missing embeddings itself if that takes only a few seconds. This much work is
# about 400 short texts, or 32 long ones.
_WORK_IN_A_CALL = 40_000
# The work for one text is `_LEAST_WORK` plus its bytes, of which `_MOST_WORK` count at most.
_LEAST_WORK, _MOST_WORK = 40, 1200


class Progress(NamedTuple):
    """Of the `total` cases that have a text, `done` have its embedding."""

    done: int
    total: int


def embeddings_among(measures: Iterable[Measure]) -> list[Embedding]:
    return [measure for measure in measures if isinstance(measure, Embedding)]


def progress_of(cases: Cases, measure: Embedding) -> Progress:
    runs, done, total = cases.embeddings.get(measure.recipe, ()), 0, 0
    for pool, places in _in_use(cases, measure):
        done += int(stored.has(runs, stored.digests_of(pool))[places].sum())
        total += len(places)
    return Progress(done, total)


def unstored(cases: Cases, measure: Embedding, most: int) -> list[str]:
    """Up to `most` texts that have no stored embedding yet. The latest writes come first."""
    runs, texts = cases.embeddings.get(measure.recipe, ()), list[str]()
    for pool, places in reversed([*_in_use(cases, measure)]):
        lacking = np.unique(places[~stored.has(runs, stored.digests_of(pool))[places]])
        texts += (pool.recomposed or pool).texts(lacking[: most - len(texts)].tolist())
    return [*dict.fromkeys(texts)]


def of_live_cases(cases: Cases, measures: Iterable[Measure]) -> dict[Recipe, stored.Run]:
    """The stored embeddings that the measures need for the live cases, and no others."""
    wanted: dict[Recipe, dict[str, Embedding]] = {}
    for measure in embeddings_among(measures):
        wanted.setdefault(measure.recipe, {})[measure.attributes[0]] = measure
    kept = {}
    for recipe in wanted.keys() & cases.embeddings.keys():
        used = (each for measure in wanted[recipe].values() for each in _in_use(cases, measure))
        digests = Strings.concat([stored.digests_of(pool).take(places) for pool, places in used])
        digests = digests.take(np.unique(digests.find_all(digests)))
        found, vectors = stored.gather(cases.embeddings[recipe], digests)
        if found.any():
            kept[recipe] = stored.Run(recipe, digests.take(found.nonzero()[0]).data, vectors[found])
    return kept


def is_ready(cases: Cases, measure: Embedding) -> bool:
    """Whether so few embeddings are missing that a call can compute them as it goes."""
    return sum(_work(cases, segment, measure) for segment in cases.segments) <= _WORK_IN_A_CALL


def check_ready(case_base: str, cases: Cases, measures: Mapping[str, Measure]) -> None:
    for name, measure in measures.items():
        if isinstance(measure, Embedding) and not is_ready(cases, measure):
            done, total = progress_of(cases, measure)
            advice = (
                "If a live model has that measure, the rest are under way. Until then, a query "
                "can give it the boost 0."
            )
            raise FailedPrecondition(
                f"Case base {show(case_base)} lacks embeddings for the measure {show(name)}: "
                f"{done:,} of {total:,} texts ({done * 100 // max(total, 1)}%) are done. "
                + stored.obstacles.get(measure.recipe, advice)
            )


def _work(cases: Cases, segment: Segment, measure: Embedding) -> int:
    """Estimates the work of embedding the segment's live texts that have no embedding.

    Every query asks this, so the pool of texts remembers which of them had none the last time.
    """
    column = segment.table.column(measure.attributes[0])
    pool = column.pool
    lacking: list[Ints] = pool.derived.get(
        ("lacking", measure.recipe), lambda: [np.arange(len(pool))]
    )
    if not len(places := lacking[0]):
        return 0
    digests = stored.digests_of(pool).take(places)
    places = lacking[0] = places[~stored.has(stored.everywhere(measure.recipe), digests)]
    live = column.cells[segment.live(cases.revision) & column.present]
    sizes = pool.sizes(places[np.isin(places, live)])
    return int((np.minimum(sizes, _MOST_WORK) + _LEAST_WORK).sum())


def _in_use(cases: Cases, measure: Embedding) -> Iterator[tuple[Strings, Ints]]:
    """Each segment's pool, and the place in it of each live case's text."""
    for segment in cases.segments:
        column = segment.table.column(measure.attributes[0])
        yield column.pool, column.cells[segment.live(cases.revision) & column.present]
