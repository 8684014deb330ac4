"""A measure for codes that run from coarse to fine, such as postcodes and part numbers."""

from pydantic import PositiveInt

from likewise_server.plugins import Measure, measure


@measure("prefix", types=["category"])
class Prefix(Measure):
    """The share of the first `length` characters that lie past the common beginning."""

    length: PositiveInt = 5

    def distances(self, query: str, values: list[str]) -> list[float]:
        ends = range(1, self.length + 1)
        return [sum(query[:end] != value[:end] for end in ends) / self.length for value in values]
