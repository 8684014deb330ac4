"""Compiled functions for distances on the Earth. They take degrees and return kilometres."""

import numpy as np

from likewise_server.kernels.arrays import Floats, compiled, compiled_step

_DIAMETER = 2 * 6371.0088


def points(places: Floats) -> Floats:
    """Each place's three coordinates in space, from the centre of the Earth."""
    lat, lon = np.radians(places[:, 0].clip(-90, 90)), np.radians(places[:, 1])
    directions = [np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)]
    return np.column_stack([_DIAMETER / 2 * direction for direction in directions])


@compiled
def arcs(starts: Floats, ends: Floats) -> Floats:
    lengths = np.empty(len(ends))
    for i in range(len(ends)):
        lengths[i] = arc(starts[i, 0], starts[i, 1], ends[i, 0], ends[i, 1])
    return lengths


@compiled_step
def arc(lat: float, lon: float, other_lat: float, other_lon: float) -> float:
    lat, other_lat = _on_earth(lat), _on_earth(other_lat)
    return _haversine(other_lat - lat, other_lon % 360 - lon % 360, _cos(lat) * _cos(other_lat))


@compiled_step
def arc_lower_bound(
    lat: float, lon: float, south: float, north: float, west: float, east: float
) -> float:
    """A lower bound on the distance from a place to any place in a box.

    Each term of the haversine formula is given the least value that it has in the box.
    """
    lat, south, north = _on_earth(lat), _on_earth(south), _on_earth(north)
    eastwards = (west % 360 - lon % 360) % 360
    lon_gap = max(min(eastwards, 360 - eastwards - (east - west)) - 1e-9, 0.0)
    narrowing = _cos(lat) * min(_cos(south), _cos(north))
    return _haversine(max(south - lat, lat - north, 0.0), lon_gap, narrowing) * (1 - 1e-7)


@compiled_step
def _haversine(lat_gap: float, lon_gap: float, narrowing: float) -> float:
    chord = np.sin(np.radians(lat_gap) / 2) ** 2 + narrowing * np.sin(np.radians(lon_gap) / 2) ** 2
    return float(_DIAMETER * np.arcsin(np.sqrt(min(chord, 1.0))))


@compiled_step
def _on_earth(lat: float) -> float:
    return min(max(lat, -90.0), 90.0)


@compiled_step
def _cos(degrees: float) -> float:
    """The cosine of a latitude. It is exactly 0 at a pole, where all longitudes are the
    same place.
    """
    return float(np.sin(np.radians(90 - abs(degrees))))
