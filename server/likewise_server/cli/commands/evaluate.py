"""`likewise evaluate`."""

import random
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, replace
from itertools import islice
from pathlib import Path
from statistics import mean
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

from likewise_server.cli import options
from likewise_server.cli.connection import connected
from likewise_server.cli.files import query_files
from likewise_server.cli.options import option
from likewise_server.cli.terminal import evaluations, learners, verdicts
from likewise_server.cli.terminal.output import command_line, progress, say, say_json, say_paragraph
from likewise_server.cli.terminal.weights import say_weights
from likewise_server.errors import InvalidArgument
from likewise_server.files import names
from likewise_server.files.settings import AUTOMATIC, Settings
from likewise_server.reports.formatting import counted

if TYPE_CHECKING:
    import likewise

_ANCHORS = 100
_SCANNED = 10_000
_DEFAULT_K = 10
_SOURCES_SHOWN = 10
_T = TypeVar("_T")


@options.reads_files
def evaluate(
    name: options.CaseBaseName,
    file: options.QueryFile = None,
    relevant: Annotated[
        str | None, option("--relevant COLUMN", "The file's column of the ids to be found.")
    ] = None,
    k: Annotated[int | None, option("-k N", "The hits of each query to score: 10.")] = None,
    test: Annotated[
        Path | None, option("--test FILE", "Score these solved cases, which are not stored.")
    ] = None,
    by: Annotated[
        str | None, option("--by COLUMN", "Give the figures for each of its values, or months.")
    ] = None,
    coverage: Annotated[
        float, option("--coverage SHARE", "That of the intervals or candidates to check.")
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
    if file and (test or by):
        raise InvalidArgument("--test and --by score solved cases, and do not go with --file.")
    with connected(server) as client:
        default = client[name]
        cases = default.profile(profile) if profile else default
        if file and relevant:
            k = _DEFAULT_K if k is None else k
            report = query_files.evaluate(cases, file, relevant, k, settings)
            if as_json:
                say_json({"k": k, "report": _report_json(report)})
            else:
                evaluations.say_relevance(report, k)
            return
        if test or by:
            _say_solved(cases, test, by, coverage, settings, server, as_json)
            return
        followed = None if profile in (None, "default") else default.model()
        if as_json:
            say_json(_as_json(cases, followed, coverage))
        else:
            target = [name, "--profile", profile] if profile else [name]
            _say_all(
                cases, followed, coverage, command_line("train", *target, server=server), server
            )


def _say_solved(
    cases: "likewise.CaseBase",
    test: Path | None,
    by: str | None,
    coverage: float,
    settings: Settings,
    server: str,
    as_json: bool,
) -> None:
    """Prints only the report on solved cases: those of the file `test`, or else held-out ones."""
    info = cases.info()
    by = by and names.match(by, info.schema.get("attributes", {}))
    rows = query_files.solved_cases(info, test, settings) if test else None
    with progress("Predicting"):
        report = cases.evaluate(cases=rows, by=by, coverage=coverage)
    if as_json:
        say_json({"report": _report_json(report)})
        return
    evaluations.say_report(report, info.schema["solution"], coverage, cases.name, server)
    if by:
        say()
        evaluations.say_segments(report, by)


def _report_json(report: "likewise.Report") -> dict[str, Any]:
    """JSON's keys must be text, so what is keyed by a value becomes a list."""
    classes, segments = report.coverage_by_class.items(), report.segments.items()
    return asdict(replace(report, segments={})) | {
        "coverage_by_class": [{"value": value, "coverage": held} for value, held in classes],
        "segments": [{"value": value, "report": _report_json(own)} for value, own in segments],
    }


def _as_json(
    cases: "likewise.CaseBase", followed: "likewise.Model | None", coverage: float
) -> dict[str, Any]:
    live, report = cases.model(), None
    if cases.schema().get("solution"):
        report = _if_possible(lambda: cases.evaluate(coverage=coverage, model=live.version))
    question, comparison = _if_possible(cases.ask), _if_possible(cases.compare_learners)
    return {
        "verdict": report.verdict if report and live.solved_count else live.verdict,
        "top_ten_moved": _top_ten_moved(cases, live.version, followed),
        "sources": [asdict(source) for source in cases.sources()],
        "settled": question and question.settled,
        "rejected": [model.version for model in _rejected(cases, live)],
        "starting_weights": _starting_weights(cases, followed),
        "model": asdict(live),
        "learners": comparison and asdict(comparison),
        "report": report and _report_json(report),
    }


def _say_all(
    cases: "likewise.CaseBase",
    followed: "likewise.Model | None",
    coverage: float,
    train: str,
    server: str,
) -> None:
    """Prints the evaluation part by part, so that most of it shows before the slow last part.

    `followed` is the default profile's model, if another profile is being evaluated.
    """
    info, live = cases.info(), cases.model()
    solution = info.schema.get("solution")
    if solution:
        _say_report(cases, live, solution, coverage, server)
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
        comparison = _if_possible(cases.compare_learners)
    if comparison and comparison.metric:
        say()
        learners.say_by_error(comparison, live, train)
    elif comparison and comparison.data == "feedback":
        say()
        learners.say_by_feedback(comparison, live, train, has_solution=bool(solution))


def _say_report(
    cases: "likewise.CaseBase", live: "likewise.Model", solution: str, coverage: float, server: str
) -> None:
    import likewise

    try:
        with progress("Predicting held-out cases"):
            report = cases.evaluate(coverage=coverage, model=live.version)
    except likewise.FailedPrecondition as error:  # There are too few solved cases to evaluate.
        say_paragraph(str(error))
    else:
        evaluations.say_report(report, solution, coverage, cases.name, server)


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
        moved, question = _top_ten_moved(cases, live.version, followed), _if_possible(cases.ask)
    if moved is not None:
        say()
        say("How much of a case's top ten is new, beside that of the starting weights:")
        say(f"  moved             {verdicts.meter(moved)}")
    if question:
        say("How much of a top ten all weights that fit the feedback agree on:")
        say(f"  settled           {verdicts.meter(question.settled)}")
        say(f"  {question.advice}")


def _rejected(cases: "likewise.CaseBase", live: "likewise.Model") -> "list[likewise.Model]":
    return [one for one in cases.models() if not one.accepted and one.version > live.version]


def _starting_weights(
    cases: "likewise.CaseBase", followed: "likewise.Model | None"
) -> dict[str, float]:
    """The weights that learning started from.

    A named profile starts from the default profile's model, `followed`. The default profile starts
    from the schema's weights.
    """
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
    """How much learning has changed the results, on a seeded sample of cases used as queries.

    It is the mean share of the model's top ten that the starting weights do not have in theirs.
    """
    import likewise

    start: dict[str, Any] = (
        {"model": followed.version} if followed else {"weights": _starting_weights(cases, None)}
    )
    id_column = cases.info().id_column
    ids = [case[id_column] for case in islice(cases.scan(), _SCANNED)]
    shares = []
    for anchor in random.Random(0).sample(ids, min(_ANCHORS, len(ids))):
        # Skip a case that has no values, or that was deleted since the scan.
        with suppress(likewise.InvalidArgument, likewise.NotFound):
            now = {hit.id for hit in cases.retrieve(like=anchor, fields=[], model=version)}
            before = {hit.id for hit in cases.retrieve(like=anchor, fields=[], **start)}
            shares += [len(now - before) / len(now)] if now else []
    return mean(shares) if shares else None


def _if_possible(call: Callable[[], _T]) -> _T | None:
    """The call's result, or None if the case base has too few cases or too little feedback."""
    import likewise

    try:
        return call()
    except likewise.FailedPrecondition:
        return None
