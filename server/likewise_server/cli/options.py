"""The options and arguments that several commands share."""

import functools
import inspect
import json
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from likewise_server.errors import InvalidArgument, as_flag
from likewise_server.files.settings import DESCRIPTIONS, Settings, setting

DEFAULT_SERVER = "127.0.0.1:50051"
DEFAULT_COVERAGE = 0.9

# These options remove data, so the environment cannot set them. A variable that was exported for
# one command would otherwise apply to every later command too.
_NEVER_FROM_ENVIRONMENT = {
    *("--sync", "--replace", "--clear-empty", "--max-deleted", "--allow-empty", "--erase"),
    *("--drop", "--delete", "--delete-source", "--release"),
}


def option(usage: str, help: str, **settings: Any) -> Any:
    """Declares an option from its usage, such as "--yes -y" or "--radius DISTANCE".

    The environment can set the option too: --http-port is LIKEWISE_HTTP_PORT.
    """
    flags = usage.split()
    if not flags[-1].startswith("-"):
        settings["metavar"] = flags.pop()
    variable = None if flags[0] in _NEVER_FROM_ENVIRONMENT else _variable(flags[0])
    return typer.Option(*flags, help=help, envvar=variable, show_envvar=False, **settings)


def argument(metavar: str, help: str) -> Any:
    return typer.Argument(metavar=metavar, help=help)


def repeatable(usage: str, help: str, **settings: Any) -> Any:
    """An option that may be given many times.

    Its environment variable holds a single value, which is not split at spaces as Typer would split
    it.
    """

    def unsplit(values: list[str] | None) -> list[str] | None:
        whole = os.environ.get(_variable(usage.split()[0]), "")
        return [whole] if values and list(values) == whole.split() else values

    return option(usage, help, callback=unsplit, **settings)


def _variable(flag: str) -> str:
    return "LIKEWISE_" + flag.partition("/")[0].lstrip("-").upper().replace("-", "_")


CaseBaseName = Annotated[str, argument("NAME", "The case base.")]
TableSource = Annotated[
    str,
    argument(
        "FILE",
        "A CSV, Excel, ODS, JSON, YAML, ARFF, Parquet or myCBR file, or - for stdin. With --table "
        "or --query, an SQLite file or a postgresql:// URL.",
    ),
]
Table = Annotated[str | None, option("--table NAME", "The database's table or view to read.")]
Select = Annotated[str | None, option("--query SQL", "A SELECT whose rows are to be read.")]

Server = Annotated[
    str, option("--server HOST:PORT", "The server's address, or several with commas.")
]
DEFAULT_DATA = Path("likewise-data")
Data = Annotated[Path, option("--data DIR", "The folder of the cases, feedback and models.")]
Store = Annotated[
    str | None, option("--store URL", "A postgresql:// database, in place of the data folder.")
]
Json = Annotated[bool, option("--json", "Print JSON, for programs.")]
Yes = Annotated[bool, option("--yes -y", "Do not ask first.")]
Profile = Annotated[str | None, option("--profile NAME", "Whose feedback and models to use.")]
QueryValues = Annotated[
    list[str] | None,
    argument(
        "ATTRIBUTE=VALUE",
        "What to look for; the rest does not count. LOW..HIGH is a range, and "
        "ATTRIBUTE+=VALUE an alternative.",
    ),
]
Like = Annotated[
    list[str] | None, repeatable("--like ID", "Be like this case, but for any values. Repeatable.")
]
Unlike = Annotated[
    list[str] | None, repeatable("--unlike ID", "Drop what is nearer to this case. Repeatable.")
]
QueryFile = Annotated[
    Path | None, option("--file QUERIES", "A table with one query a row, or - for stdin.")
]
ModelVersion = Annotated[int | None, option("--model VERSION", "Use this model, not the live one.")]
Earlier = Annotated[bool, option("--earlier", "Only cases from before the query's time.")]
Within = Annotated[
    list[str] | None,
    repeatable(
        "--within NAME=LIMIT",
        "Only cases so near the query, such as area=300, place=1.6km or sold=180d. Repeatable.",
    ),
]
Exclude = Annotated[
    list[str] | None, repeatable("--exclude ID", "Leave this case out. Repeatable.")
]
Where = Annotated[
    list[str] | None,
    repeatable(
        "--where TEST",
        "Only cases that pass, such as 'year>=2015', 'fuel=gas' or a JSON filter. Repeatable.",
    ),
]

Name = Annotated[str | None, option("--name NAME", "The case base's name, if not the file's.")]
Schema = Annotated[
    Path | None, option("--schema FILE", "A YAML or JSON schema, as `inspect` prints it.")
]
Id = Annotated[str | None, option("--id COLUMN", "The column of the cases' ids.")]
Solution = Annotated[
    str | None, option("--solution COLUMN", "The column to reuse, which is never compared.")
]
Time = Annotated[
    str | None, option("--time COLUMN", "The column that says when each case happened.")
]
Group = Annotated[
    str | None, option("--group COLUMN", "The column that cases about one thing have in common.")
]
Embed = Annotated[
    list[str] | None, repeatable("--embed COLUMN", "Compare this text by meaning too. Repeatable.")
]
DEFAULT_EMBED_MODEL = "Xenova/all-MiniLM-L6-v2"
EmbedModel = Annotated[str, option("--embed-model NAME", "The model for --embed.")]
Learn = Annotated[
    bool, option("--learn", "Learn to predict the solution, and show how much that helped.")
]

Expected = Annotated[
    str | None,
    option(
        "--expected JSON",
        'Change nothing unless these cases are still so, as in \'[{"id": 7, "price": 8}]\'.',
    ),
]


def cases_in(expected: str | None) -> Any:
    try:
        return json.loads(expected) if expected else None
    except ValueError as error:
        raise InvalidArgument(f"--expected is not valid JSON: {error}.") from None


def location(context: typer.Context, data: Path, store: str | None) -> Path | str:
    """Chooses between the data folder and the database URL.

    A flag on the command line wins over the environment. If both come from the environment, --store
    wins.
    """
    typed = {
        name
        for name in ("data", "store")
        if (source := context.get_parameter_source(name)) and source.name == "COMMANDLINE"
    }
    if len(typed) == 2:
        raise InvalidArgument("Give either --data or --store, not both.")
    return store if store and "data" not in typed else data


def _checked_setting(parameter: typer.CallbackParam, word: str | None) -> Any:
    try:
        return setting(parameter.name or "", word)
    except ValueError as error:
        raise typer.BadParameter(str(error)) from None


Command = Callable[..., None]


def with_options(
    command: Command,
    added: Mapping[str, tuple[Any, Any]],
    take: Callable[[dict[str, Any]], dict[str, Any]],
    replacing: str = "",
) -> Command:
    """Wraps a command so that it has more options, in place of its parameter `replacing`.

    `added` maps each new parameter's name to its annotation and default. `take` is given the new
    options' values, and returns the arguments to pass to the command for them.
    """

    @functools.wraps(command)
    def extended(**given: Any) -> None:
        arguments = take({name: given.pop(name) for name in added})
        command(**given, **arguments)

    signature = inspect.signature(command)
    parameters = [each for each in signature.parameters.values() if each.name != replacing]
    for name, (annotation, default) in added.items():
        parameters.append(parameters[-1].replace(name=name, default=default, annotation=annotation))
    vars(extended)["__signature__"] = signature.replace(parameters=parameters)
    extended.__annotations__ = {each.name: each.annotation for each in parameters}
    return extended


def reads_files(command: Command) -> Command:
    """Gives a command --sheet, --delimiter and the like in place of its parameter `settings`."""
    added: dict[str, tuple[Any, Any]] = {}
    for name, (text, takes, choices, kind) in DESCRIPTIONS.items():
        flag, metavar = as_flag(name), "|".join(choices) or takes.upper()
        if kind is bool:
            added[name] = Annotated[bool, option(flag, help=f"{text}.")], False
        elif kind is tuple:
            declared = repeatable(flag, metavar=metavar, help=f"{text}. Repeatable.")
            added[name] = Annotated[list[str] | None, declared], None
        else:
            declared = option(flag, metavar=metavar, help=f"{text}.", callback=_checked_setting)
            added[name] = Annotated[str | None, declared], None

    def gathered(values: dict[str, Any]) -> dict[str, Any]:
        return {"settings": Settings(**values | {"missing": setting("missing", values["missing"])})}

    return with_options(command, added, gathered, "settings")
