"""Describes the public names and signatures, and finds changes that would break their users.

The SDK makes its methods at import, which hides their signatures from tools that read source.
So this inspects the imported modules. Run it, as `make baseline` does, to renew the baseline.
"""

import inspect
import json
from collections.abc import Iterator
from dataclasses import is_dataclass
from importlib import import_module
from itertools import product
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, ClassVar, Literal, Union, get_args, get_origin, get_type_hints

BASELINE = Path(__file__).parents[1] / "sdk" / "public_api.json"
MODULES = ["likewise", "likewise.testing", "likewise_server.plugins"]

# How the built-in measures reach the kernel, through types that a plug-in cannot import.
_INTERNAL = {"is_plain", "pooled", "term"}
_PROTOCOLS = {"__enter__", "__exit__", "__aenter__", "__aexit__", "__iter__", "__len__"}
_PROTOCOLS |= {"__getitem__", "__contains__", "__bool__"}

Entry = dict[str, Any]
Api = dict[str, Entry]


def current() -> Api:
    api: Api = {}
    for module in map(import_module, MODULES):
        for name in module.__all__:
            api |= describe(f"{module.__name__}.{name}", getattr(module, name))
    return api | describe("likewise.open", import_module("likewise").open)


def released() -> Api:
    api: Api = json.loads(BASELINE.read_text("utf-8"))
    return api


def describe(path: str, value: Any) -> Api:
    """The entry of a public name and, for a class, those of its members."""
    if inspect.isfunction(value):
        return {path: _function(value)}
    if not inspect.isclass(value):
        return {path: {"kind": type(value).__name__}}
    bases = [base.__name__ for base in value.__mro__[1:] if _is_public(base)]
    api: Api = {path: {"kind": "class", "bases": bases}}
    if is_dataclass(value) or hasattr(value, "model_fields"):
        api[path]["parameters"] = _parameters(value)
    return api | {f"{path}.{name}": entry for name, entry in sorted(_members(value).items())}


def breaks(old: Api, new: Api) -> list[str]:
    """What a program that was written for `old` could trip over in `new`."""
    return [
        f"{path}: {change}"
        for path, entry in old.items()
        for change in (_changes(entry, new[path]) if path in new else ["it was removed"])
    ]


def _changes(old: Entry, new: Entry) -> Iterator[str]:
    if old["kind"] != new["kind"]:
        yield f"its kind changed from {old['kind']} to {new['kind']}"
        return
    for base in old.get("bases", []):
        if base not in new["bases"]:
            yield f"it no longer derives from {base}"
    before, after = set(old.get("type", [])), set(new.get("type", []))
    if before - after or any("Literal[" not in added for added in after - before):
        yield f"its type changed from {old['type']} to {new['type']}"
    yield from _parameter_changes(old.get("parameters", {}), new.get("parameters", {}))


def _parameter_changes(old: Api, new: Api) -> Iterator[str]:
    for name, before in old.items():
        if name not in new:
            yield f"{name} was removed"
            continue
        for key in ("kind", "position", "default"):
            if key in before and before[key] != new[name].get(key):
                yield f"the {key} of {name} changed from {before[key]} to {new[name].get(key)}"
        if lost := [one for one in before["type"] if one not in new[name]["type"]]:
            yield f"{name} no longer takes {', '.join(lost)}"
    for name, added in new.items():
        if name not in old and "default" not in added and not added["kind"].startswith("VAR_"):
            yield f"{name} is new and has no default"


def _is_public(cls: type) -> bool:
    exported = any(cls.__name__ in import_module(module).__all__ for module in MODULES)
    return exported or (cls.__module__ == "builtins" and cls is not object)


def _members(cls: type) -> Api:
    members: Api = {}
    for owner in reversed(cls.__mro__):
        if not owner.__module__.startswith(("likewise", cls.__module__)):
            continue
        for name, value in vars(owner).items():
            if isinstance(value, property):
                returns = get_type_hints(value.fget).get("return", Any)
                members[name] = {"kind": "attribute", "type": _types(returns)}
            elif isinstance(value, classmethod) and name[0] != "_":
                members[name] = _function(value.__func__, skip=1) | {"kind": "class method"}
            elif inspect.isfunction(value) and (name[0] != "_" or name in _PROTOCOLS):
                members[name] = _function(value, skip=1)
        for name, annotation in inspect.get_annotations(owner, eval_str=True).items():
            members[name] = {"kind": "attribute", "type": _types(annotation)}
    return {
        name: entry
        for name, entry in members.items()
        if name in _PROTOCOLS or not (name.startswith("_") or name in _INTERNAL)
    }


def _function(function: Any, skip: int = 0) -> Entry:
    returns = get_type_hints(function).get("return", Any)
    types = _types(returns)
    # A method of the SDK wraps a private Plan[T], whose T it returns, or a Listing[T].
    if hasattr(function, "__wrapped__") and types[0].startswith("Generator[Rpc"):
        types = _types(get_args(returns)[-1])
    elif types[0].startswith("Listing["):
        types = [f"Iterator[{item}]" for item in _types(get_args(returns)[0])]
    kind = "coroutine" if inspect.iscoroutinefunction(function) else "function"
    return {"kind": kind, "parameters": _parameters(function, skip), "type": types}


def _parameters(function: Any, skip: int = 0) -> Api:
    described: Api = {}
    parameters = list(inspect.signature(function, eval_str=True).parameters.values())
    for position, one in enumerate(parameters[skip:]):
        entry = described[one.name] = {"kind": one.kind.name, "type": _types(one.annotation)}
        if one.kind <= one.POSITIONAL_OR_KEYWORD:
            entry["position"] = position
        if one.default is not one.empty:
            entry["default"] = repr(one.default)
    return described


def _types(annotation: Any) -> list[str]:
    """An annotation's alternatives, so that a wider one has more of them.

    `list[int | str] | None` has `list[int]`, `list[str]` and `None`.
    """
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin in (Union, UnionType):
        return sorted({one for argument in arguments for one in _types(argument)})
    if origin is Literal:
        return sorted(f"Literal[{value!r}]" for value in arguments)
    if origin in (Annotated, ClassVar):
        return _types(arguments[0])
    if isinstance(annotation, list):  # the arguments of a Callable
        return [f"[{', '.join(one)}]" for one in product(*map(_types, annotation))]
    name = getattr(annotation, "__name__", str(annotation)).replace("NoneType", "None")
    if not arguments or name.lower() == "ndarray":  # whose arguments vary with numpy's version
        return [name.replace("NDArray", "ndarray")]
    return [f"{name}[{', '.join(one)}]" for one in product(*map(_types, arguments))]


if __name__ == "__main__":
    lines = [f"{json.dumps(path)}: {json.dumps(entry)}" for path, entry in current().items()]
    BASELINE.write_text("{\n" + ",\n".join(lines) + "\n}\n", "utf-8")
