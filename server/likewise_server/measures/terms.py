"""How a measure describes itself to the compiled kernel, for one query and one table."""

from math import inf, nan
from typing import Final, NamedTuple

from likewise_server.kernels.arrays import Floats

CONSTANT: Final = 0  # every case is at the `missing` distance
LINEAR: Final = 1  # |query - value| / scale
EQUAL: Final = 2  # 0 if the value, or its place in the pool, is `query`; else 1
FLAT: Final = 3  # `query` for every value: a stand-in for a measure that runs outside the kernel
LOOKUP: Final = 4  # parameters[place in the pool]; `query` is the least of them
CURVE: Final = 5  # `curves.curve` of the value, with those parameters
ARC: Final = 6  # `sphere.arc` / scale; slot and query are latitudes, parameters those of longitude
PIECEWISE: Final = 7  # |`curves.position` of the value - that of the query, which is `scale`|

# The kernel keeps a set of pool positions for each node, for pools up to this size.
SET_SIZE: Final = 256

# No local distance is greater, so that sums and their rounding stay finite.
FARTHEST: Final = 1e100


class Term(NamedTuple):
    kind: int
    slot: int = 0
    query: float = 0.0
    scale: float = 1.0
    parameters: Floats | None = None
    # For a wish: terms of this kind and slot, from each alternative or each end of a range.
    choices: tuple["Term", ...] = ()
    between: tuple[float, float] = (inf, -inf)  # and the numbers that are at 0
    # Terms that are summed over one attribute have a better bound together than apart.
    median: float = nan  # LINEAR: the value at which their sum is least
    heavier: int = 0  # EQUAL: so many terms before it weigh no less, and ask for other values
