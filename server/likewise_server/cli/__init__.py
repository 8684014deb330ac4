"""The `likewise` command.

Commands import numpy, gRPC and the server only when they run, so that `--help` is instant.
"""

import atexit
import gc
import io
import re
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from likewise_server.cli.connection import with_credentials
from likewise_server.cli.terminal.output import note, say
from likewise_server.errors import Error

app = typer.Typer(
    help="Likewise finds the cases nearest to a query, and learns what near means from feedback."
    "\n\nStart with: likewise serve my.csv",
    epilog="The environment can set any option that removes no data: --http-port is "
    "LIKEWISE_HTTP_PORT.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
# Each command's module in `commands`, and its function.
COMMANDS = {
    "serve": "serve.serve",
    "inspect": "inspect.inspect",
    "measures": "measures.measures",
    "import": "importing.import_file",
    "query": "query.query",
    "compare": "compare.compare",
    "next-attributes": "next_attributes.next_attributes",
    "predict": "predict.predict",
    "cluster": "cluster.cluster",
    "match": "match.match",
    "retain": "retain.retain",
    "delete": "delete.delete",
    "mcp": "mcp.mcp",
    "audit": "audit.audit",
    "teach": "teach.teach",
    "feedback": "feedback.feedback",
    "sources": "sources.sources",
    "train": "models.train",
    "learners": "models.learners",
    "evaluate": "evaluate.evaluate",
    "models": "models.models",
    "activate": "models.activate",
    "keep": "models.keep",
    "weights": "models.weights",
    "profiles": "profiles.profiles",
    "list": "case_bases.list_case_bases",
    "ignore": "case_bases.ignore",
    "drop": "case_bases.drop",
    "export": "export.export",
    "backup": "backups.backup",
    "restore": "backups.restore",
    "compile": "compiling.compile_kernels",
}


class _Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """A usage error quotes a misplaced argument, which may be a URL with a password."""
        try:
            return super().parse_args(ctx, args)
        except Exception as error:
            if message := getattr(error, "message", None):
                vars(error)["message"] = re.sub(r"://\S*[@=]\S*", "://...", message)
            raise


def _load_commands(asked: Sequence[str]) -> None:
    """Loads only the command that was asked for, if there is one, since all take a while."""
    app.registered_commands.clear()
    for name in COMMANDS.keys() & asked[:1] or COMMANDS:
        module, function = COMMANDS[name].split(".")
        command = getattr(import_module(f"likewise_server.cli.commands.{module}"), function)
        app.command(name, cls=_Command)(with_credentials(command))


def _show_version(asked: bool) -> None:
    if asked:
        from likewise import __version__

        say(f"likewise {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


def main() -> None:
    """Runs a command. A failure is one message on stderr and the exit status 1."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    atexit.register(gc.freeze)  # Python's last collection would walk all objects, to no purpose.
    _load_commands(sys.argv[1:])
    try:
        app(prog_name="likewise")
    except Error as error:
        _fail(str(error))
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}." if error.filename else str(error))
    except UnicodeEncodeError as error:
        _fail(f"{error.object[:60]!a} is not valid Unicode text.")


def _fail(message: str) -> None:
    for line in f"Error: {message}".split("\n"):
        note(line)
    sys.exit(1)
