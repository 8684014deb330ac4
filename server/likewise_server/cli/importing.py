"""One run of `likewise import`: read the table, send it, and say what changed."""

import dataclasses
import warnings
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from likewise_server.cases.import_rules import FREELY_DELETED, ImportRules
from likewise_server.cli import embedding, learning, terms
from likewise_server.cli.connection import connected
from likewise_server.cli.databases.changes import Changes
from likewise_server.cli.files import case_files
from likewise_server.cli.terminal import report
from likewise_server.cli.terminal.output import can_ask, confirm, note, progress, say, say_json
from likewise_server.errors import FailedPrecondition, InvalidArgument, listing, show
from likewise_server.files.opening import label
from likewise_server.files.settings import Settings
from likewise_server.reports.formatting import counted

if TYPE_CHECKING:
    import likewise
    from likewise_server.cli.databases.tables import Database
    from likewise_server.files.table import FileTable


@dataclass
class Import:
    source: "Path | Database"
    name: str
    schema: dict[str, Any]
    settings: Settings
    rules: ImportRules
    where: list[str] | None
    embed: list[str]
    embed_model: str
    server: str
    learn: bool
    may_ask: bool
    as_json: bool
    # With --every, only the first run asks, learns and reports that nothing changed.
    is_first: bool = True
    changes: Changes = field(default_factory=Changes)

    def run(self) -> None:
        with connected(self.server) as client:
            info = client[self.name].info() if self.name in client else None
            summary = self._into(client[self.name], info) if info else self._into_new(client)
            if self.is_first and not self.rules.dry_run:
                self._finish(client[self.name], summary)
        if self.as_json:
            say_json(summary)
        self.is_first = False

    def _into_new(self, client: "likewise.Client") -> dict[str, Any]:
        if self.rules.dry_run:
            raise FailedPrecondition(
                f"There is no case base {show(self.name)} to compare with. Without --dry-run, the "
                "file would create it."
            )
        schema = embedding.with_measures(self.schema, self.embed, self.embed_model)
        if changed := self.rules.changed:  # When a row was last edited says nothing of its case.
            schema = {**schema, "ignore": [*dict.fromkeys([*schema.get("ignore", ()), changed])]}
        table = case_files.read_for_import(self.source, None, schema, self.settings, self.rules)
        self._check_has_ids(table, table.id_column)
        if self.learn:
            learning.solution_of_new(table.schema)
        return _create(client, self.name, table, self.as_json)

    def _into(self, cases: "likewise.CaseBase", info: "likewise.CaseBaseInfo") -> dict[str, Any]:
        if self.learn:
            learning.solution_of_stored(self.name, info.schema.get("solution"))
        where = terms.parse_filter(self.where, case_files.types_of(info))
        rules = dataclasses.replace(self.rules, where=where)
        done = self._changed_rows(cases, info, rules)
        if done is None:
            table = case_files.read_for_import(self.source, info, self.schema, self.settings, rules)
            done = self._sent(cases, table, rules)
        if rules.dry_run:
            if not self.as_json:
                _say_dry_run(self.name, done)
            return asdict(done)
        total, written = cases.count(), done.added + done.changed
        if not self.as_json and (self.is_first or written or done.deleted):
            self._say_imported(done, total)
        if self.is_first and (added := embedding.add_to(cases, self.embed, self.embed_model)):
            note(f"Note: the case base now compares {listing(added)} by meaning too.")
        summary = {"name": self.name, "created": False, "imported": written, "case_count": total}
        return summary | asdict(done)

    def _changed_rows(
        self, cases: "likewise.CaseBase", info: "likewise.CaseBaseInfo", rules: ImportRules
    ) -> "likewise.Synced | None":
        """Imports only the rows that changed. Returns None if the whole table must be read."""
        if isinstance(self.source, Path) or not rules.changed or rules.dry_run:
            return None
        if (since := self.changes.since(cases, rules.changed)) is None:
            return None
        merging = ImportRules(clear_empty=True, replace=rules.replace, changed=rules.changed)
        table = case_files.read_for_import(
            self.source, info, self.schema, self.settings, merging, since
        )
        self._check_has_ids(table, info.id_column)
        # Even the latest case's own row is gone, so the table may have been replaced.
        if not len(table):
            return None
        if rules.mode != "sync":
            return self._sent(cases, table, merging)
        ids = self.source.read_ids({"id": info.id_column}, self.settings)
        deleting = dataclasses.replace(rules, changed="", replace=False)
        planned = _plan(cases, ids, deleting)
        # Only a whole sync can be refused as one write, or bring in a new row that has an old time.
        if planned.deleted > FREELY_DELETED or planned.added != _plan(cases, table, merging).added:
            return None
        done = self._sent(cases, table, merging)
        deleted = self._sent(cases, ids, deleting).deleted if planned.deleted else 0
        unchanged = max(len(ids) - done.added - done.changed, 0)
        return dataclasses.replace(done, deleted=deleted, unchanged=unchanged)

    def _check_has_ids(self, table: "FileTable", id_column: str) -> None:
        if self.rules.changed and id_column not in table.columns:
            raise InvalidArgument("--changed needs rows with ids. Name their column with --id.")
        if self.rules.changed == id_column:
            raise InvalidArgument(
                "--changed cannot be the id. Give it a second name in a --query, as in "
                '"SELECT *, id AS number FROM ...".'
            )

    def _sent(
        self, cases: "likewise.CaseBase", table: "FileTable", rules: ImportRules
    ) -> "likewise.Synced":
        if self.may_ask and self.is_first and not rules.dry_run:
            _confirm_losses(cases, table, rules)
        return _send(cases, table, rules)

    def _say_imported(self, done: "likewise.Synced", total: int) -> None:
        name, written = show(self.name), done.added + done.changed
        if self.rules.mode == "sync":
            say(f"Synced {name}, which now has {counted(total, 'case')}.")
        elif written or done.kept:
            say(f"Imported {counted(written, 'case')} into {name}, which now has {total:,}.")
        else:
            source = label(self.source) if isinstance(self.source, Path) else "the rows"
            say(f"Nothing to import: {name} has all of {source} already.")
        _say_counts(done)

    def _finish(self, cases: "likewise.CaseBase", summary: dict[str, Any]) -> None:
        tell = note if self.as_json else say
        _wait_for_embeddings(cases, tell)
        predicted = cases.schema().get("solution", "")
        if self.learn:
            found = learning.learn(
                cases, predicted, self.server, tell, anew=summary["imported"] > 0
            )
            summary["report"] = found and asdict(found)
        elif predicted and not self.as_json and not _learns_from_solutions(cases):
            say(learning.hint(self.name, predicted, self.server))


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


def _send(cases: "likewise.CaseBase", table: "FileTable", rules: ImportRules) -> "likewise.Synced":
    rows, shared = table.whole_columns(), {"dry_run": rules.dry_run, "replace": rules.replace}
    changed = rules.changed or None
    with progress(f"Sending {label(table.source.path)}", len(table)) as advance:
        if rules.mode == "sync":
            return cases.sync(
                rows,
                where=rules.where,
                allow_empty=rules.allow_empty,
                max_deleted=rules.max_deleted,
                erase=rules.erase,
                changed=changed,
                progress=advance,
                **shared,
            )
        return cases.import_rows(
            rows,
            clear_empty=rules.clear_empty,
            append=rules.append,
            only_new=rules.mode == "insert",
            changed=changed,
            progress=advance,
            **shared,
        )


def _plan(cases: "likewise.CaseBase", table: "FileTable", rules: ImportRules) -> "likewise.Synced":
    """A dry run whose notes are hidden, because the real import gives the same ones."""
    with warnings.catch_warnings(action="ignore"):
        return _send(cases, table, dataclasses.replace(rules, dry_run=True))


def _confirm_losses(cases: "likewise.CaseBase", table: "FileTable", rules: ImportRules) -> None:
    """On a terminal, makes a dry run and asks the user before cases or values would be lost."""
    if not can_ask() or not (rules.mode == "sync" or rules.replace or rules.clear_empty):
        return
    planned = _plan(cases, table, rules)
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
