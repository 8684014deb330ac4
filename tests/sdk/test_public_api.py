"""The names and signatures of the SDK and of plug-ins stay as they were released."""

from dataclasses import make_dataclass
from typing import Literal

import pytest

from support.public_api import breaks, current, describe, released


def changes(old: object, new: object) -> list[str]:
    return breaks(describe("it", old), describe("it", new))


def test_a_program_written_for_the_last_release_still_fits():
    assert breaks(released(), current()) == []


def find(query: str, k: int = 10, *, by: Literal["a", "b"] = "a") -> int: ...
def extended(query: str, k: int = 10, *, new: int = 0, by: Literal["a", "b", "c"] = "a") -> int: ...
def renamed(text: str, k: int = 10, *, by: Literal["a", "b"] = "a") -> int: ...
def shifted(query: str, new: int = 0, k: int = 10, *, by: Literal["a", "b"] = "a") -> int: ...
def demanding(query: str, k: int = 10, *, by: Literal["a", "b"] = "a", new: int) -> int: ...
def fewer(query: str, k: int = 5, *, by: Literal["a", "b"] = "a") -> int: ...
def narrowed(query: str, k: int = 10, *, by: Literal["a"] = "a") -> int: ...
def optional(query: str, k: int = 10, *, by: Literal["a", "b"] = "a") -> int | None: ...
async def awaited(query: str, k: int = 10, *, by: Literal["a", "b"] = "a") -> int: ...


def test_a_function_may_gain_options_and_choices():
    assert changes(find, extended) == []


@pytest.mark.parametrize(
    ("new", "change"),
    [
        (renamed, "query was removed"),
        (shifted, "the position of k changed from 1 to 2"),
        (demanding, "new is new and has no default"),
        (fewer, "the default of k changed from 10 to 5"),
        (narrowed, "by no longer takes Literal['b']"),
        (optional, "its type changed from ['int'] to ['None', 'int']"),
        (awaited, "its kind changed from function to coroutine"),
    ],
)
def test_any_other_change_of_a_function_is_reported(new, change):
    assert f"it: {change}" in changes(find, new)


def test_a_dataclass_may_gain_only_trailing_fields_with_defaults():
    def hit(*fields: object) -> type:
        return make_dataclass("Hit", fields)

    id, kind = ("id", str), ("kind", Literal["a"], "a")
    old = hit(id, kind)
    assert changes(old, hit(id, ("kind", Literal["a", "b"], "a"), ("new", int, 0))) == []
    assert changes(old, hit(id, ("new", int, 0), kind)) != []
    assert changes(old, hit(("id", str | None), kind)) != []
    assert "it.kind: it was removed" in changes(old, hit(id))


def test_an_error_keeps_its_bases():
    old, new = type("Missing", (KeyError,), {}), type("Missing", (LookupError,), {})
    assert changes(old, new) == ["it: it no longer derives from KeyError"]
