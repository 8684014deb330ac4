"""From one address or several to the target that gRPC spreads calls over."""

import socket
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from likewise._errors import InvalidArgument

DEFAULT_ADDRESS = "127.0.0.1:50051"

Addresses = str | Sequence[str]

_GRPC_LISTS = ("ipv4:", "ipv6:")


def parsed(given: Any) -> list[str]:
    """Checks one address or several, and returns them as a list.

    >>> parsed("a:1, b:2") == parsed(["a:1", "b:2"]) == ["a:1", "b:2"]
    True
    """
    addresses = given
    if isinstance(given, str):
        addresses = [given] if given.startswith(_GRPC_LISTS) else given.split(",")
    if not isinstance(addresses, list | tuple) or not addresses:
        raise _invalid(given)
    for address in addresses:
        if (
            not isinstance(address, str)
            or not address.strip()
            or address.startswith(("http:", "https:"))
        ):
            raise _invalid(address)
        if len(addresses) > 1 and not address.strip().rpartition(":")[2].isdecimal():
            raise _invalid(address)
    return [address.strip() for address in addresses]


def target_of(addresses: list[str]) -> str:
    """Makes gRPC's target from the addresses.

    gRPC resolves a single name itself, but takes several only as IP addresses of one family.
    """
    if len(addresses) == 1:
        return addresses[0]
    found = sorted({endpoint for address in addresses for endpoint in _resolved(address)})
    if not found:
        return addresses[0]  # No name resolves, so gRPC is left to report the error.
    if not any(":" in host for host, _ in found):
        return "ipv4:" + ",".join(f"{host}:{port}" for host, port in found)
    mapped = (f"[{'' if ':' in host else '::ffff:'}{host}]:{port}" for host, port in found)
    return "ipv6:" + ",".join(mapped)


def _resolved(address: str) -> list[tuple[str, str]]:
    """The name's IP addresses with the port. An unknown name gives none, as it may come back."""
    host, _, port = address.rpartition(":")
    for family in (socket.AF_INET, socket.AF_INET6):
        with suppress(OSError, UnicodeError):
            found = socket.getaddrinfo(host.strip("[]"), None, family, socket.SOCK_STREAM)
            return [(str(endpoint[0]), port) for *_, endpoint in found]
    return []


def _invalid(address: Any) -> InvalidArgument:
    return InvalidArgument(f'An address is HOST:PORT, as "{DEFAULT_ADDRESS}", not {address!r}.')
