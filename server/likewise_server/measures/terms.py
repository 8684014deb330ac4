"""Terms: how a measure is described to the compiled search kernel, for one query and one table.

The constants below are the kinds of term. Each comment gives the local distance of a case's value
in terms of the fields of `Term`.
"""

from math import inf, nan
from typing import Final, NamedTuple

from likewise_server.kernels.arrays import Floats

CONSTANT: Final = 0  # Every case is at the measure's `missing` distance.
LINEAR: Final = 1  # |query - value| / scale
EQUAL: Final = 2  # 0 if the value, or its position in the pool, equals `query`. Otherwise 1.
# Every value is at the distance `query`. This stands in for a measure that runs outside the kernel.
FLAT: Final = 3
LOOKUP: Final = 4  # `parameters[position in the pool]`. `query` holds the least of the parameters.
CURVE: Final = 5  # `curves.curve(parameters, value - query, scale)`
# `sphere.arc(...) / scale`. `slot` and `query` are for the latitude, and `parameters` holds the
# longitude's slot and the query's longitude.
ARC: Final = 6
# `|curves.position(parameters, value) - scale|`, where `scale` holds the query's position.
PIECEWISE: Final = 7
EARLIER: Final = 8  # 0 if the value is below `query`. Otherwise 1.

# For a pool of up to this size, each node of the index keeps the set of pool positions that occur
# in it.
SET_SIZE: Final = 256

# Local distances are capped at this, so that their sums and rounding margins stay finite.
FARTHEST: Final = 1e100


class Term(NamedTuple):
    kind: int
    slot: int = 0
    query: float = 0.0
    scale: float = 1.0
    parameters: Floats | None = None
    # For a soft constraint: a term of the same kind and slot for each alternative, or for each end
    # of a range.
    choices: tuple["Term", ...] = ()
    # For a range: its ends. Numbers between them are at distance 0.
    between: tuple[float, float] = (inf, -inf)
    # The last two fields are for several terms on one attribute that are summed, as for a query
    # with several examples. They give a tighter bound on the sum than bounding each term alone.
    median: float = nan  # For LINEAR: the value at which the sum of those terms is least.
    # For EQUAL: how many earlier terms ask for other values and have at least this term's weight.
    heavier: int = 0
