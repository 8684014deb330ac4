"""`likewise serve`."""

import os
import signal
import time
from collections import Counter
from contextlib import suppress
from enum import StrEnum
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from likewise_server.cli import case_files, options, report
from likewise_server.cli.options import option
from likewise_server.cli.output import command_line, counted, note, progress, say, say_json
from likewise_server.errors import Error, InvalidArgument, show
from likewise_server.files.opening import STDIN, fingerprint, label, name_for
from likewise_server.files.settings import AUTOMATIC, Settings
from likewise_server.limits import LIMITS

if TYPE_CHECKING:
    from likewise_server.api.server import Server


class LogLevel(StrEnum):
    """How much the server logs."""

    DEBUG = "debug"
    INFO = "info"
    WARNING = "warning"
    ERROR = "error"


def _file(flag: str, text: str) -> Any:
    return option(flag, metavar="FILE", help=text)


@options.reads_files
def serve(
    files: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="FILE",
            help="CSV, Excel, ODS, JSON, YAML or Parquet files, or - for stdin. "
            "Each becomes a case base named after it, unless that exists.",
        ),
    ] = None,
    data: options.Data = options.DEFAULT_DATA,
    host: Annotated[
        str, option("--host", metavar="HOST", help="The address to listen on.")
    ] = "127.0.0.1",
    port: Annotated[
        int,
        option("--port", metavar="N", min=0, max=65535, help="The gRPC port; 0 picks a free one."),
    ] = 50051,
    http_port: Annotated[
        int,
        option(
            "--http-port",
            metavar="N",
            min=0,
            max=65535,
            help="The port of the console, the JSON API, metrics and health checks.",
        ),
    ] = 8080,
    tokens: Annotated[
        Path | None, _file("--tokens", "Who may do what. Reloaded when it changes.")
    ] = None,
    allow_anonymous: Annotated[
        bool, option("--allow-anonymous", help="Listen beyond this machine without tokens.")
    ] = False,
    allow_host: Annotated[
        list[str] | None,
        options.repeatable(
            "--allow-host", metavar="NAME,...", help="A name by which browsers reach the server."
        ),
    ] = None,
    tls_cert: Annotated[Path | None, _file("--tls-cert", "The server's certificate chain.")] = None,
    tls_key: Annotated[Path | None, _file("--tls-key", "That certificate's key.")] = None,
    tls_client_ca: Annotated[
        Path | None, _file("--tls-client-ca", "Admit only clients with a certificate from it.")
    ] = None,
    limit: Annotated[
        list[str] | None,
        options.repeatable("--limit", metavar="NAME=N,...", help="Change a limit."),
    ] = None,
    name: options.Name = None,
    schema: options.Schema = None,
    id_column: options.Id = None,
    solution: options.Solution = None,
    settings: Settings = AUTOMATIC,
    training_timeout: Annotated[
        float,
        option(
            "--training-timeout",
            metavar="SECONDS",
            min=0.1,
            help="How long one round of training may take before the trainer is restarted.",
        ),
    ] = 120,
    log_level: Annotated[
        LogLevel, option("--log-level", case_sensitive=False, help="How much to log on stderr.")
    ] = LogLevel.INFO,
    as_json: options.Json = False,
) -> None:
    """Run the server, with files as its case bases."""
    with suppress(KeyboardInterrupt):
        stop = _StopSignal()
        # Requests are what runs in parallel. Idle BLAS threads would spin on the cores they need.
        for variable in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"):
            os.environ.setdefault(variable, "1")
        given = case_files.given_schema(schema, id_column, solution)
        flags = {"--schema": schema, "--id": id_column, "--solution": solution}
        described = [f"{flag}={value}" for flag, value in flags.items() if value]
        paths = _by_name(files or [], name, described=bool(given))

        from likewise_server.api.listening import Listening
        from likewise_server.api.logs import configure_logging
        from likewise_server.api.server import Server

        configure_logging(log_level.value)
        LIMITS.configure(limit or [])
        names = tuple(",".join(allow_host or []).replace(",", " ").split())
        listening = Listening(
            host, port, http_port, tokens, allow_anonymous, tls_cert, tls_key, tls_client_ca, names
        )
        with Server(data, listening, training_timeout) as server:
            for case_base, path in paths.items():
                _load(server, case_base, path, given, settings, described)
            server.start()
            if as_json:
                say_json({"address": server.address, "http_address": server.http_address})
            else:
                with suppress(OSError):  # nobody may be reading
                    _welcome(server, [*paths, *server.service.origins()])
            stop.wait()


class _StopSignal:
    """The first SIGINT or SIGTERM interrupts whatever runs; later ones let the server drain."""

    def __init__(self) -> None:
        self._received = False
        signal.signal(signal.SIGINT, self._receive)
        signal.signal(signal.SIGTERM, self._receive)

    def wait(self) -> None:
        while not self._received:  # the flag outlives an interrupt that compiled code swallowed
            time.sleep(0.2)

    def _receive(self, *_: object) -> None:
        if not self._received:
            self._received = True
            raise KeyboardInterrupt


def _by_name(files: list[Path], name: str | None, *, described: bool) -> dict[str, Path]:
    if (name or described) and len(files) != 1:
        raise InvalidArgument(
            "--name, --schema, --id and --solution describe one file. "
            "Serve one, and add any others with `likewise import`."
        )
    names = [name or name_for(path) for path in files]
    for repeated, times in Counter(names).items():
        if times > 1:
            raise InvalidArgument(f"{times} files would be named {show(repeated)}. Rename one.")
    for path in files:
        case_files.check_exists(path)
    return dict(zip(names, files, strict=True))


def _load(
    server: "Server",
    name: str,
    path: Path,
    schema: dict[str, Any],
    settings: Settings,
    flags: list[str],
) -> None:
    origin = fingerprint(path) if path != STDIN and path.is_file() else ""  # a pipe is read once
    known = server.service.origins().get(name)
    if known is None:
        table = case_files.read(path, schema, settings)
        with progress(f"Indexing {name}"):
            server.service.create(name, table.schema or None, table.batches(), origin)
        note(f"Imported {counted(len(table), 'case')} from {label(path)} as {show(name)}.")
        whole = server.service.journal.state.by_name[name].schema
        for line in report.after_import(table, whole.model_dump()):
            note(line)
    elif not origin:
        note(f"Case base {show(name)} exists, so {label(path)} is not read. Use `likewise import`.")
    elif known != origin:
        remedy = _remedy(server, name, path, settings, flags)
        note(
            f"{path} has changed since case base {show(name)} was created, and serve imports a "
            f"file only once. Unless you have imported it since, {remedy}"
        )
    elif schema or settings != AUTOMATIC:
        note(f"Case base {show(name)} exists, and keeps its cases and its schema as they are.")


def _remedy(server: "Server", name: str, path: Path, settings: Settings, flags: list[str]) -> str:
    bases = server.service.journal.state.by_name
    how = [f"--{key.replace('_', '-')}={value}" for key, value in vars(settings).items() if value]
    if not _lacks(path, bases[name].schema.id_column, settings):
        return "run: " + command_line("import", path, "--name", name, *how, server=server.address)
    free = next(f"{name}-{number}" for number in count(2) if f"{name}-{number}" not in bases)
    command = command_line("import", path, "--name", free, *flags, *how, server=server.address)
    return f"make a new case base of it, as its rows have no ids to match. For that, run: {command}"


def _lacks(path: Path, id_column: str, settings: Settings) -> bool:
    from likewise_server.files.reading import read_table

    try:
        table = read_table(path, {"attributes": {id_column: "category"}}, settings=settings)
    except Error:  # the stored cases are served all the same, and `import` will give the cause
        return False
    return id_column not in table.columns


def _welcome(server: "Server", names: list[str]) -> None:
    say(f"Likewise is ready on {server.address} (gRPC). Stop it with Ctrl+C.")
    say()
    say(f"Open the console in a browser: {server.url}")
    say()
    say("Or in another terminal, try:")
    say(f"  {command_line(*_first_command(server, names), server=server.address)}")


def _first_command(server: "Server", names: list[str]) -> list[str]:
    bases = server.service.journal.state.by_name
    for name in names:
        if name in bases and (cases := bases[name].cases).count:
            [first] = cases.select(cases.matching()[:1]).ids()
            return ["query", name, "--like", first]
    return ["list"] if names else ["import", "my.csv"]
