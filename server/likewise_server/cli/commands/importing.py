"""`likewise import`."""

import math
from pathlib import Path
from typing import Annotated

from likewise_server.cases.import_rules import DEFAULT_MAX_DELETED, ImportRules
from likewise_server.cli import options
from likewise_server.cli.files import case_files
from likewise_server.cli.importing import Import
from likewise_server.cli.options import option
from likewise_server.cli.repeating import repeat
from likewise_server.errors import InvalidArgument
from likewise_server.files.opening import STDIN, name_for
from likewise_server.files.settings import AUTOMATIC, Settings


@options.reads_files
def import_file(
    file: options.TableSource,
    table: options.Table = None,
    query: options.Select = None,
    name: options.Name = None,
    schema: options.Schema = None,
    id_column: options.Id = None,
    solution: options.Solution = None,
    time: options.Time = None,
    group: options.Group = None,
    embed: options.Embed = None,
    embed_model: options.EmbedModel = options.DEFAULT_EMBED_MODEL,
    learn: options.Learn = False,
    append: Annotated[
        bool, option("--append", "Add rows without ids to a case base that has cases.")
    ] = False,
    insert: Annotated[
        bool, option("--insert", "Change no case: store nothing if an id is taken.")
    ] = False,
    clear_empty: Annotated[
        bool, option("--clear-empty", "Let empty cells empty the stored values.")
    ] = False,
    replace: Annotated[
        bool, option("--replace", "Replace cases whole, and so empty what the file lacks.")
    ] = False,
    sync: Annotated[
        bool, option("--sync", "Also delete the cases that the file lacks, in the same write.")
    ] = False,
    where: Annotated[
        list[str] | None,
        options.repeatable("--where TEST", "With --sync: delete only cases that pass. Repeatable."),
    ] = None,
    max_deleted: Annotated[
        float | None,
        option(
            "--max-deleted SHARE",
            "With --sync: the greatest share of the cases to delete, if over 20 would go. "
            f"[default: {DEFAULT_MAX_DELETED}]",
        ),
    ] = None,
    erase: Annotated[
        bool, option("--erase", "With --sync: erase the cases that are deleted.")
    ] = False,
    allow_empty: Annotated[
        bool, option("--allow-empty", "With --sync: go on even if the file has no rows.")
    ] = False,
    every: Annotated[
        float | None, option("--every SECONDS", "Go on importing at this interval, until stopped.")
    ] = None,
    changed: Annotated[
        str | None,
        option("--changed COLUMN", "Read only the rows that this time or version shows to be new."),
    ] = None,
    dry_run: Annotated[bool, option("--dry-run", "Only say what would change.")] = False,
    yes: options.Yes = False,
    settings: Settings = AUTOMATIC,
    server: options.Server = options.DEFAULT_SERVER,
    as_json: options.Json = False,
) -> None:
    """Create a case base from a file or a database, or add and change cases by id."""
    if sync and (append or insert):
        raise InvalidArgument("--sync goes with neither --append nor --insert.")
    if not sync and (where or allow_empty or erase or max_deleted is not None):
        raise InvalidArgument("--where, --max-deleted, --erase and --allow-empty go with --sync.")
    source = case_files.source_of(file, table, query)
    if changed and (isinstance(source, Path) or append or insert):
        raise InvalidArgument("--changed goes with --table or --query, and rows that have ids.")
    if every is not None and (not 0 < every < math.inf or dry_run or append or source == STDIN):
        raise InvalidArgument(
            "--every takes a number of seconds, and goes with none of --dry-run, --append and "
            "standard input."
        )
    if query and not name:
        raise InvalidArgument("A query has no name, so give the case base one with --name.")
    rules = ImportRules(
        "sync" if sync else "insert" if insert else "upsert",
        dry_run=dry_run,
        append=append,
        # A database's NULL is meant, where an empty cell may only be one that nobody filled in.
        clear_empty=clear_empty or not (sync or isinstance(source, Path)),
        replace=replace,
        changed=changed or "",
        allow_empty=allow_empty,
        max_deleted=max_deleted,
        erase=erase,
    )
    job = Import(
        source,
        name or name_for(source if isinstance(source, Path) else Path(f"{table}.table")),
        case_files.given_schema(schema, id=id_column, solution=solution, time=time, group=group),
        settings,
        rules,
        where,
        embed or [],
        embed_model,
        server,
        learn=learn,
        may_ask=not yes,
        as_json=as_json,
    )
    job.run() if every is None else repeat(job.run, every)
