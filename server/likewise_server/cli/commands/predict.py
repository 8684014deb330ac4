"""`likewise predict`."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from likewise_server.cli import options, terms
from likewise_server.cli.commands.query import as_asked, check_one_query, note_idle_values
from likewise_server.cli.connection import opened
from likewise_server.cli.files import appraisal_pages, case_files, prediction_files, query_files
from likewise_server.cli.options import option
from likewise_server.cli.terminal import predictions
from likewise_server.cli.terminal.output import (
    confirm_replacing,
    note,
    progress,
    say,
    say_json,
    say_outcome,
)
from likewise_server.errors import FailedPrecondition, InvalidArgument, show
from likewise_server.files.opening import label, plain_name
from likewise_server.files.settings import AUTOMATIC, Settings
from likewise_server.reports.appraisals import appraisal, is_one_case
from likewise_server.reports.comparables import Comparables
from likewise_server.reports.formatting import counted

if TYPE_CHECKING:
    import likewise
    from likewise_server.files.table import FileTable


@options.reads_files
def predict(
    name: options.CaseBaseName,
    values: options.QueryValues = None,
    like: options.Like = None,
    unlike: options.Unlike = None,
    file: options.QueryFile = None,
    output: Annotated[
        Path | None, option("--output CSV", "Write the rows of --file with their answers.")
    ] = None,
    report: Annotated[
        Path | None, option("--report FOLDER", "Write a printable page for each query.")
    ] = None,
    coverage: Annotated[
        float,
        option(
            "--coverage SHARE",
            "How often the interval or the candidates hold the truth; 0 gives none.",
        ),
    ] = options.DEFAULT_COVERAGE,
    k: Annotated[int | None, option("-k N", "The cases to go by: the model's own, or 10.")] = None,
    method: Annotated[
        str | None, option("--method NAME", "Such as vote, weighted_vote, mean or median.")
    ] = None,
    show_all: Annotated[bool, option("--all", "Show every adjustment of every case.")] = False,
    no_hits: Annotated[
        bool, option("--no-hits", "Leave the cases out of a --file's answers, which is quicker.")
    ] = False,
    where: options.Where = None,
    earlier: options.Earlier = False,
    within: options.Within = None,
    exclude: options.Exclude = None,
    model: options.ModelVersion = None,
    settings: Settings = AUTOMATIC,
    profile: options.Profile = None,
    yes: options.Yes = False,
    server: options.Server = options.DEFAULT_SERVER,
    as_json: options.Json = False,
) -> None:
    """Suggest a solution from the nearest solved cases, and show how.

    For example: likewise predict houses district=Old_Town area=1500
    """
    check_one_query(values, like, file)
    if output and not (file and plain_name(output).suffix.lower() == ".csv"):
        raise InvalidArgument("--output writes the answers to a --file of queries, to a .csv file.")
    if output and file and output.exists() and file.exists() and output.samefile(file):
        raise InvalidArgument("--output would replace the --file of queries. Name another file.")
    if no_hits and not file:
        raise InvalidArgument("--no-hits is for a --file of queries.")
    if report and report.exists() and not report.is_dir():
        raise InvalidArgument(f"--report takes a folder, and {report} is a file.")
    with opened(server, name, profile) as cases:
        info = cases.info()
        types, solution = case_files.types_of(info), info.schema.get("solution")
        if solution is None:
            raise FailedPrecondition(
                f"Case base {show(name)} has no solution attribute. Import its file with "
                "--solution COLUMN and a new --name."
            )
        how: dict[str, Any] = {
            "k": k,
            "unlike": unlike,
            "method": method,
            "where": terms.parse_filter(where, types),
            "earlier": earlier,
            "within": terms.parse_within(within, info.schema),
            "exclude": exclude,
            "model": model,
            "coverage": coverage or None,
        }
        if file:
            table = query_files.read(info, file, settings)
            if not yes:
                confirm_replacing(output, *(_pages_in(report) if report else ()))
            ask = partial(cases.predict_many, hits=bool(report or not (output or no_hits)))
            _answer_file(ask, info, table, how, output, report, as_json)
            return
        asked = terms.parse_query(values or [], types, info.schema)
        with progress("Predicting"):
            found = cases.predict(asked or None, like=like, **how)
        note_idle_values(cases, info, asked, like)
        asked = as_asked(cases, asked, like) | {info.id_column: None}
        asked = {attribute: value for attribute, value in asked.items() if value is not None}
        if report:
            if not yes:
                confirm_replacing(report / "query.html")
            said = appraisal(found, info.name, info.schema, asked, how | {"like": like})
            appraisal_pages.write(report / "query.html", said)
            note(f"Wrote {report / 'query.html'}.")
        if as_json:
            say_json(_as_json(found))
        else:
            comparables = Comparables(found, asked, info.schema, show_all)
            is_one = is_one_case(asked, like or ())
            predictions.say_prediction(comparables, how["coverage"], is_one_case=is_one)


def _answer_file(
    ask: "Callable[..., list[likewise.Prediction]]",
    info: "likewise.CaseBaseInfo",
    table: "FileTable",
    how: dict[str, Any],
    output: Path | None,
    report: Path | None,
    as_json: bool,
) -> None:
    def answers() -> "Iterator[tuple[int, dict[str, Any], likewise.Prediction]]":
        for line, asked, found in query_files.answers(table, ask, how):
            if report:
                own = asked.get(info.id_column)
                title = f"the query of {table.source.unit} {line}" if own is None else str(own)
                said = appraisal(found, info.name, info.schema, asked, how, title)
                appraisal_pages.write(report / f"query-{line}.html", said)
            yield line, asked, found

    def with_progress() -> "Iterator[tuple[int, dict[str, Any], likewise.Prediction]]":
        with progress("Predicting", len(table)) as advance:
            for done, answer in enumerate(answers()):
                advance(done)
                yield answer

    if output:
        count = prediction_files.write(output, info, table.columns, with_progress())
        done = f"Wrote {counted(count, 'prediction')} to {output}."
        say_outcome(as_json, {"file": str(output), "count": count}, done)
    elif as_json:
        for line, asked, found in answers():
            say_json({"line": line, "query": asked} | _as_json(found))
    elif len(table):
        unit, solution = table.source.unit, info.schema["solution"]
        predictions.say_predictions(
            list(with_progress()),
            unit,
            info.id_column,
            solution,
            how["coverage"],
            is_number=info.schema["attributes"][solution] == "number",
        )
    else:
        say(f"{label(table.source.path)} has no queries.")
    if report and len(table):
        note(f"Wrote {counted(len(table), 'page')} to {report}.")


def _pages_in(folder: Path) -> list[Path]:
    """A few of the pages that an earlier run left, to ask about before any is replaced."""
    return sorted(folder.glob("query-*.html"))[:3]


def _as_json(found: "likewise.Prediction") -> dict[str, Any]:
    shares = [{"value": value, "share": share} for value, share in found.shares.items()]
    hits = [asdict(hit) | {"net": hit.net, "gross": hit.gross} for hit in found.hits]
    return asdict(replace(found, hits=[])) | {"shares": shares, "hits": hits}
