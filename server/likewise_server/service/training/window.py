"""Which feedback is learned from, once there is more than bounded time allows."""

from collections import Counter
from collections.abc import Sequence

from likewise_server.engine.feedback_items import Item, Pick

MOST_COMPARISONS = 10_000  # of picks, and as many of all other feedback
STRIDE = 64  # items. The window moves so many at once, so most training sets extend the one before.


def fair_share(feedback: Sequence[Item]) -> list[Item]:
    """The latest answers of every source, oldest first. Those that said the most are cut first."""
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
