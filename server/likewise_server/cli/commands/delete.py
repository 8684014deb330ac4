"""`likewise delete`."""

from typing import Annotated

import typer

from likewise_server.cli import options, terms
from likewise_server.cli.connection import opened
from likewise_server.cli.files import case_files
from likewise_server.cli.options import argument, option
from likewise_server.cli.terminal.output import confirm, say, say_json
from likewise_server.errors import InvalidArgument, show
from likewise_server.reports.formatting import counted


def delete(
    name: options.CaseBaseName,
    ids: Annotated[list[str] | None, argument("ID", "The cases to delete.")] = None,
    where: Annotated[
        list[str] | None,
        # This option ignores LIKEWISE_WHERE, which is meant for queries and must not choose what is
        # deleted.
        typer.Option(
            "--where", metavar="TEST", help="Only cases that pass, as in 'year<2015'. Repeatable."
        ),
    ] = None,
    erase: Annotated[
        bool, option("--erase", "Also remove them from feedback, models and the disk.")
    ] = False,
    expected: options.Expected = None,
    yes: options.Yes = False,
    server: options.Server = options.DEFAULT_SERVER,
    as_json: options.Json = False,
) -> None:
    """Delete or erase cases, by their ids or by a filter.

    For example: likewise delete cars 17 --erase
    """
    if not ids and not where:
        raise InvalidArgument("Say which cases to delete: give ids, --where, or both.")
    with opened(server, name) as cases:
        info = cases.info()
        passing = terms.parse_filter(where, case_files.types_of(info))
        # With ids there is no need to ask, since the user knows how many cases will go.
        if passing and not ids and not yes:
            chosen = counted(cases.count(passing), "case")
            confirm(f"{'Erase' if erase else 'Delete'} {chosen} of {show(name)}?")
        count = cases.delete(ids or None, passing, erase=erase, expected=options.cases_in(expected))
    if as_json:
        say_json({"deleted": count})
        return
    say(f"{'Erased' if erase else 'Deleted'} {counted(count, 'case')}.")
    if ids and not where and (absent := len({*ids}) - count):
        traces = " Any feedback that showed such a case is erased too." if erase else ""
        say(f"No case has {absent:,} of the ids.{traces}")
