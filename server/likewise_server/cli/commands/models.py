"""`likewise train`, `learners`, `models`, `activate`, `keep` and `weights`."""

from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from likewise_server.cli import options, terms
from likewise_server.cli.connection import opened
from likewise_server.cli.files import case_files, model_files
from likewise_server.cli.options import option
from likewise_server.cli.terminal import evaluations, verdicts
from likewise_server.cli.terminal.output import (
    bar,
    confirm_replacing,
    progress,
    say,
    say_json,
    say_paragraph,
    say_table,
)
from likewise_server.cli.terminal.weights import say_weights
from likewise_server.errors import InvalidArgument
from likewise_server.reports.formatting import counted

if TYPE_CHECKING:
    import likewise

SHOWN_MODELS = 8

Version = Annotated[int, typer.Argument(metavar="VERSION", help="As `models` lists it.")]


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
    """Learn from the feedback or the solved cases now, and make the result live."""
    with opened(server, name, profile) as cases:
        with progress(f"Training {name}"):
            model = cases.train(learner=learner)
        if as_json:
            say_json(asdict(model))
            return
        learned = f"The {model.learner} learner {verdicts.origin(model)}."
        say_paragraph(f"Model {model.version} is live. {learned}")
        if not model.feedback_count:  # Without feedback, the reason says what the model came from.
            say_paragraph(model.reason)
        if model.solved_count:
            _say_errors(cases, model, server)
    _say_weights(model)


def learners(
    name: options.CaseBaseName,
    server: options.Server = options.DEFAULT_SERVER,
    as_json: options.Json = False,
) -> None:
    """List the learners that `train --learner` takes."""
    with opened(server, name) as cases:
        described = cases.learners()
    if as_json:
        say_json(described)
    else:
        say_table(["learner", "what it learns"], described.items(), wrap=True)


def models(
    name: options.CaseBaseName,
    every: Annotated[
        bool, option("--all", help="List every stored model, and why it went live or not.")
    ] = False,
    export: Annotated[
        Path | None,
        option(
            "--export",
            metavar="FILE",
            help="Write the live model, for `weights --file`, `--schema` or `match`.",
        ),
    ] = None,
    yes: options.Yes = False,
    profile: options.Profile = None,
    server: options.Server = options.DEFAULT_SERVER,
    as_json: options.Json = False,
) -> None:
    """List the models, and show the live one's weights."""
    with opened(server, name, profile) as cases:
        if export:
            if not yes:
                confirm_replacing(export)
            version = model_files.export(cases, export)
            if as_json:
                say_json({"version": version, "file": str(export)})
            else:
                say(f"Wrote model {version} to {export}.")
            return
        stored = cases.models()
    if as_json:
        say_json([asdict(model) for model in stored])
        return
    if not stored:
        say("There is no model yet. The first cases bring one.")
        return
    latest = stored[-SHOWN_MODELS:]
    shown = [model for model in stored if every or model.active or model.kept or model in latest]
    solved = ["solved"] if any(model.solved_count for model in shown) else []
    say_table(
        ["version", "state", "learner", *solved, "feedback", "start", "score", ""],
        (
            [
                str(model.version),
                _state(model),
                model.learner or "-",
                *(f"{model.solved_count:,}" for _ in solved),
                f"{model.feedback_count:,}",
                "-" if model.starting_score is None else f"{model.starting_score:.0%}",
                "-" if model.score is None else f"{model.score:.0%}",
                bar(model.score or 0, length=10, shaded_to=model.score is not None),
            ]
            for model in shown
        ),
    )
    if len(shown) < len(stored):
        say(f"Not shown: {counted(len(stored) - len(shown), 'older model')}; use --all.")
    say()
    for model in shown:
        if every or model.active or not model.accepted:
            say_paragraph(f"Model {model.version}: {model.reason}")
    for model in stored:
        if model.active:
            verdicts.say_flags(model)
            _say_weights(model)


def activate(
    name: options.CaseBaseName,
    version: Version,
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


def keep(
    name: options.CaseBaseName,
    version: Version,
    release: Annotated[bool, option("--release", help="Stop protecting it.")] = False,
    profile: options.Profile = None,
    server: options.Server = options.DEFAULT_SERVER,
    as_json: options.Json = False,
) -> None:
    """Protect a model from being pruned."""
    with opened(server, name, profile) as cases:
        model = cases.keep(version, keep=not release)
    if as_json:
        say_json(asdict(model))
    else:
        say(f"Model {model.version} is {'kept' if model.kept else 'no longer kept'}.")


def weights(
    name: options.CaseBaseName,
    values: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="MEASURE=X",
            help="A measure that is left out weighs 0. With none, the live weights are shown.",
        ),
    ] = None,
    file: Annotated[
        Path | None,
        option("--file", metavar="FILE", help="Take the model that `models --export` wrote."),
    ] = None,
    profile: options.Profile = None,
    server: options.Server = options.DEFAULT_SERVER,
    as_json: options.Json = False,
) -> None:
    """Set the weights by hand, and pin them until the next `train`.

    For example: likewise weights cars price=3 make=1
    """
    given = terms.parse_weights(values)
    if given and file:
        raise InvalidArgument("Give either weights or --file.")
    with opened(server, name, profile) as cases:
        if file:
            model = cases.import_model(case_files.given_schema(file))
        else:
            model = cases.set_weights(given) if given else cases.model()
    if as_json:
        say_json(asdict(model))
        return
    if given or file:
        say(f"Model {model.version} is live, and pinned until you run `likewise train`.")
        say()
    most_rows = len(model.weights)
    say_weights(
        f"measures of model {model.version}", model.weights, model.intervals, None, most_rows
    )


def _state(model: "likewise.Model") -> str:
    states = {
        "pinned" if model.pinned else "live": model.active,
        "rejected": not (model.accepted or model.active),
        "stale": model.stale,
        "kept": model.kept,
    }
    return ", ".join(state for state, holds in states.items() if holds)


def _say_errors(cases: "likewise.CaseBase", model: "likewise.Model", server: str) -> None:
    import likewise

    with suppress(likewise.FailedPrecondition):  # there are too few solved cases
        with progress("Evaluating"):
            report = cases.evaluate(model=model.version)
        say()
        for line in evaluations.error_lines(report, cases.schema()["solution"], cases.name, server):
            say(line)


def _say_weights(model: "likewise.Model") -> None:
    say()
    say_weights(f"measures of model {model.version}", model.weights, model.intervals)
    if model.feedback_count:
        say()
        verdicts.say_score(model)
