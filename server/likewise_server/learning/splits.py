"""The ways of holding solved cases out, to score a model on cases that it did not learn from."""

from collections.abc import Callable

from likewise_server.cases import twins
from likewise_server.cases.table import Table
from likewise_server.kernels.arrays import Ints

# Returns the fold of each case in a table. A case's fold must not depend on the other rows, because
# the learner and the report see different samples and must agree on the folds.
Split = Callable[[Table], Ints]


def random_split(table: Table) -> Ints:
    return twins.folds_of(table.ids.texts(range(len(table))))
