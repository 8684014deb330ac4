"""What each feedback item says, as comparisons of two pairs of cases."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from likewise_server.engine.feedback_items import Item, Pair, Pick, Triplet
from likewise_server.kernels.arrays import Floats
from likewise_server.learning.training_set import ANSWER, PICK, SAME

# For each item's id, a row for each of its cases: local distances from the anchor, then signs.
Locals = dict[int, Floats]


class Comparison(NamedTuple):
    """One row of a `TrainingSet`."""

    item: int
    source: str
    kind: int
    near: Floats
    far: Floats
    choice: int = 0  # within the item
    places: tuple[int, int] = (1, 1)


def comparisons_of(
    items: Sequence[Item], local: Locals, random_pairs: Iterator[Floats]
) -> list[Comparison]:
    """Oldest first. No pair of cases serves twice, or chance would pass for evidence."""
    found = [
        *(each for item in items for each in _within(item, local[item.id])),
        *_between_pairs(items, local, random_pairs),
        *_against_refusals(items, local, random_pairs),
    ]
    return sorted(found, key=lambda each: each.item)


def _within(item: Item, local: Floats) -> Iterator[Comparison]:
    said = item.judgement
    is_same = isinstance(said, Triplet) and said.answer == "same"
    kind = PICK if isinstance(said, Pick) else SAME if is_same else ANSWER
    for choice, (near, rivals) in enumerate(said.choices()):
        for far in rivals:
            places = (near + 1, far + 1) if kind == PICK else (1, 1)
            yield Comparison(item.id, item.source, kind, local[near], local[far], choice, places)


def _between_pairs(
    items: Sequence[Item], local: Locals, random_pairs: Iterator[Floats]
) -> Iterator[Comparison]:
    """A similar pair is closer than a dissimilar one, of its own source first. While all pairs
    are of one kind, random ones stand in for the other."""
    pairs = [(i, i.judgement.similar) for i in items if isinstance(i.judgement, Pair)]
    if len({is_similar for _, is_similar in pairs}) == 1:
        matches = [(item, is_similar, next(random_pairs)) for item, is_similar in pairs]
    else:
        matches = [(i, is_similar, local[rival.id][0]) for i, is_similar, rival in _matched(pairs)]
    for item, is_similar, other in matches:
        own = local[item.id][0]
        yield Comparison(
            item.id, item.source, ANSWER, *((own, other) if is_similar else (other, own))
        )


def _matched(pairs: list[tuple[Item, bool]]) -> Iterator[tuple[Item, bool, Item]]:
    """Each with the latest earlier one of the other kind that is still free."""
    for is_by_source in (True, False):
        free: defaultdict[tuple[str, bool], list[Item]] = defaultdict(list)
        for item, is_similar in pairs:
            source = item.source if is_by_source else ""
            if rivals := free[source, not is_similar]:
                yield item, is_similar, rivals.pop()
            else:
                free[source, is_similar].append(item)
        left = ((item, is_similar) for (_, is_similar), own in free.items() for item in own)
        pairs = sorted(left, key=lambda pair: pair[0].id)


def _against_refusals(
    items: Sequence[Item], local: Locals, random_pairs: Iterator[Floats]
) -> Iterator[Comparison]:
    """Where none would do, a hit is farther than one that was picked at its place in another list.

    Each pick serves once, its own source's first. With no pick at all, a random pair stands in.
    """
    picks = [(i, i.judgement) for i in items if isinstance(i.judgement, Pick)]
    unused: defaultdict[str, list[tuple[int, int]]] = defaultdict(list)
    for item, said in reversed(picks):
        if said.picked:
            unused[item.source].append((item.id, said.cases.index(said.picked[-1])))
    has_any = bool(unused)
    for item in (item for item, said in picks if not said.picked):
        if not has_any:
            yield Comparison(item.id, item.source, PICK, next(random_pairs), local[item.id][0])
        elif unused:
            source = item.source if item.source in unused else next(iter(unused))
            other, place = unused[source].pop()
            if not unused[source]:
                del unused[source]
            refused = local[item.id][min(place, len(item.cases) - 1)]
            yield Comparison(item.id, item.source, PICK, local[other][place], refused)
