"""Imports the files that are named to `serve`, unless their case bases already exist."""

from collections import Counter
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

from likewise_server.cases.import_rules import ImportRules
from likewise_server.cli import learning
from likewise_server.cli.files import case_files
from likewise_server.cli.terminal import report
from likewise_server.cli.terminal.output import command_line, note, progress
from likewise_server.errors import AlreadyExists, Error, InvalidArgument, show
from likewise_server.files.opening import STDIN, fingerprint, label, name_for
from likewise_server.files.settings import AUTOMATIC, Settings, as_flags
from likewise_server.reports.formatting import counted

if TYPE_CHECKING:
    from likewise_server.service.service import Service


def by_name(files: list[Path], name: str | None, *, described: bool) -> dict[str, Path]:
    if (name or described) and len(files) != 1:
        raise InvalidArgument(
            "--name, --schema, --id, --solution, --time, --group and --embed describe one file. "
            "Serve one, and add any others with `likewise import`."
        )
    names = [name or name_for(path) for path in files]
    for repeated, times in Counter(names).items():
        if times > 1:
            raise InvalidArgument(f"{times} files would be named {show(repeated)}. Rename one.")
    for path in files:
        case_files.check_exists(path)
    return dict(zip(names, files, strict=True))


@dataclass(frozen=True)
class ServedFile:
    name: str
    path: Path
    schema: dict[str, Any]
    settings: Settings
    flags: list[str]  # The command-line flags that `schema` was made from.
    needs_solution: bool

    def load(self, service: "Service", address: str) -> None:
        name, path = self.name, self.path
        # A pipe can be read only once, so it has no fingerprint.
        origin = fingerprint(path) if path != STDIN and path.is_file() else ""
        base = service.journal.state.by_name.get(name)
        if base is None:
            with service.limits.in_force():
                self._import(service, origin)
        elif not origin:
            note(
                f"Case base {show(name)} exists, so {label(path)} is not read. "
                "Use `likewise import`."
            )
        elif base.origin != origin:
            remedy = self._remedy(service, address)
            note(
                f"{path} has changed since case base {show(name)} was created, and serve imports a "
                f"file only once. Unless you have imported it since, {remedy}"
            )
        elif self.schema or self.settings != AUTOMATIC:
            note(f"Case base {show(name)} exists, and keeps its cases and its schema as they are.")
            if embed := [flag for flag in self.flags if flag.startswith("--embed")]:
                line = command_line("import", path, "--name", name, *embed, server=address)
                note(f"To be sure that it compares by meaning, run: {line}")

    def _import(self, service: "Service", origin: str) -> None:
        from likewise_server.measures.declared import spelled_out
        from likewise_server.service.writes.importing import import_new

        name = self.name
        table = case_files.read_for_import(
            self.path, None, self.schema, self.settings, ImportRules()
        )
        if self.needs_solution:
            learning.solution_of_new(table.schema)
        try:
            with progress(f"Indexing {name}"):
                done = import_new(
                    service.journal, name, table.schema or None, table.batches(), origin=origin
                )
        except AlreadyExists:
            note(f"Another replica has just created {show(name)}.")
            return
        note(f"Imported {counted(len(table), 'case')} from {label(self.path)} as {show(name)}.")
        for doubt in done["notes"]:
            note(f"Note: {doubt}")
        base = service.journal.state.by_name[name]
        whole = spelled_out(base.schema, base.fit.measures) if base.fits else {}
        for line in report.after_import(table, whole):
            note(line)

    def _remedy(self, service: "Service", address: str) -> str:
        name, path, bases = self.name, self.path, service.journal.state.by_name
        how = as_flags(self.settings)
        if not self._lacks(bases[name].schema.id_column):
            return "run: " + command_line("import", path, "--name", name, *how, server=address)
        free = next(f"{name}-{number}" for number in count(2) if f"{name}-{number}" not in bases)
        command = command_line("import", path, "--name", free, *self.flags, *how, server=address)
        advice = "make a new case base of it, as its rows have no ids to match."
        return f"{advice} For that, run: {command}"

    def _lacks(self, id_column: str) -> bool:
        from likewise_server.files.reading import read_table

        schema = {"attributes": {id_column: "category"}}
        try:
            table = read_table(self.path, schema, settings=self.settings)
        except Error:
            # An unreadable file must not stop the server. `likewise import` will report the cause.
            return False
        return id_column not in table.columns
