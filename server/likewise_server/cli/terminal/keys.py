"""The keys of `likewise teach`, from a terminal or a pipe."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from likewise_server.errors import InvalidArgument, show

Action = Literal["left", "right", "same", "skip", "undo", "more", "quit"]

KEYS: dict[str, Action] = {
    "l": "left",
    "r": "right",
    "s": "same",
    "k": "skip",
    "u": "undo",
    "m": "more",
    "q": "quit",
}
LEGEND = "  ".join(f"[{key}] {action}" for key, action in KEYS.items())

_WORDS: dict[str, Action] = {action: action for action in KEYS.values()}
_SPECIAL_KEYS: dict[str, Action] = {
    "\x1b[D": "left",
    "\x1bOD": "left",
    "\x1b[C": "right",
    "\x1bOC": "right",
    " ": "more",
    "\x04": "quit",
}
# An escape sequence is one key, so that its letters are not taken for answers.
_KEY = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|O.|.)|.", re.DOTALL)


@contextmanager
def keyboard() -> Iterator[Iterator[Action]]:
    """Yields the actions that the user types.

    A terminal is switched to reading single keys without Enter, and is restored afterwards.
    """
    if sys.platform == "win32" or not sys.stdin.isatty():
        yield _from_lines()
        return
    import termios
    import tty

    terminal = sys.stdin.fileno()
    settings = termios.tcgetattr(terminal)
    try:
        tty.setcbreak(terminal, termios.TCSANOW)
        yield _from_terminal(terminal)
    finally:
        termios.tcsetattr(terminal, termios.TCSANOW, settings)


def _from_terminal(terminal: int) -> Iterator[Action]:
    while pressed := os.read(terminal, 1024):
        for key in _KEY.findall(pressed.decode(errors="replace")):
            if action := _SPECIAL_KEYS.get(key) or KEYS.get(key.lower()):
                yield action


def _from_lines() -> Iterator[Action]:
    for line in sys.stdin:
        for word in line.lower().split():
            if word in _WORDS:
                yield _WORDS[word]
            elif set(word) <= set(KEYS):
                yield from (KEYS[key] for key in word)
            else:
                raise InvalidArgument(f"{show(word)} is not an answer. The keys are: {LEGEND}")
