"""`likewise compare`."""

from typing import Annotated

from likewise_server.cli import options
from likewise_server.cli.commands.query import hit_as_json
from likewise_server.cli.connection import opened
from likewise_server.cli.terminal import hits
from likewise_server.cli.terminal.output import say_json


def compare(
    name: options.CaseBaseName,
    first: Annotated[str, options.argument("ID", "The case that is the query.")],
    second: Annotated[str, options.argument("OTHER", "The case to compare with it.")],
    model: options.ModelVersion = None,
    profile: options.Profile = None,
    server: options.Server = options.DEFAULT_SERVER,
    as_json: options.Json = False,
) -> None:
    """Explain the distance between two cases."""
    with opened(server, name, profile) as cases:
        hit = cases.compare(first, second, model=model)
    if as_json:
        say_json(hit_as_json(hit))
    else:
        hits.say_explanation(hit)
