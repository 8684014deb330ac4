"""`likewise feedback`."""

import warnings
from pathlib import Path
from typing import Annotated, Any

import typer

from likewise_server.cli import case_files, options
from likewise_server.cli.connection import opened
from likewise_server.cli.options import option
from likewise_server.cli.output import command_line, counted, say, say_json
from likewise_server.errors import InvalidArgument, show, suggest

TRIPLET = ("anchor", "closer", "farther")


def feedback(
    name: options.CaseBaseName,
    file: Annotated[
        Path | None,
        typer.Argument(
            metavar="FILE",
            help="Triplets in CSV or JSON Lines, with the columns anchor, closer and farther.",
        ),
    ] = None,
    anchor: Annotated[
        str | None, option("--anchor", metavar="ID", help="The case to compare with.")
    ] = None,
    closer: Annotated[
        str | None, option("--closer", metavar="ID", help="The case that is more like the anchor.")
    ] = None,
    farther: Annotated[
        str | None, option("--farther", metavar="ID", help="The case that is less like it.")
    ] = None,
    profile: options.Profile = None,
    server: options.Server = options.DEFAULT_SERVER,
    as_json: options.Json = False,
) -> None:
    """Say which cases are more alike. The server learns in the background.

    For example: likewise feedback cars --anchor 17 --closer 4 --farther 9
    """
    given = (anchor, closer, farther)
    if any(given) if file else not all(given):
        raise InvalidArgument("Give either a FILE, or all of --anchor, --closer and --farther.")
    triplets = _read_triplets(file) if file else [given]

    import likewise

    with opened(server, name, profile) as cases, warnings.catch_warnings():
        warnings.simplefilter("ignore", likewise.PinnedWarning)  # said below, in our own words
        ids = cases.feedback([likewise.Triplet(*triplet) for triplet in triplets])
    if as_json:
        say_json({"ids": ids, "pinned": ids.pinned})
        return
    say(f"Stored {counted(len(ids), 'triplet')}.")
    target = [name, "--profile", profile] if profile else [name]
    if ids.pinned:
        train = command_line("train", *target, server=server)
        say(f"The live model is pinned, so nothing changes until you run: {train}")
    else:
        say(f"See what was learned with: {command_line('models', *target, server=server)}")


def _read_triplets(path: Path) -> list[tuple[Any, ...]]:
    """Each row's three ids. In JSON Lines, the anchor may be a query."""
    table = case_files.read(path, {"attributes": dict.fromkeys(TRIPLET, "category")})
    expected = "Triplets have the columns anchor, closer and farther."
    for column in TRIPLET:
        if column not in table.columns:
            raise InvalidArgument(f"{path} has no column {show(column)}. {expected}")
    for column in table.columns:
        if column not in TRIPLET:  # it might say "skip", or reverse the answer
            hint = suggest(column, TRIPLET) or " Remove it."
            raise InvalidArgument(f"{path} has the unknown column {show(column)}. {expected}{hint}")
    triplets = []
    for number, batch in enumerate(table.batches()):
        for row, triplet in enumerate(zip(*(batch[column] for column in TRIPLET), strict=True)):
            for column, value in zip(TRIPLET, triplet, strict=True):
                if value is None or value != value:
                    raise table.source.fault(number, row, f"{column} is empty. Give a case's id.")
            triplets.append(triplet)
    return triplets
