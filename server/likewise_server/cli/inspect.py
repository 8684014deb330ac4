"""`likewise inspect`."""

from likewise_server.cli import case_files, options
from likewise_server.cli.output import counted, say, say_json


def inspect(
    file: options.TableFile,
    schema: options.Schema = None,
    id_column: options.Id = None,
    solution: options.Solution = None,
    as_json: options.Json = False,
) -> None:
    """Print the schema that a file would get. Needs no server."""
    from likewise_server.files.schemas import schema_text
    from likewise_server.service import inspection

    given = case_files.given_schema(schema, id_column, solution)
    table = case_files.read(file, given)
    found = inspection.inspect(given or None, table.batches())
    numbered = found.schema.get("id") not in table.columns
    if numbered:
        found.schema.pop("id", None)
    if as_json:
        say_json(found.schema)
        return
    say(f"# {file.name}: {counted(found.case_count, 'case')}.")
    say("# Save this, edit it, and pass it to `serve` or `import` with --schema.")
    if numbered:
        say("# The cases are numbered from 1. If a column holds their ids, add `id: COLUMN`.")
    for line in schema_text(found.schema).splitlines():
        say(line)
