"""Chooses the window of feedback to learn from, which bounds the time that training takes."""

from collections import Counter
from collections.abc import Sequence

from likewise_server.engine.feedback_items import Item, Pick

MOST_COMPARISONS = 10_000  # this many from picks, and as many from all other feedback
# The window moves by this many items at once. So a training set usually extends the previous one,
# whose cached posterior can be reused.
STRIDE = 64


def fair_share(feedback: Sequence[Item]) -> list[Item]:
    """Returns the latest answers of every source, oldest first.

    If there are too many, the sources that gave the most answers lose their older answers first.
    """
    said: Counter[tuple[bool, str]] = Counter()
    ranked = []
    for item in reversed(feedback):
        key = isinstance(item.judgement, Pick), item.source
        if item.is_answer and said[key] < MOST_COMPARISONS:
            size = sum(len(rivals) for _, rivals in item.judgement.choices()) or 1
            ranked.append((said[key], -item.id, size, item))
            said[key] += size
    taken, window = [0, 0], []
    for *_, size, item in sorted(ranked):
        is_pick = isinstance(item.judgement, Pick)
        if taken[is_pick] < MOST_COMPARISONS:
            taken[is_pick] += size
            window.append(item)
    return sorted(window, key=lambda item: item.id)


def without_repeats(items: Sequence[Item]) -> list[Item]:
    """Keeps only the first time that a source picked the same hits from the same list.

    People click a hit again after going back to the list, which is no further evidence.
    """
    firsts: dict[object, Item] = {}
    for item in items:
        key: object = item.id
        if isinstance(said := item.judgement, Pick):
            shown = frozenset(zip(item.cases, item.seen[1:], strict=True))
            key = item.source, item.anchor, item.seen[0], frozenset(said.picked), shown
        firsts.setdefault(key, item)
    return [*firsts.values()]
