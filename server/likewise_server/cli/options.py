"""The options and arguments that several commands share."""

import os
from pathlib import Path
from typing import Annotated, Any

import typer

DEFAULT_SERVER = "127.0.0.1:50051"


def option(flag: str, *aliases: str, **settings: Any) -> Any:
    """An option that the environment can set too: --http-port is LIKEWISE_HTTP_PORT."""
    return typer.Option(flag, *aliases, envvar=_variable(flag), show_envvar=False, **settings)


def repeatable(flag: str, **settings: Any) -> Any:
    """An option that may be given many times. Its environment variable holds one value."""

    def unsplit(values: list[str] | None) -> list[str] | None:
        whole = os.environ.get(_variable(flag), "")
        return [whole] if values and list(values) == whole.split() else values

    return option(flag, callback=unsplit, **settings)


def _variable(flag: str) -> str:
    return "LIKEWISE_" + flag.lstrip("-").upper().replace("-", "_")


CaseBaseName = Annotated[str, typer.Argument(metavar="NAME", help="The case base.")]
TableFile = Annotated[Path, typer.Argument(metavar="FILE", help="A CSV or JSON Lines file.")]

Server = Annotated[str, option("--server", metavar="HOST:PORT", help="The server's address.")]
Json = Annotated[bool, option("--json", help="Print JSON, for programs.")]
Yes = Annotated[bool, option("--yes", "-y", help="Do not ask first.")]
Profile = Annotated[
    str | None, option("--profile", metavar="NAME", help="Whose feedback and models to use.")
]
Where = Annotated[
    list[str] | None,
    repeatable(
        "--where",
        metavar="TEST",
        help="Only cases that pass, such as 'year>=2015', 'fuel=gas' or a JSON filter. Repeatable.",
    ),
]

Name = Annotated[
    str | None,
    option("--name", metavar="NAME", help="The case base's name, if not the file's."),
]
Schema = Annotated[
    Path | None,
    option("--schema", metavar="FILE", help="A YAML or JSON schema, as `inspect` prints it."),
]
Id = Annotated[str | None, option("--id", metavar="COLUMN", help="The column of the cases' ids.")]
Solution = Annotated[
    str | None,
    option("--solution", metavar="COLUMN", help="The column to reuse, which is never compared."),
]
