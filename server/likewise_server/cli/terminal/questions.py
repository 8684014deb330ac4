"""A question as one screen: three cases side by side, then the weights."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from likewise_server.cli.terminal import keys, verdicts
from likewise_server.cli.terminal.output import (
    GAP,
    cut,
    say,
    say_table,
    screen_height,
    screen_width,
    text_width,
)
from likewise_server.cli.terminal.weights import Weights, say_weights
from likewise_server.reports.formatting import brief, counted

if TYPE_CHECKING:
    import likewise

_WEIGHT_ROWS = 5
# The lines that hold no attribute or weight: titles, gaps, the page number, the "Settled" meter,
# the legend of keys and the cursor's line.
_OTHER_LINES = 8
_LONGEST_NAME = 24


def say_question(
    question: "likewise.Question",
    attributes: list[str],
    before: Weights | None,
    page: int,
    remark: str,
) -> None:
    """Prints the question with one page of its attributes. Pages wrap around after the last.

    `before` holds the weights from before the last answer, to show how they have changed.
    """
    left, anchor, right = (
        question.cases[id_] for id_ in (question.left, question.anchor, question.right)
    )
    page_rows = max(screen_height() - _OTHER_LINES - min(len(question.weights), _WEIGHT_ROWS), 3)
    pages = -(-len(attributes) // page_rows)
    differing_names = {name for name in attributes if left.get(name) != right.get(name)}
    if pages > 1:
        attributes = sorted(attributes, key=lambda name: name not in differing_names)
    page %= pages

    name_width = min(max(map(text_width, ["attribute", *attributes])), _LONGEST_NAME)
    width = max((screen_width() - name_width) // 3 - GAP, 8)
    titles = (
        f"  left: {question.left}",
        f"  anchor: {question.anchor}",
        f"  right: {question.right}",
    )
    say(f"Question {question.feedback_count + 1}: which is more like the anchor? {remark}".strip())
    say_table(
        ["attribute".ljust(name_width), *(cut(title, width).ljust(width) for title in titles)],
        (
            [
                cut(name, name_width),
                cut(_marked(left, anchor, name), width),
                cut(f"  {brief(anchor.get(name))}", width),
                cut(_marked(right, anchor, name), width),
            ]
            for name in attributes[page * page_rows : (page + 1) * page_rows]
        ),
    )
    differing = f"Left and right differ in {counted(len(differing_names), 'attribute')}."
    paging = f" Page {page + 1} of {pages}. {differing}" if pages > 1 else ""
    say(f"* is unlike the anchor.{paging}")
    say()
    say_progress(question, before)
    say(keys.LEGEND)


def say_progress(question: "likewise.Question", before: Weights | None) -> None:
    """Prints the weights that the answers so far suggest, and how settled they are."""
    say_weights("measure", question.weights, question.intervals, before, _WEIGHT_ROWS)
    say(f"Settled {verdicts.meter(question.settled)}  {question.advice}")


def _marked(case: Mapping[str, Any], anchor: Mapping[str, Any], name: str) -> str:
    return f"{' ' if case.get(name) == anchor.get(name) else '*'} {brief(case.get(name))}"
