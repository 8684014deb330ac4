"""`likewise import`."""

from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from likewise_server.cli import embedding, learning, options, terms
from likewise_server.cli.connection import connected
from likewise_server.cli.files import case_files, reimporting
from likewise_server.cli.options import option
from likewise_server.cli.terminal import report
from likewise_server.cli.terminal.output import counted, note, progress, say, say_json
from likewise_server.errors import FailedPrecondition, InvalidArgument, listing, show
from likewise_server.files.opening import label, name_for
from likewise_server.files.settings import AUTOMATIC, Settings

if TYPE_CHECKING:
    import likewise
    from likewise_server.files.table import FileTable


@options.reads_files
def import_file(
    file: options.TableFile,
    name: options.Name = None,
    schema: options.Schema = None,
    id_column: options.Id = None,
    solution: options.Solution = None,
    embed: options.Embed = None,
    embed_model: options.EmbedModel = options.DEFAULT_EMBED_MODEL,
    learn: options.Learn = False,
    append: Annotated[
        bool, option("--append", help="Add rows without ids to a case base that has cases.")
    ] = False,
    insert: Annotated[
        bool, option("--insert", help="Replace no case: store nothing if an id is taken.")
    ] = False,
    sync: Annotated[
        bool, option("--sync", help="Also delete the cases that the file lacks, in the same write.")
    ] = False,
    where: Annotated[
        list[str] | None,
        options.repeatable(
            "--where", metavar="TEST", help="With --sync: delete only cases that pass. Repeatable."
        ),
    ] = None,
    dry_run: Annotated[
        bool, option("--dry-run", help="With --sync: only say what would change.")
    ] = False,
    allow_empty: Annotated[
        bool, option("--allow-empty", help="With --sync: go on even if the file has no rows.")
    ] = False,
    settings: Settings = AUTOMATIC,
    server: options.Server = options.DEFAULT_SERVER,
    as_json: options.Json = False,
) -> None:
    """Create a case base from a file, or add and replace cases by id."""
    if sync and (append or insert):
        raise InvalidArgument("--sync goes with neither --append nor --insert.")
    if not sync and (where or dry_run or allow_empty):
        raise InvalidArgument("--where, --dry-run and --allow-empty go with --sync.")
    name, synced = name or name_for(file), None
    given = case_files.given_schema(schema, id_column, solution)
    case_files.check_exists(file)
    with connected(server) as client:
        created = name not in client
        before = 0 if created else client[name].count()
        if created and dry_run:
            raise FailedPrecondition(
                f"There is no case base {show(name)} to compare with. Without --dry-run, the file "
                "would create it."
            )
        if created:
            given = embedding.with_measures(given, embed or (), embed_model)
            table = case_files.read(file, given, settings)
            if sync:
                reimporting.check_can_sync(table, table.id_column, allow_empty=allow_empty)
            if learn:
                learning.solution_of_new(table.schema)
            count = _create(client, name, table)
        else:
            if learn:
                learning.solution_of_stored(name, client[name].schema().get("solution"))
            table = reimporting.read(info := client[name].info(), file, given, settings)
            if sync:
                passing = terms.parse_filter(where, case_files.types_of(info))
                synced = reimporting.sync(
                    client[name], table, passing, dry_run=dry_run, allow_empty=allow_empty
                )
                if dry_run:
                    return say_json(asdict(synced)) if as_json else _say_dry_run(name, synced)
                count = synced.added + synced.changed
            else:
                count = reimporting.write(client[name], table, append=append, insert=insert)
            if added := embedding.add_to(client[name], embed or (), embed_model):
                note(f"Note: the case base now compares {listing(added)} by meaning too.")
        cases = client[name]
        total, whole = cases.count(), cases.schema()
        if as_json:
            for line in report.guesses(whole, table.schema) if created else ():
                note(line)
        elif created:
            say(f"Created {show(name)} with {counted(count, 'case')}.")
            for line in report.after_import(table, whole):
                say(line)
        elif synced:
            say(f"Synced {show(name)}, which now has {counted(total, 'case')}.")
            say(_counts(synced))
        else:
            _say_changes(name, file, before, count, total)
        summary = {"name": name, "created": created, "imported": count, "case_count": total}
        summary |= asdict(synced) if synced else {}
        tell = note if as_json else say
        _wait_for_embeddings(cases, tell)
        if learn:
            found = learning.learn(cases, whole["solution"], server, tell, anew=count > 0)
            summary["report"] = found and asdict(found)
        elif "solution" in whole and not as_json and not _learns_from_solutions(cases):
            say(learning.hint(name, whole["solution"], server))
    if as_json:
        say_json(summary)


def _wait_for_embeddings(cases: "likewise.CaseBase", tell: Callable[[str], None]) -> None:
    each = cases.info().embeddings.values()
    done, total = sum(one.done for one in each), sum(one.total for one in each)
    embedding.wait(cases.name, done, total, cases.wait_for_embeddings, tell)


def _say_changes(name: str, file: Path, before: int, count: int, total: int) -> None:
    if not count:
        say(f"Nothing to import: {show(name)} has all of {label(file)} already.")
        return
    say(f"Imported {counted(count, 'case')} into {show(name)}, which now has {total:,}.")
    new, kept = total - before, total - count
    say(f"New: {new:,}. Replaced: {count - new:,}. Not in the file, and kept: {kept:,}.")


def _say_dry_run(name: str, synced: "likewise.Synced") -> None:
    say(f"Nothing was changed. A sync of {show(name)} would give:")
    say(_counts(synced))


def _counts(synced: "likewise.Synced") -> str:
    return " ".join(f"{what.title()}: {count:,}." for what, count in asdict(synced).items())


def _learns_from_solutions(cases: "likewise.CaseBase") -> bool:
    return any((one.name, one.learner) == ("default", learning.LEARNER) for one in cases.profiles())


def _create(client: "likewise.Client", name: str, table: "FileTable") -> int:
    with progress(f"Sending {label(table.source.path)}", len(table)) as advance:
        client.create(name, table.whole_columns(), table.schema or None, progress=advance)
    return len(table)
