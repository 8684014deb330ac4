"""What each feedback item says, as comparisons of two pairs of cases."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from likewise_server.arrays import Floats
from likewise_server.engine.feedback_items import Item, Pair, Pick, Triplet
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
    items: Sequence[Item], local: Locals, typical_pair: Callable[[], Floats]
) -> list[Comparison]:
    """Oldest first."""
    found = [
        *(each for item in items for each in _within(item, local[item.id])),
        *_between_pairs(items, local, typical_pair),
        *_against_refusals(items, local, typical_pair),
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
    items: Sequence[Item], local: Locals, typical_pair: Callable[[], Floats]
) -> Iterator[Comparison]:
    """A similar pair is closer than a dissimilar one: of the same source, or else of any, or else
    than a typical pair."""
    ids: defaultdict[tuple[str | None, bool], list[int]] = defaultdict(list)
    turns = []
    for item in items:
        if isinstance(said := item.judgement, Pair):
            turns.append((item, said.similar, len(ids[item.source, said.similar])))
            ids[item.source, said.similar].append(item.id)
            ids[None, said.similar].append(item.id)
    met = set()
    for item, is_similar, turn in reversed(turns):
        rivals = ids[item.source, not is_similar] or ids[None, not is_similar]
        rival = rivals[turn % len(rivals)] if rivals else 0
        if (rival, item.id) not in met:  # counted twice, chance would pass for evidence
            met.add((item.id, rival))
            own, other = local[item.id][0], local[rival][0] if rival else typical_pair()
            near, far = (own, other) if is_similar else (other, own)
            yield Comparison(item.id, item.source, ANSWER, near, far)


def _against_refusals(
    items: Sequence[Item], local: Locals, typical_pair: Callable[[], Floats]
) -> Iterator[Comparison]:
    """Where none would do, a hit is farther than one that was picked at its place in another list.

    Each pick serves once, its own source's first. With no pick at all, a typical pair stands in.
    """
    picks = [(i, i.judgement) for i in items if isinstance(i.judgement, Pick)]
    unused: defaultdict[str, list[tuple[int, int]]] = defaultdict(list)
    for item, said in reversed(picks):
        if said.picked:
            unused[item.source].append((item.id, said.cases.index(said.picked[-1])))
    has_any = bool(unused)
    for item in (item for item, said in picks if not said.picked):
        if not has_any:
            yield Comparison(item.id, item.source, PICK, typical_pair(), local[item.id][0])
        elif unused:
            source = item.source if item.source in unused else next(iter(unused))
            other, place = unused[source].pop()
            if not unused[source]:
                del unused[source]
            refused = local[item.id][min(place, len(item.cases) - 1)]
            yield Comparison(item.id, item.source, PICK, local[other][place], refused)
