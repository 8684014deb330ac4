"""What each feedback item says, as comparisons of two pairs of cases."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from likewise_server.engine.feedback_items import Item, Outcome, Pair, Pick, Triplet
from likewise_server.kernels.arrays import Floats
from likewise_server.learning.training_set import ANSWER, PICK, SAME

# Maps an item's id to an array with a row for each of the item's cases. A row has the case's local
# distances from the anchor, followed by their signs.
Locals = dict[int, Floats]


class Comparison(NamedTuple):
    """One row of a `TrainingSet`."""

    item: int
    source: str
    kind: int
    near: Floats
    far: Floats
    choice: int = 0  # numbers the choices within the item
    places: tuple[int, int] = (1, 1)


def comparisons_of(
    items: Sequence[Item], local: Locals, random_pairs: Iterator[Floats]
) -> list[Comparison]:
    """Returns the comparisons, the oldest first.

    No pair of cases is used twice, since repeats would make random feedback look like evidence.
    """
    found = [
        *(each for item in items for each in _within(item, local[item.id])),
        *_between_pairs(items, local, random_pairs),
        *_between_outcomes(items, local),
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
    """Compares each similar pair with a dissimilar pair, preferably from the same source.

    If the pairs are all similar or all dissimilar, they are compared with random pairs instead.
    """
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


def _between_outcomes(items: Sequence[Item], local: Locals) -> Iterator[Comparison]:
    """Takes a case that helped to be nearer than one that did not.

    Outcomes that are all alike teach nothing: even a hit that failed is nearer than a random case.
    """
    said = [(i, i.judgement.helped) for i in items if isinstance(i.judgement, Outcome)]
    for item, helped, rival in _matched(said):
        pair = local[item.id][0], local[rival.id][0]
        yield Comparison(item.id, item.source, ANSWER, *(pair if helped else pair[::-1]))


def _matched(pairs: list[tuple[Item, bool]]) -> Iterator[tuple[Item, bool, Item]]:
    """Matches each pair with the latest earlier, unmatched pair of the opposite kind."""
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
    """Makes comparisons from picks in which the user chose no hit. Such a refused hit is taken to
    be farther than a hit that was chosen at the same rank in another list.

    Each chosen hit is used once, preferably for a refusal from the same source. If no hit was ever
    chosen, a random pair of cases is used instead.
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
