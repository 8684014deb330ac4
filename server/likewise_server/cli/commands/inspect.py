"""`likewise inspect`."""

from likewise_server.cli import embedding, options
from likewise_server.cli.files import case_files
from likewise_server.cli.terminal import report
from likewise_server.cli.terminal.output import note, say, say_json
from likewise_server.files.opening import label
from likewise_server.files.settings import AUTOMATIC, Settings
from likewise_server.reports.formatting import counted


@options.reads_files
def inspect(
    file: options.TableSource,
    table_name: options.Table = None,
    query: options.Select = None,
    schema: options.Schema = None,
    id_column: options.Id = None,
    solution: options.Solution = None,
    time: options.Time = None,
    group: options.Group = None,
    embed: options.Embed = None,
    embed_model: options.EmbedModel = options.DEFAULT_EMBED_MODEL,
    settings: Settings = AUTOMATIC,
    as_json: options.Json = False,
) -> None:
    """Describe a table's columns, and print the schema that it would get. Needs no server."""
    from likewise_server.files.schemas import schema_text
    from likewise_server.service.admin import inspection

    given = case_files.given_schema(schema, id=id_column, solution=solution, time=time, group=group)
    given = embedding.with_measures(given, embed or (), embed_model)
    table = case_files.read(case_files.source_of(file, table_name, query), given, settings)
    found = inspection.inspect(table.schema or None, table.batches())
    for doubt in found.notes:
        note(f"Note: {doubt}")
    numbered = found.schema.get("id") not in table.columns
    if numbered:
        found.schema.pop("id", None)
    if as_json:
        for line in report.advice(found, table):
            note(line)
        say_json(found.schema)
        return
    say(f"# {label(table.source.path)}: {counted(found.case_count, 'case')}.")
    for line in report.lines(found, table):
        say(f"# {line}")
    say("#")
    say("# To change something, put its line in a file, and pass that with --schema.")
    say("# The whole schema follows. Whatever you pass back counts as stated, and is no longer")
    say("# inferred as cases come. So pass only the parts that you want to settle.")
    if numbered:
        say("# The cases are numbered from 1. If a column holds their ids, add `id: COLUMN`.")
    for line in schema_text(found.schema).splitlines():
        say(line)
