"""How a measure describes itself to the compiled kernel, for one query and one table."""

from typing import Final, NamedTuple

CONSTANT: Final = 0  # every case is at the `missing` distance
LINEAR: Final = 1  # |query - value| / scale
EQUAL: Final = 2  # 0 if the value, or its place in the pool, is `query`; else 1

# The kernel keeps a set of pool positions for each node, for pools up to this size.
SET_SIZE: Final = 256

# No local distance is greater, so that sums and their rounding stay finite.
FARTHEST: Final = 1e100


class Term(NamedTuple):
    kind: int
    slot: int = 0
    query: float = 0.0
    scale: float = 1.0
