"""`likewise next-attributes`."""

from likewise_server.cli import options, terms
from likewise_server.cli.connection import opened
from likewise_server.cli.files import case_files
from likewise_server.cli.terminal.output import say, say_json


def next_attributes(
    name: options.CaseBaseName,
    values: options.QueryValues = None,
    where: options.Where = None,
    model: options.ModelVersion = None,
    profile: options.Profile = None,
    server: options.Server = options.DEFAULT_SERVER,
    as_json: options.Json = False,
) -> None:
    """List what to ask for next, the most useful attribute first.

    For example: likewise next-attributes cars make=audi
    """
    with opened(server, name, profile) as cases:
        info = cases.info()
        types = case_files.types_of(info)
        known = terms.parse_query(values or [], types, info.schema)
        names = cases.next_attributes(known, where=terms.parse_filter(where, types), model=model)
    if as_json:
        say_json(names)
        return
    for line in names or ["Nothing is left to ask for."]:
        say(line)
