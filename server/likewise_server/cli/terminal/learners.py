"""How the learners compare, and which to use."""

from typing import TYPE_CHECKING

from likewise_server.cli.terminal import evaluations, verdicts
from likewise_server.cli.terminal.output import say, say_paragraph, say_table

if TYPE_CHECKING:
    import likewise


def say_by_error(found: "likewise.Comparison", live: "likewise.Model", train: str) -> None:
    """Prints each learner's error on solved cases. `train` is the command to suggest for
    training.
    """
    errors = {"(starting weights)": found.starting_error or 0.0}
    errors |= {one.learner: one.error for one in found.standings if one.error is not None}
    if len(errors) == 1:
        say("No learner can learn from these solutions.")
        return
    say("Each learner's error, tried afresh on held-out cases:")
    spelt = evaluations.spelt(errors.values(), found.metric)
    say_table(["learner", "error"], zip(errors, spelt, strict=True))
    say()
    _recommend(found, live, train)


def say_by_feedback(
    found: "likewise.Comparison", live: "likewise.Model", train: str, *, has_solution: bool
) -> None:
    """Prints how well each learner predicts feedback. This says nothing about predicting
    solutions.
    """
    if found.recommended is None:
        say("No learner can beat the starting weights on feedback that could well be chance.")
        return
    rows = [["(starting weights)", verdicts.meter(found.starting_score), ""]]
    for one in found.standings:
        gain = f"{one.gain:+.3f} ± {one.gain_error:.3f}" if one.gain else ""
        rows.append([one.learner, verdicts.meter(one.score), gain])
    say_table(["learner", "held-out feedback right", "gain over bayes"], rows)
    say()
    if not has_solution:
        _recommend(found, live, train)
        return
    say_paragraph(f"By the feedback alone, whatever the error, the choice is {found.recommended}.")
    if live.learner != "solutions":
        say(f"To learn from the solved cases too: {train} --learner solutions")


def _recommend(found: "likewise.Comparison", live: "likewise.Model", train: str) -> None:
    if found.recommended is None:
        say("No learner clearly beats the starting weights.")
    elif found.recommended == live.learner:
        say(f"Keep {live.learner}: no other learner is clearly better.")
    else:
        say(f"Use {found.recommended}: {train} --learner {found.recommended}")
