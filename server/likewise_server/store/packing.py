"""Converts a record to its stored form: JSON for the body, and chunks of bytes for the arrays.

Joined together, the chunks hold a JSON header and then each array's little-endian data. Each part
is padded to a multiple of 8 bytes.
"""

import json
import math
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np

from likewise_server.runtime.pacing import paced
from likewise_server.store.log import Arrays

CHUNK_SIZE = 4 << 20


def body_text(body: Mapping[str, Any]) -> str:
    """Encodes a record's body as JSON.

    One call of `json.dumps` holds the GIL until it ends. So a list of large objects, such as fits
    or models, is encoded one object at a time to let other threads run.
    """
    dumps = partial(json.dumps, separators=(",", ":"), allow_nan=False)

    def in_pieces(value: Any) -> str:
        is_large = isinstance(value, list) and value and isinstance(value[0], dict)
        return f"[{','.join(map(dumps, paced(value)))}]" if is_large else dumps(value)

    return "{" + ",".join(f"{dumps(key)}:{in_pieces(value)}" for key, value in body.items()) + "}"


def pack(arrays: Arrays) -> Iterator[bytes]:
    """Packs the arrays into one or more chunks. The last chunk may be empty."""
    pending = bytearray()
    for piece in _pieces(arrays):
        for start in range(0, len(piece), CHUNK_SIZE):
            pending += piece[start : start + CHUNK_SIZE]
            if len(pending) >= CHUNK_SIZE:
                yield bytes(pending)
                pending.clear()
    yield bytes(pending)


def _pieces(arrays: Arrays) -> Iterator[memoryview]:
    stored = {k: np.ascontiguousarray(a, a.dtype.newbyteorder("<")) for k, a in arrays.items()}
    header = json.dumps([(key, a.dtype.str, a.shape) for key, a in stored.items()]).encode()
    header += b" " * (-len(header) % 8)
    yield memoryview(len(header).to_bytes(8, "little") + header)
    for array in stored.values():
        yield array.reshape(-1).view(np.uint8).data
        yield memoryview(bytes(-array.nbytes % 8))


def unpack(chunks: Iterable[bytes], size: int) -> Arrays:
    data, filled = np.empty(size, np.uint8), 0
    for chunk in chunks:
        data[filled : filled + len(chunk)] = np.frombuffer(chunk, np.uint8)
        filled += len(chunk)
    if filled != size:
        raise ValueError(f"a record has {filled} of its {size} bytes")
    start = 8 + int.from_bytes(data[:8].tobytes(), "little")
    arrays = {}
    for key, dtype, shape in json.loads(data[8:start].tobytes()):
        length = np.dtype(dtype).itemsize * math.prod(shape)
        arrays[key] = data[start : start + length].view(dtype).reshape(shape)
        start += length + -length % 8
    return arrays
