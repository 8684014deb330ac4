"""How far each hit of a prediction lies from its query, on the map and in time."""

from typing import NamedTuple

import numpy as np

from likewise_server.kernels.arrays import Floats
from likewise_server.measures import sphere
from likewise_server.measures.places import coordinates_of, place_in, places_among
from likewise_server.search.request import Results, Snapshot

_DAY = 86_400


class Separations(NamedTuple):
    """NaN where either has no value, and None if the case base has no place or no dates."""

    kilometres: Floats | None = None
    days: Floats | None = None

    @classmethod
    def of(cls, snapshot: Snapshot, results: Results) -> "Separations":
        """Of several places, the first counts. A query with several examples has neither."""
        schema, places = snapshot.distance.schema, places_among(snapshot.distance.fitted)
        time = schema.time if schema.attributes.get(schema.time or "") == "datetime" else None
        if not (places or time) or not len(results.hits.positions):
            return cls()
        queries = [{} if anchors[1:] else anchors[0] for anchors in results.queries]
        column, counts = snapshot.cases.select(results.hits.positions).column, results.hits.counts
        kilometres = days = None
        if attributes := next(iter(places.values()), None):
            own = np.array([place_in(query, attributes) or (np.nan,) * 2 for query in queries])
            starts, ends = (
                own.repeat(counts, axis=0),
                np.column_stack(coordinates_of(attributes, column)),
            )
            kilometres = np.where(
                np.isnan(starts + ends).any(axis=1), np.nan, sphere.arcs(starts, ends)
            )
        if time:
            times = [at if type(at := query.get(time)) is float else np.nan for query in queries]
            days = (np.repeat(times, counts) - column(time).numbers()) / _DAY
        return cls(kilometres, days)

    def at(self, hits: slice) -> "Separations":
        return Separations(*(each if each is None else each[hits] for each in self))
