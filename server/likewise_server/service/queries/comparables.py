"""The hits that a prediction cites: their weights, their adjustments, and how far off they lie."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from likewise_server.kernels.arrays import Floats, Ints
from likewise_server.measures import sphere
from likewise_server.measures.places import coordinate_names, place_in, places_among
from likewise_server.reuse.estimates import WeightedHits
from likewise_server.reuse.neighbours import Neighbours
from likewise_server.search.request import Hits, Results
from likewise_server.service.queries.retrieval import Retrieved

_DAY = 86_400


class Separations(NamedTuple):
    """How far each hit lies from its query, on the map and in time.

    It is NaN where either has no value, and None if the case base has no place or no dates.
    """

    kilometres: Floats | None = None
    days: Floats | None = None

    @classmethod
    def of(cls, neighbours: Neighbours) -> "Separations":
        """Of several places, the first counts. A query with several examples has neither."""
        schema, places = neighbours.distance.schema, places_among(neighbours.distance.fitted)
        time = schema.time if schema.attributes.get(schema.time or "") == "datetime" else None
        if not (places or time):
            return cls()
        queries, numbers = neighbours.queries, neighbours.selection.numbers
        is_one = [True] * len(queries) if queries.is_plain else [not q.anchors[1:] for q in queries]
        kilometres = days = None
        if attributes := next(iter(places.values()), None):
            rows = (
                dict(zip(attributes, row, strict=True))
                for row in zip(*queries.columns(attributes), strict=True)
            )
            own = np.array([place_in(row, attributes) or (np.nan, np.nan) for row in rows])
            starts = np.where(is_one, own.T, np.nan).T[neighbours.owners]
            ends = np.column_stack([*map(numbers, coordinate_names(attributes))])
            kilometres = np.where(
                np.isnan(starts + ends).any(axis=1),
                np.nan,
                sphere.arcs(np.ascontiguousarray(starts), ends),
            )
        if time:
            times = np.where(is_one, queries.numbers([time])[0], np.nan)
            days = (times[neighbours.owners] - numbers(time)) / _DAY
        return cls(kilometres, days)


class Weighing(NamedTuple):
    """The weights and adjustments of one prediction's hits, as the proto HitColumns has them."""

    adjusted_attributes: Sequence[str]
    weights: list[float]
    adjusted: list[float]
    adjustments: list[float]
    factors: list[float]
    kilometres: list[float]
    days: list[float]


Cited = tuple[Retrieved, Weighing]


class Comparables(NamedTuple):
    """The hits of some predictions. It keeps no stored cases alive, since it may be read late."""

    found: Retrieved
    places: Ints  # the queries of `found` that have hits
    starts: Ints
    weighted: WeightedHits
    weights: Floats
    separations: Separations

    def of_query(self, number: int) -> Cited:
        """`number` counts only the queries that have hits."""
        (version, results, ids, cases), place = self.found, self.places.item(number)
        counts, distances, positions = results.hits
        own = slice(start := self.starts.item(number), start + counts.item(place))
        hits = Hits(counts[place : place + 1], distances[own], positions[own])
        part = Results(hits, [results.truncated[place]])
        part.explanations = results.explanations[place : place + 1]
        names, *grid = self.weighted.grid_of(number, counts.item(place))
        weights, adjusted, *apart = (
            each if each is None else each[own]
            for each in (self.weights, self.weighted.adjusted, *self.separations)
        )
        lists = (
            [] if each is None else each.ravel().tolist()
            for each in (weights, adjusted, *grid, *apart)
        )
        cases = {name: values[own] for name, values in cases.items()}
        return Retrieved(version, part, ids[own], cases), Weighing(names, *lists)
