"""`likewise serve`."""

import gc
import os
import signal
import time
from contextlib import ExitStack, suppress
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from likewise_server.cli import embedding, learning, options, served_learning
from likewise_server.cli.files import case_files, served_files
from likewise_server.cli.options import option
from likewise_server.cli.terminal.output import command_line, note, say, say_json, wrapped
from likewise_server.errors import show
from likewise_server.files.settings import AUTOMATIC, Settings
from likewise_server.hosting import KEEP_ALIVE_SECONDS
from likewise_server.runtime.limits import Limits
from likewise_server.runtime.processes import ONE_THREAD

if TYPE_CHECKING:
    import likewise
    from likewise_server.hosting.listening import Listening
    from likewise_server.service.service import Service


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
    context: typer.Context,
    files: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="FILE",
            help="CSV, Excel, ODS, JSON, YAML, ARFF, Parquet or myCBR files, or - for stdin. "
            "Each becomes a case base named after it, unless that exists.",
        ),
    ] = None,
    data: options.Data = options.DEFAULT_DATA,
    store: options.Store = None,
    workers: Annotated[
        int,
        option(
            "--workers",
            metavar="N",
            min=1,
            max=256,
            help="Processes that answer calls. Each holds all the cases.",
        ),
    ] = 1,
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
    http_keep_alive: Annotated[
        int,
        option(
            "--http-keep-alive",
            metavar="SECONDS",
            min=1,
            max=86_400,
            help="How long an idle HTTP connection stays open. Make it longer than a proxy's.",
        ),
    ] = KEEP_ALIVE_SECONDS,
    tokens: Annotated[
        Path | None, _file("--tokens", "Who may do what. Reloaded when it changes.")
    ] = None,
    allow_anonymous: Annotated[
        bool, option("--allow-anonymous", help="Listen beyond this machine without tokens.")
    ] = False,
    allow_host: Annotated[
        list[str] | None,
        options.repeatable(
            "--allow-host",
            metavar="ADDRESS,...",
            help="A NAME, NAME:PORT or URL by which browsers reach the server.",
        ),
    ] = None,
    tls_cert: Annotated[Path | None, _file("--tls-cert", "The server's certificate chain.")] = None,
    tls_key: Annotated[Path | None, _file("--tls-key", "That certificate's key.")] = None,
    tls_client_ca: Annotated[
        Path | None, _file("--tls-client-ca", "Admit only clients with a certificate from it.")
    ] = None,
    limit: Annotated[
        list[str] | None,
        options.repeatable(
            "--limit", metavar="NAME=N,...", help="Change limits, as in k=500,memory_bytes=8G."
        ),
    ] = None,
    name: options.Name = None,
    schema: options.Schema = None,
    id_column: options.Id = None,
    solution: options.Solution = None,
    time: options.Time = None,
    group: options.Group = None,
    embed: options.Embed = None,
    embed_model: options.EmbedModel = options.DEFAULT_EMBED_MODEL,
    learn: options.Learn = False,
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
    lazy_trainer: Annotated[
        bool,
        option(
            "--lazy-trainer/--no-lazy-trainer",
            help="Save the trainer's memory until the first training, which then starts later.",
        ),
    ] = False,
    models: Annotated[
        Path | None,
        option("--models", metavar="DIR", help="A folder of embedding models, each in its own."),
    ] = None,
    allow_model: Annotated[
        list[str] | None,
        options.repeatable(
            "--allow-model",
            metavar="NAME,...",
            help="The only embedding models that may be fetched, such as 'Xenova/*', or none.",
        ),
    ] = None,
    log_level: Annotated[
        LogLevel, option("--log-level", case_sensitive=False, help="How much to log on stderr.")
    ] = LogLevel.INFO,
    as_json: options.Json = False,
) -> None:
    """Run the server, with files as its case bases."""
    with suppress(KeyboardInterrupt):
        stop = _StopSignal()
        os.environ.update(ONE_THREAD | os.environ)
        if models:  # the trainer and the workers need it too
            os.environ["LIKEWISE_MODELS"] = str(models)
        if allow_model:
            os.environ["LIKEWISE_ALLOW_MODEL"] = ",".join(allow_model)
        roles = {"id": id_column, "solution": solution, "time": time, "group": group}
        given = case_files.given_schema(schema, **roles)
        given = embedding.with_measures(given, embed or (), embed_model)
        flags = {"schema": schema, **roles}
        described = [f"--{flag}={value}" for flag, value in flags.items() if value is not None]
        described += [f"--embed={column}" for column in embed or ()]
        described += [f"--embed-model={embed_model}"] * (embed_model != options.DEFAULT_EMBED_MODEL)
        paths = served_files.by_name(files or [], name, described=bool(given))

        # The imports make many objects and no garbage, so collections would only waste time.
        gc.disable()
        from likewise_server.engine.memory import usable_memory
        from likewise_server.hosting.listening import Listening
        from likewise_server.hosting.logs import configure_logging
        from likewise_server.hosting.server import Server, Setup
        from likewise_server.hosting.supervisor import Supervisor
        from likewise_server.runtime import log

        gc.freeze()
        gc.enable()
        configure_logging(log_level.value)
        limits = Limits(memory_bytes=usable_memory()).changed(limit or [])
        names = tuple(",".join(allow_host or []).replace(",", " ").split())
        listening = Listening(
            host,
            port,
            http_port,
            tokens,
            allow_anonymous,
            tls_cert,
            tls_key,
            tls_client_ca,
            names,
            http_keep_alive,
        )
        location = options.location(context, data, store)
        setup = Setup(location, listening, training_timeout, log_level.value, limits, lazy_trainer)
        # The client is closed last, since the server's end cuts short the calls that it waits for.
        with (
            ExitStack() as closed_last,
            Server(setup) if workers == 1 else Supervisor(setup, workers) as server,
        ):
            addresses, served = server.listening.addresses, list(paths)
            address = addresses["address"]
            for case_base, path in paths.items():
                file = served_files.ServedFile(case_base, path, given, settings, described, learn)
                file.load(server.service, address)
            is_loaded = paths or learn or workers == 1
            command = _first_command(server.service, served) if is_loaded else ["list"]
            solutions = served_learning.to_learn(server.service, served) if learn else {}
            if is_loaded and not learn:
                for hint in served_learning.hints(server.service, served, address):
                    note(hint)
            server.start()
            log.info("ready", **addresses)
            if as_json:
                say_json(addresses)
            else:
                with suppress(OSError):  # nobody may be reading
                    _welcome(server.listening, command)
            if workers == 1:
                client = closed_last.enter_context(served_learning.client_of(server.service))
                _wait_for_embeddings(server.service, client)
            for case_base, predicted in solutions.items():
                if workers == 1:
                    _learn(server.service, client[case_base], predicted, address, as_json)
                else:
                    run = learning.train_command(case_base, address)
                    note(f"With --workers, {show(case_base)} does not learn by itself. Run: {run}")
            stop.wait()


class _StopSignal:
    """The first SIGINT or SIGTERM interrupts whatever runs; later ones let the server drain."""

    def __init__(self) -> None:
        self._received = False
        signal.signal(signal.SIGINT, self._receive)
        signal.signal(signal.SIGTERM, self._receive)

    def wait(self) -> None:
        # Compiled code may swallow the KeyboardInterrupt, so a flag is checked too.
        while not self._received:
            time.sleep(0.2)

    def _receive(self, *_: object) -> None:
        if not self._received:
            self._received = True
            raise KeyboardInterrupt


def _welcome(listening: "Listening", command: list[str]) -> None:
    address = listening.addresses["address"]
    say(f"Likewise is ready on {address} (gRPC). Stop it with Ctrl+C.")
    say()
    say(f"Open the console in a browser: {listening.url}")
    say()
    say("Or in another terminal, try:")
    say(f"  {command_line(*command, server=address)}")


def _wait_for_embeddings(service: "Service", client: "likewise.Client") -> None:
    """Shows the progress of the embeddings. The server answers calls in the meantime."""
    import likewise

    for name, base in service.journal.state.by_name.items():
        try:
            embedding.wait(name, *base.embedded, client[name].wait_for_embeddings, note)
        except likewise.Error as error:
            note(str(error))
        except OSError:  # nobody may be reading
            return


def _learn(
    service: "Service", cases: "likewise.CaseBase", solution: str, address: str, as_json: bool
) -> None:
    import likewise

    def tell(line: str) -> None:
        with suppress(OSError):  # nobody may be reading
            (note if as_json else say)(line)

    tell("")
    try:
        if learning.learn(cases, solution, address, tell):
            _, *query = _first_command(service, [cases.name])
            tell(f"To see a prediction: {command_line('predict', *query, server=address)}")
    except likewise.Error as error:  # The server goes on without the learned model.
        tell("\n".join(wrapped(str(error))))


def _first_command(service: "Service", names: list[str]) -> list[str]:
    bases = service.journal.state.by_name
    for name in [*names, *bases]:
        if name in bases and (cases := bases[name].cases).count:
            [first] = cases.select(cases.matching()[:1]).ids()
            return ["query", name, "--like", first]
    return ["list"] if bases else ["import", "my.csv"]
