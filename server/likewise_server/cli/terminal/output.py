"""Prints the commands' output.

Text from users is never treated as markup, and its control characters are escaped so that it cannot
control the terminal.
"""

import json
import re
import shlex
import sys
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from likewise_server.cli.options import DEFAULT_SERVER
from likewise_server.errors import Error
from likewise_server.files.decoding import Progress

if TYPE_CHECKING:
    from rich.console import Console

GAP = 2
"""The space between a table's columns."""

_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")


given_notes = ContextVar[set[str]]("given_notes")


def say(line: str = "") -> None:
    """Prints one line of a command's result."""
    print(printable(line), flush=True)


def say_paragraph(text: str) -> None:
    """Prints sentences, broken into lines that fit the terminal."""
    for line in wrapped(text):
        say(line)


def wrapped(text: str) -> list[str]:
    """Breaks text into lines that fit the terminal."""
    return textwrap.wrap(printable(text), screen_width(), break_on_hyphens=False)


def new_screen() -> None:
    """Clears the screen, or prints an empty line if stdout is not a terminal."""
    print("\x1b[H\x1b[2J" if sys.stdout.isatty() else "\n", end="")


def can_ask() -> bool:
    return bool(sys.stdin and sys.stdin.isatty())


def confirm(question: str, declined: str = "Nothing was deleted.") -> None:
    """On a terminal, asks before something is lost, and ends the command on a no."""
    if can_ask() and not typer.confirm(printable(question), err=True):
        raise Error(declined)


def confirm_replacing(*paths: Path | None) -> None:
    """Asks once before any of the files is overwritten. Empty files and devices need no
    question.
    """
    if taken := [str(path) for path in paths if path and path.is_file() and path.stat().st_size]:
        confirm(f"Replace {' and '.join(taken)}?", "Nothing was written.")


def note(line: str) -> None:
    """Prints one line that is not part of the result, on stderr."""
    print(printable(line), file=sys.stderr, flush=True)


def note_once(line: str) -> None:
    """A command that repeats its work would otherwise give the same note in every round."""
    if line not in (given := given_notes.get(set())):
        given.add(line)
        note(line)


def say_json(value: object) -> None:
    """Prints a result as one line of JSON, in ASCII so that it suits any encoding."""
    print(json.dumps(value, default=lambda moment: moment.isoformat()), flush=True)


def say_outcome(as_json: bool, value: object, line: str) -> None:
    """Prints a command's result: `value` as JSON under --json, and otherwise the `line`."""
    if as_json:
        say_json(value)
    else:
        say(line)


def printable(text: str) -> str:
    """The text, with control characters spelt out."""
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text)


def command_line(*words: object, server: str = DEFAULT_SERVER) -> str:
    """A `likewise` command to paste into a shell."""
    address = [] if server == DEFAULT_SERVER else ["--server", server]
    return shlex.join(["likewise", *map(str, words), *address])


def cut(text: str, width: int) -> str:
    """Makes the text printable, and shortens it with "..." if it is wider than `width`."""
    from rich.cells import set_cell_size

    text = printable(text)
    return text if text_width(text) <= width else set_cell_size(text, width - 3) + "..."


def bar(share: float, length: int = 20, shaded_to: float = 0) -> str:
    """Draws `share` as a solid bar, shaded on up to `shaded_to`. A share of 1 fills `length`."""
    solid, shade = ("█", "░") if _console().encoding.startswith("utf") else ("#", ".")
    return (solid * round(share * length)).ljust(round(shaded_to * length), shade)


def screen_height() -> int:
    """The terminal's height in lines."""
    return _console().height


def screen_width() -> int:
    """The terminal's width in characters; 80 if there is no terminal."""
    return _console().width


def text_width(text: str) -> int:
    """How many characters of a terminal line the text takes."""
    from rich.cells import cell_len

    return cell_len(printable(text))


def say_table(header: Sequence[str], rows: Iterable[Sequence[str]], *, wrap: bool = False) -> None:
    """Prints a table that fits the terminal: the widest columns are cut short, or wrapped."""
    from rich.table import Table
    from rich.text import Text

    rows = list(rows)
    table = Table(box=None, padding=(0, GAP, 0, 0), pad_edge=False)
    for title, *column in zip(header, *rows, strict=True):
        numeric = bool(re.fullmatch(r"-*\d[-+\d.,e%]*", "".join(column)))
        table.add_column(
            Text(printable(title)),
            justify="right" if numeric else "left",
            no_wrap=numeric,
            overflow="ellipsis" if _console().encoding.startswith("utf") else "crop",
        )
    for row in rows:
        table.add_row(*(Text(printable(cell), no_wrap=not wrap) for cell in row))
    with (console := _console()).capture() as captured:
        console.print(table)
    for line in captured.get().splitlines():
        print(line.rstrip())


@contextmanager
def progress(description: str, total: int | None = None) -> Iterator[Progress]:
    """A progress bar on stderr, if that is a terminal. Yields the function that moves it."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich import progress as bars
    from rich.console import Console

    with bars.Progress(
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    ) as display:
        task = display.add_task(printable(description), total=total)
        yield lambda done: display.update(task, completed=done)


def _console() -> "Console":
    from rich.console import Console

    return Console()
