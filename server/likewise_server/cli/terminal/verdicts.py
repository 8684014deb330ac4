"""Whether learning helped, and whether to go on, in words."""

from typing import TYPE_CHECKING

from likewise_server.cli.terminal.output import bar, counted, say, say_paragraph

if TYPE_CHECKING:
    import likewise

FEWEST_SCORED = 20
"""The server scores a model from this many answers on, and on at most `_MOST_SCORED`."""

_MOST_SCORED = 1000
_NEAR_TIES = 0.7
_SETTLED = 0.9
_NEARLY_SETTLED = 0.8


def verdict(model: "likewise.Model") -> str:
    """One of untrained, unscored, better, worse and unclear, against the starting weights."""
    if not model.feedback_count:
        return "untrained"
    if model.score is None or model.starting_score is None:
        return "unscored"
    chance = min(model.feedback_count, _MOST_SCORED) ** -0.5  # two standard errors of a share
    gain = model.score - model.starting_score
    return "better" if gain > chance else "worse" if gain < -chance else "unclear"


def origin(model: "likewise.Model") -> str:
    """Such as "learned from 2,930 solved cases and 5 feedback items"."""
    counts = {"solved case": model.solved_count, "feedback item": model.feedback_count}
    sources = " and ".join(counted(count, noun) for noun, count in counts.items() if count)
    return f"learned from {sources}" if sources else "learned nothing"


def say_score(model: "likewise.Model", *, has_solution: bool = False) -> None:
    """Prints the verdict on a model's feedback, and the scores behind it.

    With a solution, only the error of the predictions says whether learning helped.
    """
    helped = "It" if has_solution else "Learning helped: it"
    say_paragraph(
        {
            "untrained": f"Model {model.version} has learned from no feedback.",
            "unscored": "It is too early to say whether feedback helped: a score needs "
            f'{FEWEST_SCORED} answers other than "same" and "skip".',
            "better": f"{helped} predicts answers better than the starting weights do.",
            "worse": "The starting weights predict these answers better than the learned ones do.",
            "unclear": "These answers show no clear difference from the starting weights.",
        }[verdict(model)]
    )
    if model.score is None or model.starting_score is None:
        return
    say(f"Held-out answers predicted, from {counted(model.feedback_count, 'feedback item')}:")
    say(f"  learned weights   {meter(model.score)}")
    say(f"  starting weights  {meter(model.starting_score)}")
    if model.score < _NEAR_TIES:
        say_paragraph(
            "If the server chose the questions, as in `teach`, a low score is no failure: they "
            "are near-ties, on which any model gets little over 50%. Go by how settled it is."
        )


def advice(settled: float, feedback_count: int) -> str:
    """A few words on when to stop answering."""
    if feedback_count < FEWEST_SCORED or settled < _NEARLY_SETTLED:
        return f"Go on until it stays at {_SETTLED:.0%} or more."
    if settled < _SETTLED:
        return f"Nearly there: stop when it stays at {_SETTLED:.0%}."
    return "If it stays here, you can stop."


def meter(share: float) -> str:
    """A share as a percentage and a bar."""
    return f"{share:4.0%} {bar(share, shaded_to=1)}"


def say_flags(model: "likewise.Model") -> None:
    """Prints what keeps the live model from following the feedback, if anything does."""
    if model.pinned:
        say(f"Model {model.version} is pinned: feedback changes nothing until `likewise train`.")
    if model.stale:
        say(f"Model {model.version} is stale: it learned from feedback that was deleted since.")
