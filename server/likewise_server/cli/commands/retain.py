"""`likewise retain`."""

from typing import Annotated

from likewise_server.cli import options, terms
from likewise_server.cli.connection import opened
from likewise_server.cli.files import case_files
from likewise_server.cli.options import argument, option
from likewise_server.cli.terminal.output import say, say_json
from likewise_server.errors import show


def retain(
    name: options.CaseBaseName,
    values: Annotated[list[str], argument("ATTRIBUTE=VALUE", "The case, with its solution.")],
    unless_within: Annotated[
        float,
        option(
            "--unless-within DISTANCE", "Do not keep it if a case this near has the same solution."
        ),
    ] = 0.0,
    where: options.Where = None,
    profile: options.Profile = None,
    server: options.Server = options.DEFAULT_SERVER,
    as_json: options.Json = False,
) -> None:
    """Keep a new case, unless the case base has one like it.

    For example: likewise retain cars make=audi year=2019 repair=clutch
    """
    with opened(server, name, profile) as cases:
        info = cases.info()
        types = case_files.types_of(info)
        case = terms.parse_query(values, types, info.schema)
        kept = cases.retain(case, unless_within, where=terms.parse_filter(where, types))
    if as_json:
        say_json({"id": kept})
    elif kept:
        say(f"Kept as case {show(kept)}.")
    else:
        same = " has the same solution" if "solution" in info.schema else " is there already"
        say(f"Not kept: a case within {unless_within:g} of it{same}.")
