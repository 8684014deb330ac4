"""`likewise train`, `likewise models` and `likewise activate`."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from likewise_server.cli import options
from likewise_server.cli.connection import opened
from likewise_server.cli.options import option
from likewise_server.cli.output import bar, counted, progress, say, say_json, say_table

if TYPE_CHECKING:
    import likewise

SHOWN_WEIGHTS = 20


def train(
    name: options.CaseBaseName,
    learner: Annotated[
        str | None,
        option("--learner", metavar="NAME", help="The learner to use, now and from now on."),
    ] = None,
    profile: options.Profile = None,
    server: options.Server = options.DEFAULT_SERVER,
    as_json: options.Json = False,
) -> None:
    """Learn from all feedback now, and make the result live."""
    with opened(server, name, profile) as cases, progress(f"Training {name}"):
        model = cases.train(learner=learner)
    if as_json:
        say_json(asdict(model))
        return
    source = counted(model.feedback_count, "feedback item")
    say(f"Model {model.version} is live. The {model.learner} learner made it from {source}.")
    _say_weights(model)


def models(
    name: options.CaseBaseName,
    profile: options.Profile = None,
    server: options.Server = options.DEFAULT_SERVER,
    as_json: options.Json = False,
) -> None:
    """List the models, and show the live one's weights."""
    with opened(server, name, profile) as cases:
        stored = cases.models()
    if as_json:
        say_json([asdict(model) for model in stored])
        return
    if not stored:
        say("There is no model yet. The first cases bring one.")
        return
    say_table(
        ["version", "state", "learner", "feedback", "score", "reason"],
        (
            [
                str(model.version),
                _state(model),
                model.learner or "-",
                f"{model.feedback_count:,}",
                "-" if model.score is None else f"{model.score:.0%}",
                model.reason,
            ]
            for model in stored
        ),
        wrap=True,
    )
    for model in stored:
        if model.active:
            _say_weights(model)


def activate(
    name: options.CaseBaseName,
    version: Annotated[int, typer.Argument(metavar="VERSION", help="As `models` lists it.")],
    profile: options.Profile = None,
    server: options.Server = options.DEFAULT_SERVER,
    as_json: options.Json = False,
) -> None:
    """Bring a model back, and pin it until the next `train`."""
    with opened(server, name, profile) as cases:
        model = cases.activate(version)
    if as_json:
        say_json(asdict(model))
        return
    say(f"Model {model.version} is live, and pinned until you run `likewise train`.")
    _say_weights(model)


def _state(model: "likewise.Model") -> str:
    if model.active:
        return "pinned" if model.pinned else "live"
    return "" if model.accepted else "rejected"


def _say_weights(model: "likewise.Model") -> None:
    weights = sorted(model.weights.items(), key=lambda item: -item[1])
    rows = [
        [measure, f"{weight:.3f}", bar(weight / weights[0][1])]
        for measure, weight in weights[:SHOWN_WEIGHTS]
    ]
    if others := weights[SHOWN_WEIGHTS:]:
        rows.append([f"({len(others)} more)", f"{sum(weight for _, weight in others):.3f}", ""])
    say()
    say_table([f"measures of model {model.version}", "weight", ""], rows)
    if model.score is not None and model.starting_score is not None:
        say()
        say(
            f"It gets {model.score:.0%} of held-out answers right; "
            f"the starting weights get {model.starting_score:.0%}."
        )
