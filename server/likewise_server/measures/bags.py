"""Values as bags of tokens, in a sparse matrix with a row for each."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from likewise_server.arrays import Floats, Ints

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_WORD = re.compile(r"\w+")
_BYTES_A_TOKEN = 120  # its string, its number and its place in a dict


def words(text: str) -> list[str]:
    """Runs of letters and digits, without case. Text that has none is its own one word.

    >>> words("Won't START."), words("?")
    (['won', 't', 'start'], ['?'])
    """
    return _WORD.findall(unicodedata.normalize("NFKC", text).casefold()) or [text]


class Bags(NamedTuple):
    columns: dict[str, int]
    matrix: "csr_array"

    @classmethod
    def of(cls, bags: Iterable[Iterable[str]]) -> "Bags":
        """With each token's count."""
        from scipy.sparse import csr_array  # slow to import

        columns: dict[str, int] = {}
        places: list[int] = []
        counts: list[int] = []
        ends = [0]
        for bag in map(Counter, bags):
            places += [columns.setdefault(token, len(columns)) for token in bag]
            counts += bag.values()
            ends.append(len(places))
        shape = (len(ends) - 1, max(len(columns), 1))
        return cls(columns, csr_array((np.array(counts, float), places, ends), shape))

    @property
    def nbytes(self) -> int:
        arrays = self.matrix.data, self.matrix.indices, self.matrix.indptr
        return int(sum(array.nbytes for array in arrays)) + _BYTES_A_TOKEN * len(self.columns)

    def products(self, query: Mapping[str, float], rows: Ints) -> Floats:
        """Each of those rows' dot product with the query's weights."""
        dense = np.zeros(self.matrix.shape[1])
        for token, weight in query.items():
            if token in self.columns:
                dense[self.columns[token]] = weight
        if 4 * len(rows) > self.matrix.shape[0]:  # cheaper than copying the rows out
            return np.asarray(self.matrix @ dense)[rows]
        return np.asarray(self.matrix[rows] @ dense)

    def per_entry(self, per_row: Floats) -> Floats:
        return np.repeat(per_row, np.diff(self.matrix.indptr))
