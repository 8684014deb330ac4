"""Imports every module of a package, so that the classes in them register themselves."""

from importlib import import_module
from pkgutil import iter_modules


def import_members(package: str) -> None:
    for member in iter_modules(import_module(package).__path__):
        import_module(f"{package}.{member.name}")
