"""`likewise import`."""

import dataclasses
import warnings
from collections.abc import Callable
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

from likewise_server.cases.import_rules import DEFAULT_MAX_DELETED, ImportRules
from likewise_server.cli import embedding, learning, options, terms
from likewise_server.cli.connection import connected
from likewise_server.cli.files import case_files
from likewise_server.cli.options import option
from likewise_server.cli.terminal import report
from likewise_server.cli.terminal.output import (
    can_ask,
    confirm,
    counted,
    note,
    progress,
    say,
    say_json,
)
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
    dry_run: Annotated[bool, option("--dry-run", "Only say what would change.")] = False,
    yes: options.Yes = False,
    settings: Settings = AUTOMATIC,
    server: options.Server = options.DEFAULT_SERVER,
    as_json: options.Json = False,
) -> None:
    """Create a case base from a file, or add and change cases by id."""
    if sync and (append or insert):
        raise InvalidArgument("--sync goes with neither --append nor --insert.")
    if not sync and (where or allow_empty or erase or max_deleted is not None):
        raise InvalidArgument("--where, --max-deleted, --erase and --allow-empty go with --sync.")
    name = name or name_for(file)
    given = case_files.given_schema(schema, id=id_column, solution=solution, time=time, group=group)
    case_files.check_exists(file)
    tell = note if as_json else say
    with connected(server) as client:
        cases = client[name]
        info = cases.info() if name in client else None
        if not info and dry_run:
            raise FailedPrecondition(
                f"There is no case base {show(name)} to compare with. Without --dry-run, the file "
                "would create it."
            )
        if info and learn:
            learning.solution_of_stored(name, info.schema.get("solution"))
        rules = ImportRules(
            "sync" if sync else "insert" if insert else "upsert",
            dry_run=dry_run,
            append=append,
            clear_empty=clear_empty,
            replace=replace,
            where=terms.parse_filter(where, case_files.types_of(info)) if info else None,
            allow_empty=allow_empty,
            max_deleted=max_deleted,
            erase=erase,
        )
        given = given if info else embedding.with_measures(given, embed or (), embed_model)
        table = case_files.read_for_import(file, info, given, settings, rules)
        if not info:
            if learn:
                learning.solution_of_new(table.schema)
            summary = _create(client, name, table, as_json)
        elif dry_run:
            planned = _send(cases, table, rules)
            return say_json(asdict(planned)) if as_json else _say_dry_run(name, planned)
        else:
            if not yes:
                _confirm_losses(cases, table, rules)
            summary = _import(cases, table, rules, as_json)
            if added := embedding.add_to(cases, embed or (), embed_model):
                note(f"Note: the case base now compares {listing(added)} by meaning too.")
        _wait_for_embeddings(cases, tell)
        predicted = cases.schema().get("solution", "")
        if learn:
            found = learning.learn(cases, predicted, server, tell, anew=summary["imported"] > 0)
            summary["report"] = found and asdict(found)
        elif predicted and not as_json and not _learns_from_solutions(cases):
            say(learning.hint(name, predicted, server))
    if as_json:
        say_json(summary)


def _create(
    client: "likewise.Client", name: str, table: "FileTable", as_json: bool
) -> dict[str, Any]:
    with progress(f"Sending {label(table.source.path)}", len(table)) as advance:
        cases = client.create(name, table.whole_columns(), table.schema or None, progress=advance)
    if as_json:
        for line in report.decided(cases.schema(), table):
            note(line)
    else:
        say(f"Created {show(name)} with {counted(len(table), 'case')}.")
        for line in report.after_import(table, cases.schema()):
            say(line)
    return {"name": name, "created": True, "imported": len(table), "case_count": cases.count()}


def _import(
    cases: "likewise.CaseBase", table: "FileTable", rules: ImportRules, as_json: bool
) -> dict[str, Any]:
    done, name, total = _send(cases, table, rules), cases.name, cases.count()
    written = done.added + done.changed
    if not as_json:
        if rules.mode == "sync":
            say(f"Synced {show(name)}, which now has {counted(total, 'case')}.")
        elif written or done.kept:
            say(f"Imported {counted(written, 'case')} into {show(name)}, which now has {total:,}.")
        else:
            say(f"Nothing to import: {show(name)} has all of {label(table.source.path)} already.")
        _say_counts(done)
    return {"name": name, "created": False, "imported": written, "case_count": total} | asdict(done)


def _send(cases: "likewise.CaseBase", table: "FileTable", rules: ImportRules) -> "likewise.Synced":
    rows, shared = table.whole_columns(), {"dry_run": rules.dry_run, "replace": rules.replace}
    with progress(f"Sending {label(table.source.path)}", len(table)) as advance:
        if rules.mode == "sync":
            return cases.sync(
                rows,
                where=rules.where,
                allow_empty=rules.allow_empty,
                max_deleted=rules.max_deleted,
                erase=rules.erase,
                progress=advance,
                **shared,
            )
        return cases.import_rows(
            rows,
            clear_empty=rules.clear_empty,
            append=rules.append,
            only_new=rules.mode == "insert",
            progress=advance,
            **shared,
        )


def _confirm_losses(cases: "likewise.CaseBase", table: "FileTable", rules: ImportRules) -> None:
    """On a terminal, makes a dry run and asks the user before cases or values would be lost."""
    if not can_ask() or not (rules.mode == "sync" or rules.replace or rules.clear_empty):
        return
    # Hide the dry run's notes, because the real import gives the same ones.
    with warnings.catch_warnings(action="ignore"):
        planned = _send(cases, table, dataclasses.replace(rules, dry_run=True))
    if planned.deleted or planned.emptied:
        confirm(f"This would give: {_counts(planned)} Go on?", "Nothing was imported.")


def _wait_for_embeddings(cases: "likewise.CaseBase", tell: Callable[[str], None]) -> None:
    each = cases.info().embeddings.values()
    done, total = sum(one.done for one in each), sum(one.total for one in each)
    embedding.wait(cases.name, done, total, cases.wait_for_embeddings, tell)


def _say_dry_run(name: str, planned: "likewise.Synced") -> None:
    say(f"Nothing was changed. The import into {show(name)} would give:")
    _say_counts(planned)


def _say_counts(done: "likewise.Synced") -> None:
    say(_counts(done))
    if done.kept:
        kept = counted(done.kept, "stored value")
        say(f"Empty cells left {kept} alone. To empty those, add --clear-empty.")


def _counts(done: "likewise.Synced") -> str:
    return (
        f"Added: {done.added:,}. Changed: {done.changed:,}. Deleted: {done.deleted:,}. "
        f"Unchanged: {done.unchanged:,}. Values emptied: {done.emptied:,}."
    )


def _learns_from_solutions(cases: "likewise.CaseBase") -> bool:
    return any((one.name, one.learner) == ("default", learning.LEARNER) for one in cases.profiles())
