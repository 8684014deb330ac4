"""`likewise evaluate`."""

import random
from contextlib import suppress
from dataclasses import asdict
from itertools import islice
from statistics import mean
from typing import TYPE_CHECKING, Any

from likewise_server.cli import options
from likewise_server.cli.connection import connected
from likewise_server.cli.terminal import verdicts
from likewise_server.cli.terminal.output import (
    command_line,
    counted,
    progress,
    say,
    say_json,
    say_paragraph,
    say_table,
)
from likewise_server.cli.terminal.weights import say_weights

if TYPE_CHECKING:
    import likewise

_ANCHORS = 100
_SCANNED = 10_000


def evaluate(
    name: options.CaseBaseName,
    profile: options.Profile = None,
    server: options.Server = options.DEFAULT_SERVER,
    as_json: options.Json = False,
) -> None:
    """Say whether learning helped, whether more answers would, and which learner to use."""
    with connected(server) as client, progress(f"Evaluating {name}"):
        default = client[name]
        cases = default.profile(profile) if profile else default
        live, stored = cases.model(), cases.models()
        start: dict[str, Any]
        if profile in (None, "default"):
            starting_weights = _schema_weights(default)
            start = {"weights": starting_weights}
        else:
            followed = default.model()
            starting_weights, start = followed.weights, {"model": followed.version}
        moved, question = _top_ten_moved(cases, live.version, start), _next_question(cases)
        comparison = _comparison(cases)
    rejected = [model for model in stored if not model.accepted and model.version > live.version]
    if as_json:
        say_json(
            {
                "verdict": verdicts.verdict(live),
                "top_ten_moved": moved,
                "settled": question and question.settled,
                "rejected": [model.version for model in rejected],
                "starting_weights": starting_weights,
                "model": asdict(live),
                "learners": comparison and asdict(comparison),
            }
        )
        return
    say_paragraph(f"Model {live.version} is live. {live.reason}")
    verdicts.say_flags(live)
    if rejected:
        newer = counted(len(rejected), "newer model")
        say_paragraph(
            f"{newer} did not go live. Model {rejected[-1].version}: {rejected[-1].reason}"
        )
    say()
    verdicts.say_score(live)
    if moved is not None:
        say()
        say("How much of a case's top ten is new, beside that of the starting weights:")
        say(f"  moved             {verdicts.meter(moved)}")
    if question:
        say("How much of a top ten all weights that fit the feedback agree on:")
        say(f"  settled           {verdicts.meter(question.settled)}")
        say(f"  {verdicts.advice(question.settled, question.feedback_count)}")
    say()
    say_weights("measure", live.weights, live.intervals, starting_weights)
    if comparison:
        target = [name, "--profile", profile] if profile else [name]
        _say_comparison(comparison, live, command_line("train", *target, server=server))


def _comparison(cases: "likewise.CaseBase") -> "likewise.Comparison | None":
    import likewise

    try:
        return cases.compare_learners()
    except likewise.FailedPrecondition:  # neither enough feedback nor solutions
        return None


def _say_comparison(found: "likewise.Comparison", live: "likewise.Model", train: str) -> None:
    rows = [["(starting weights)", verdicts.meter(found.starting_score), ""]]
    for one in found.standings:
        gain = f"{one.gain:+.3f} ± {one.gain_error:.3f}" if one.gain else ""
        rows.append([one.learner, verdicts.meter(one.score), gain])
    say()
    gains = "gain over bayes" if found.data == "feedback" else ""
    say_table(["learner", f"held-out {found.data} right", gains], rows)
    say()
    if found.recommended is None:
        say("No learner beats the starting weights.")
    elif found.recommended == live.learner:
        say(f"Keep {live.learner}: no other learner is clearly better.")
    else:
        say(f"Use {found.recommended}: {train} --learner {found.recommended}")


def _schema_weights(cases: "likewise.CaseBase") -> dict[str, float]:
    measures = cases.schema().get("measures", {})
    weights = {name: measure.get("weight", 1) for name, measure in measures.items()}
    total = sum(weights.values()) or 1
    return {name: weight / total for name, weight in weights.items()}


def _top_ten_moved(cases: "likewise.CaseBase", version: int, start: dict[str, Any]) -> float | None:
    """The mean share of the model's hits that the starting weights miss, on a seeded sample."""
    import likewise

    id_column = cases.info().id_column
    ids = [case[id_column] for case in islice(cases.scan(), _SCANNED)]
    shares = []
    for anchor in random.Random(0).sample(ids, min(_ANCHORS, len(ids))):
        with suppress(likewise.InvalidArgument, likewise.NotFound):  # it is empty, or gone
            now = {hit.id for hit in cases.retrieve(like=anchor, fields=[], model=version)}
            before = {hit.id for hit in cases.retrieve(like=anchor, fields=[], **start)}
            shares += [len(now - before) / len(now)] if now else []
    return mean(shares) if shares else None


def _next_question(cases: "likewise.CaseBase") -> "likewise.Question | None":
    import likewise

    try:
        return cases.ask()
    except likewise.FailedPrecondition:  # too few cases, or nothing left to ask
        return None
