"""Values as bags of tokens, in a sparse matrix with a row for each."""

import re
import unicodedata
from array import array
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from likewise_server.arrays import Floats, Ints
from likewise_server.pacing import paced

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
        places, counts, ends = array("q"), array("d"), array("q", [0])  # numpy need not copy these
        for bag in map(Counter, paced(bags, to_the_end=True)):  # the next query needs them too
            places.extend([columns.setdefault(token, len(columns)) for token in bag])
            counts.extend(bag.values())
            ends.append(len(places))
        shape = (len(ends) - 1, max(len(columns), 1))
        return cls(columns, csr_array(tuple(map(np.asarray, (counts, places, ends))), shape))

    @property
    def nbytes(self) -> int:
        arrays = self.matrix.data, self.matrix.indices, self.matrix.indptr
        return int(sum(part.nbytes for part in arrays)) + _BYTES_A_TOKEN * len(self.columns)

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
