"""`likewise backup` and `likewise restore`."""

from pathlib import Path
from typing import Annotated

import typer

from likewise_server.cli import options
from likewise_server.cli.connection import connected
from likewise_server.cli.terminal.output import (
    command_line,
    confirm_replacing,
    progress,
    say,
    say_json,
    say_outcome,
)
from likewise_server.reports.formatting import counted

File = Annotated[Path, options.argument("FILE", "The backup.")]


def backup(
    file: File,
    yes: options.Yes = False,
    server: options.Server = options.DEFAULT_SERVER,
    as_json: options.Json = False,
) -> None:
    """Copy a running server's whole store, as of one moment, to a file."""
    if not yes:
        confirm_replacing(file)
    with connected(server) as client, progress("Backing up"):
        size = client.backup(file)
    done = f"Wrote {counted(size, 'byte')} to {file}."
    say_outcome(as_json, {"file": str(file), "bytes": size}, done)


def restore(
    context: typer.Context,
    file: File,
    data: options.Data = options.DEFAULT_DATA,
    store: options.Store = None,
    as_json: options.Json = False,
) -> None:
    """Check a backup, and fill a new data folder or database with it. Needs no server."""
    from likewise_server.service.admin.restoring import restore

    location = options.location(context, data, store)
    with progress("Restoring"):
        counts = restore(file, location)
    # A database URL is not printed, because it may hold a password.
    folder = str(location) if isinstance(location, Path) else None
    if as_json:
        say_json({"data": folder, "case_bases": counts})
        return
    cases = counted(sum(counts.values()), "case")
    say(f"Restored {counted(len(counts), 'case base')} with {cases}.")
    where = ["--data", folder] if folder else ["--store", "URL"]
    say(f"Serve them with: {command_line('serve', *where)}")
