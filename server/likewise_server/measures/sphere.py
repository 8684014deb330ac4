"""Compiled functions for distances on the Earth. They take degrees and return kilometres."""

import numpy as np

from likewise_server.kernels.arrays import Floats, compiled, compiled_inline, compiled_step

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


@compiled_inline
def arc_lower_bound(
    lat: float, lon: float, south: float, north: float, west: float, east: float
) -> float:
    """A lower bound on the distance from a place to any place in a box.

    Each term of the haversine formula is given the least value that it has in the box.
    """
    lat, south, north = _on_earth(lat), _on_earth(south), _on_earth(north)
    lon_gap = max(west - lon, lon - east, 0.0)
    if max(abs(west - lon), abs(east - lon), abs(lon)) > 180:
        eastwards = (west % 360 - lon % 360) % 360
        lon_gap = min(eastwards, 360 - eastwards - (east - west))
    upward = _least_sine(max(south - lat, lat - north, 0.0) / 2)
    across = _least_sine(max(lon_gap - 1e-9, 0.0) / 2)
    chord = np.sqrt(upward**2 + _least_narrowing(lat, south, north) * across**2)
    return float(_DIAMETER * (chord + chord**3 / 6) * (1 - 1e-7))


@compiled_inline
def least_degrees(
    lat: float, lon: float, south: float, north: float, west: float, east: float
) -> tuple[float, float]:
    """Lengths for a degree of latitude and of longitude, on a flat map of a place and a box.

    On that map, the way from the place into the box is never longer than on the Earth.
    """
    upward = max(abs(south - lat), abs(north - lat), 1e-9) / 2
    across = max(abs(west - lon), abs(east - lon), 1e-9) / 2
    if max(abs(lat), abs(south), abs(north), across, abs(lon) / 4) > 90:
        return 0.0, 0.0
    radius, narrowing = _DIAMETER / 2 * (1 - 1e-5), np.sqrt(_least_narrowing(lat, south, north))
    return radius * _least_sine(upward) / upward, radius * narrowing * _least_sine(across) / across


@compiled_inline
def _least_narrowing(lat: float, south: float, north: float) -> float:
    return _least_sine(90 - abs(lat)) * _least_sine(90 - max(abs(south), abs(north)))


@compiled_inline
def _least_sine(degrees: float) -> float:
    """A little less than the sine of up to 90 degrees, and much quicker to compute."""
    x = degrees * (np.pi / 180)
    return x * (1 - x * x * (1 / 6 - x * x * (1 / 120 - x * x * (1 / 5040))))


@compiled_step
def _haversine(lat_gap: float, lon_gap: float, narrowing: float) -> float:
    chord = np.sin(np.radians(lat_gap) / 2) ** 2 + narrowing * np.sin(np.radians(lon_gap) / 2) ** 2
    return float(_DIAMETER * np.arcsin(np.sqrt(min(chord, 1.0))))


@compiled_inline
def _on_earth(lat: float) -> float:
    return min(max(lat, -90.0), 90.0)


@compiled_step
def _cos(degrees: float) -> float:
    """The cosine of a latitude. It is exactly 0 at a pole, where all longitudes are the
    same place.
    """
    return float(np.sin(np.radians(90 - abs(degrees))))
