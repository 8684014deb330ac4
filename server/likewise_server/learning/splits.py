"""The ways of holding solved cases out, to score a model on cases that it did not learn from."""

from collections.abc import Callable

from likewise_server.cases import twins
from likewise_server.cases.table import Table
from likewise_server.kernels.arrays import Ints

# Gives the fold of each case in a table. The answer for a case must not depend on the other rows,
# since the learner and the report each see another sample.
Split = Callable[[Table], Ints]


def random_split(table: Table) -> Ints:
    return twins.folds_of(table.ids.texts(range(len(table))))
