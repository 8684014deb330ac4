"""`likewise sources`."""

from dataclasses import asdict

from likewise_server.cli import options
from likewise_server.cli.connection import opened
from likewise_server.cli.terminal import verdicts
from likewise_server.cli.terminal.output import progress, say, say_json


def sources(
    name: options.CaseBaseName,
    profile: options.Profile = None,
    server: options.Server = options.DEFAULT_SERVER,
    as_json: options.Json = False,
) -> None:
    """List who has given feedback, and how reliable each is."""
    with opened(server, name, profile) as cases, progress("Judging the sources"):
        found = cases.sources()
    if as_json:
        say_json([asdict(source) for source in found])
    elif found:
        verdicts.say_sources(found)
    else:
        say("Nobody has given feedback yet.")
