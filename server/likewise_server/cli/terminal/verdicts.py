"""Words and meters that say whether learning helped, and whether more feedback is needed."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from likewise_server.cli.terminal.output import bar, say, say_paragraph, say_table
from likewise_server.reports.formatting import counted

if TYPE_CHECKING:
    import likewise


def origin(model: "likewise.Model") -> str:
    """What a model learned from, such as "learned from 2,930 solved cases and 5 feedback items"."""
    counts = {"solved case": model.solved_count, "feedback item": model.feedback_count}
    sources = " and ".join(counted(count, noun) for noun, count in counts.items() if count)
    return f"learned from {sources}" if sources else "learned nothing"


def say_score(model: "likewise.Model") -> None:
    """Prints the verdict on a model's feedback, and the figures behind it."""
    say_paragraph(model.summary)
    if model.feedback_count and model.evidence is not None:
        say("How sure it is that the feedback is more than chance:")
        say(f"  evidence          {meter(model.evidence)}")
    if model.score is None or model.starting_score is None or model.verdict == "nothing":
        return
    say(f"Held-out answers predicted, from {counted(model.feedback_count, 'feedback item')}:")
    say(f"  learned weights   {meter(model.score)}")
    say(f"  starting weights  {meter(model.starting_score)}")


def say_sources(sources: "Sequence[likewise.Source]") -> None:
    rows = (
        [s.name or "(no name)", f"{s.count:,}", meter(s.reliability), "discounted" * s.discounted]
        for s in sources
    )
    say_table(["source", "answers", "reliability", ""], rows)
    if any(source.discounted for source in sources):
        say_paragraph(
            "A discounted source gives feedback that could be chance, or is contrary to the "
            "others'. Learning leaves out all or most of it, and judges it anew each time."
        )


def meter(share: float) -> str:
    """Formats a share as a percentage followed by a bar."""
    return f"{share:4.0%} {bar(share, shaded_to=1)}"


def say_flags(model: "likewise.Model") -> None:
    """Prints a warning for whatever keeps the live model from following the feedback."""
    if model.training_failure:
        say_paragraph(f"The latest training failed. {model.training_failure}")
    if model.pinned:
        say(f"Model {model.version} is pinned: feedback changes nothing until `likewise train`.")
    if model.stale:
        say(f"Model {model.version} is stale: it learned from feedback that was deleted since.")
