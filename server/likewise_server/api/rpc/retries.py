"""Tells a retried write from a new one."""

import zlib
from typing import Any

from likewise_server.engine.journal import Request


def digest_of(message: Any, earlier: int = 0) -> int:
    """A running checksum of a stream's messages. It detects mistakes, not forgery."""
    return zlib.crc32(message.SerializeToString(deterministic=True), earlier)


def identity(message: Any, digest: int | None = None) -> Request | None:
    if not message.request_id:
        return None
    digest = digest_of(message) if digest is None else digest
    return Request(f"{message.DESCRIPTOR.name} {message.request_id}", digest)
