"""`likewise evaluate`."""

import random
from contextlib import suppress
from dataclasses import asdict
from itertools import islice
from statistics import mean
from typing import TYPE_CHECKING, Annotated, Any

from likewise_server.cli import options
from likewise_server.cli.connection import connected
from likewise_server.cli.files import query_files
from likewise_server.cli.options import option
from likewise_server.cli.terminal import evaluations, learners, verdicts
from likewise_server.cli.terminal.output import (
    command_line,
    counted,
    progress,
    say,
    say_json,
    say_paragraph,
)
from likewise_server.cli.terminal.weights import say_weights
from likewise_server.errors import InvalidArgument
from likewise_server.files.settings import AUTOMATIC, Settings

if TYPE_CHECKING:
    import likewise

_ANCHORS = 100
_SCANNED = 10_000
_DEFAULT_K = 10
_SOURCES_SHOWN = 10


@options.reads_files
def evaluate(
    name: options.CaseBaseName,
    file: options.QueryFile = None,
    relevant: Annotated[
        str | None,
        option("--relevant", metavar="COLUMN", help="The file's column of the ids to be found."),
    ] = None,
    k: Annotated[
        int | None, option("-k", metavar="N", help="The hits of each query to score: 10.")
    ] = None,
    coverage: Annotated[
        float,
        option("--coverage", metavar="SHARE", help="That of the intervals or candidates to check."),
    ] = options.DEFAULT_COVERAGE,
    settings: Settings = AUTOMATIC,
    profile: options.Profile = None,
    server: options.Server = options.DEFAULT_SERVER,
    as_json: options.Json = False,
) -> None:
    """Say how well the model does, whether learning helped, and which learner to use."""
    if (file or relevant or k is not None) and not (file and relevant):
        raise InvalidArgument(
            "To score queries, give their --file, and as --relevant its column of the ids that "
            "each should find."
        )
    with connected(server) as client:
        default = client[name]
        cases = default.profile(profile) if profile else default
        if file and relevant:
            k = _DEFAULT_K if k is None else k
            report = query_files.evaluate(cases, file, relevant, k, settings)
            if as_json:
                say_json({"k": k, "report": asdict(report)})
            else:
                evaluations.say_relevance(report, k)
            return
        followed = None if profile in (None, "default") else default.model()
        if as_json:
            say_json(_as_json(cases, followed, coverage))
        else:
            target = [name, "--profile", profile] if profile else [name]
            _say_all(cases, followed, coverage, command_line("train", *target, server=server))


def _as_json(
    cases: "likewise.CaseBase", followed: "likewise.Model | None", coverage: float
) -> dict[str, Any]:
    import likewise

    live, report = cases.model(), None
    with suppress(likewise.FailedPrecondition):  # too few solved cases
        if cases.schema().get("solution"):
            report = cases.evaluate(coverage=coverage, model=live.version)
    question, comparison = _next_question(cases), _comparison(cases)
    return {
        "verdict": report.verdict if report and live.solved_count else live.verdict,
        "top_ten_moved": _top_ten_moved(cases, live.version, followed),
        "sources": [asdict(source) for source in cases.sources()],
        "settled": question and question.settled,
        "rejected": [model.version for model in _rejected(cases, live)],
        "starting_weights": _starting_weights(cases, followed),
        "model": asdict(live),
        "learners": comparison and asdict(comparison),
        "report": report and asdict(report),
    }


def _say_all(
    cases: "likewise.CaseBase", followed: "likewise.Model | None", coverage: float, train: str
) -> None:
    """Prints each part as it comes, since comparing the learners takes longest."""
    info, live = cases.info(), cases.model()
    solution = info.schema.get("solution")
    if solution:
        _say_report(cases, live, solution, coverage)
        say()
    _say_live(live, _rejected(cases, live))
    if info.answer_count or live.feedback_count or not solution:
        say()
        verdicts.say_score(live)
        _say_sources(cases)
        _say_teaching(cases, live, followed)
    say()
    say_weights("measure", live.weights, live.intervals, _starting_weights(cases, followed))
    with progress("Comparing the learners"):
        comparison = _comparison(cases)
    if comparison and comparison.metric:
        say()
        learners.say_by_error(comparison, live, train)
    elif comparison and comparison.data == "feedback":
        say()
        learners.say_by_feedback(comparison, live, train, has_solution=bool(solution))


def _say_report(
    cases: "likewise.CaseBase", live: "likewise.Model", solution: str, coverage: float
) -> None:
    import likewise

    try:
        with progress("Predicting held-out cases"):
            report = cases.evaluate(coverage=coverage, model=live.version)
    except likewise.FailedPrecondition as error:  # too few solved cases
        say_paragraph(str(error))
    else:
        evaluations.say_report(report, solution, coverage)


def _say_live(live: "likewise.Model", rejected: "list[likewise.Model]") -> None:
    say_paragraph(f"Model {live.version} is live, and has {verdicts.origin(live)}.")
    say_paragraph(live.reason)
    verdicts.say_flags(live)
    if rejected:
        newer = counted(len(rejected), "newer model")
        say_paragraph(
            f"{newer} did not go live. Model {rejected[-1].version}: {rejected[-1].reason}"
        )


def _say_sources(cases: "likewise.CaseBase") -> None:
    with progress("Judging the sources"):
        sources = sorted(cases.sources(), key=lambda one: (not one.discounted, -one.count))
    if len(sources) > 1:
        say()
        verdicts.say_sources(sources[:_SOURCES_SHOWN])
    if len(sources) > _SOURCES_SHOWN:
        say(f"`likewise sources` lists all {len(sources):,}.")


def _say_teaching(
    cases: "likewise.CaseBase", live: "likewise.Model", followed: "likewise.Model | None"
) -> None:
    with progress(f"Evaluating {cases.name}"):
        moved, question = _top_ten_moved(cases, live.version, followed), _next_question(cases)
    if moved is not None:
        say()
        say("How much of a case's top ten is new, beside that of the starting weights:")
        say(f"  moved             {verdicts.meter(moved)}")
    if question:
        say("How much of a top ten all weights that fit the feedback agree on:")
        say(f"  settled           {verdicts.meter(question.settled)}")
        say(f"  {verdicts.advice(question.settled, question.feedback_count)}")


def _rejected(cases: "likewise.CaseBase", live: "likewise.Model") -> "list[likewise.Model]":
    return [one for one in cases.models() if not one.accepted and one.version > live.version]


def _comparison(cases: "likewise.CaseBase") -> "likewise.Comparison | None":
    import likewise

    try:
        return cases.compare_learners()
    except likewise.FailedPrecondition:  # neither enough feedback nor solutions
        return None


def _starting_weights(
    cases: "likewise.CaseBase", followed: "likewise.Model | None"
) -> dict[str, float]:
    """Those of the default profile's model that a profile follows, or else the schema's."""
    if followed:
        return followed.weights
    from likewise_server.measures.declared import attributes_read

    schema = cases.schema()
    weights = {
        name: measure.get("weight", 1)
        for name, measure in schema.get("measures", {}).items()
        if attributes_read(name, measure)[0] not in schema.get("ignore", ())
    }
    total = sum(weights.values()) or 1
    return {name: weight / total for name, weight in weights.items()}


def _top_ten_moved(
    cases: "likewise.CaseBase", version: int, followed: "likewise.Model | None"
) -> float | None:
    """The mean share of the model's hits that the starting weights miss, on a seeded sample."""
    import likewise

    start: dict[str, Any] = (
        {"model": followed.version} if followed else {"weights": _starting_weights(cases, None)}
    )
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
