"""`likewise audit`."""

from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from likewise_server.cli import options, terms
from likewise_server.cli.connection import opened
from likewise_server.cli.files import audit_files, case_files
from likewise_server.cli.options import option
from likewise_server.cli.terminal import findings
from likewise_server.cli.terminal.findings import Findings
from likewise_server.cli.terminal.output import confirm_replacing, progress, say, say_json
from likewise_server.errors import InvalidArgument
from likewise_server.reports.formatting import counted

if TYPE_CHECKING:
    import likewise


def audit(
    name: options.CaseBaseName,
    radius: Annotated[float, option("--radius DISTANCE", "Cases this near are duplicates.")] = 0.0,
    limit: Annotated[int, option("--limit N", "The most suspects.")] = 100,
    output: Annotated[
        Path | None, option("--output CSV", "The spreadsheet, if not NAME-audit.csv.")
    ] = None,
    where: options.Where = None,
    model: options.ModelVersion = None,
    profile: options.Profile = None,
    yes: options.Yes = False,
    server: options.Server = options.DEFAULT_SERVER,
    as_json: options.Json = False,
) -> None:
    """Find duplicates, doubtful solutions and redundant cases. It changes nothing."""
    output = output or Path(f"{name}-audit.csv")
    audit_files.check_writable(output)
    with opened(server, name, profile) as cases:
        info = cases.info()
        if not yes:
            confirm_replacing(output)
        passing = terms.parse_filter(where, case_files.types_of(info))
        if not (count := cases.count(passing)):
            raise InvalidArgument("No case passes --where." if where else "There are no cases.")
        asked = {"where": passing, "model": cases.model(model).version}
        found = _findings(cases, info.schema.get("solution"), radius, limit, asked)
        with progress(f"Writing {output}"):
            rows = audit_files.write(output, cases, info, found)
    if as_json:
        say_json(_as_json(found) | {"model_version": asked["model"], "file": str(output)})
        return
    say(f"Audited {counted(count, 'case')} under model {asked['model']}. Nothing was changed.")
    findings.say_all(found)
    say()
    say(f"Wrote {counted(rows, 'row')} to {output}, one for each finding, with the case's values.")


def _findings(
    cases: "likewise.CaseBase", solution: str | None, radius: float, limit: int, asked: Any
) -> Findings:
    import likewise

    if limit < 1:  # Check this now, and not after the slow search for duplicates.
        raise InvalidArgument(f"--limit is {limit}, but it must be at least 1.")
    with progress("1 of 3: duplicates" if solution else "Duplicates"):
        found = Findings(solution, radius, limit, cases.duplicates(radius, **asked))
    if solution:
        with progress("2 of 3: suspects"):
            found.suspects = cases.suspects(limit, **asked)
        try:
            with progress("3 of 3: redundant cases"):
                found.redundant = cases.redundant(**asked)
        except (likewise.FailedPrecondition, likewise.ResourceExhausted) as reason:
            found.why_no_redundant = str(reason)
    else:
        with suppress(likewise.FailedPrecondition):  # It has no outcomes either.
            found.suspects = cases.suspects(limit, **asked)
    return found


def _as_json(found: Findings) -> dict[str, Any]:
    redundant = found.redundant
    return {
        "duplicates": [{"ids": ids, "disagrees": ids.disagrees} for ids in found.duplicates],
        "suspects": [*map(asdict, found.suspects)],
        "redundant": None if redundant is None else {"ids": redundant, **vars(redundant)},
    }
