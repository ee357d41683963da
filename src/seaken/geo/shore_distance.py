"""Exact signed distances to a nearby shoreline, for scattered positions.

One global index serves every position. `coastline` instead builds an index per tile, which is
slower to start but suits dense grids and long distances.
"""

import functools
import math
from typing import NamedTuple

import numba
import numpy as np
from numpy.typing import ArrayLike, NDArray

from seaken.geo.geodesy import KM_PER_DEGREE, wrap_degrees
from seaken.geo.shoreline_data import map_vertices, read_ring_vertex_counts

_BLOCK_EDGES = 64
_BANDS_PER_DEGREE = 20
_BAND_COUNT = 180 * _BANDS_PER_DEGREE + 1


class _BlockIndex(NamedTuple):
    """Blocks of consecutive shoreline edges, listed under each latitude band that they touch."""

    band_starts: NDArray[np.int64]
    vertex_ranges: NDArray[np.int32]
    """(entries, 2): the first and the last vertex."""
    bounds: NDArray[np.float32]
    """(entries, 6): west, south, east, north, and the first and the last vertex's latitude."""


def compute_offshore_distance_km(
    lat: ArrayLike, lon: ArrayLike, max_km: float
) -> NDArray[np.float64]:
    """Return the distance to the shoreline, negative on land and clipped to `max_km` either way.

    Args:
        lat: Valid latitudes in degrees, of shape (n,).
        lon: Their longitudes.
        max_km: The search radius. Time grows with it, and distances are planar.
    """
    lat, lon = np.array(lat, float), wrap_degrees(np.array(lon, float))
    if not len(lat):
        return np.zeros(0)
    return _query_index(*_build_index(), map_vertices(), lat, lon, float(max_km))


@functools.cache
def _build_index() -> _BlockIndex:
    vertex_ranges, bounds = _compute_blocks(map_vertices(), read_ring_vertex_counts())
    first, last = (((bounds[:, side] + 90.0) * _BANDS_PER_DEGREE).astype(int) for side in (1, 3))
    counts = last - first + 1
    block = np.repeat(np.arange(len(counts)), counts)
    band = (np.arange(len(block)) + (last + 1 - counts.cumsum())[block]).astype(np.int16)
    block = block[np.argsort(band, kind="stable")]
    band_starts = np.append(0, np.bincount(band, minlength=_BAND_COUNT).cumsum())
    return _BlockIndex(band_starts, vertex_ranges.take(block, 0), bounds.take(block, 0))


@numba.njit(cache=True, nogil=True)
def _compute_blocks(vertices: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    capacity = len(vertices) // _BLOCK_EDGES + len(counts)
    vertex_ranges, bounds = np.empty((capacity, 2), np.int32), np.empty((capacity, 6), np.float32)
    block = ring_start = 0
    for count in counts:
        for first in range(ring_start, ring_start + count - 1, _BLOCK_EDGES):
            last = min(first + _BLOCK_EDGES, ring_start + count - 1)
            west = east = vertices[last, 0]
            south = north = vertices[last, 1]
            for i in range(first, last):
                west, east = min(west, vertices[i, 0]), max(east, vertices[i, 0])
                south, north = min(south, vertices[i, 1]), max(north, vertices[i, 1])
            vertex_ranges[block, 0], vertex_ranges[block, 1] = first, last
            values = west, south, east, north, vertices[first, 1], vertices[last, 1]
            for k in range(len(values)):
                bounds[block, k] = values[k]
            block += 1
        ring_start += count
    return vertex_ranges[:block], bounds[:block]


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _query_index(
    band_starts: np.ndarray,
    vertex_ranges: np.ndarray,
    bounds: np.ndarray,
    vertices: np.ndarray,
    lats: np.ndarray,
    lons: np.ndarray,
    max_km: float,
) -> np.ndarray:
    """Search the bands outward from each position. Land has an odd crossing count to its west."""
    distances = np.empty(len(lats))
    for n in range(len(lats)):
        lat, lon, nearest = lats[n], lons[n], max_km / KM_PER_DEGREE
        scale, own_band = math.cos(math.radians(lat)), int((lat + 90) * _BANDS_PER_DEGREE)
        crossings = step = 0
        while (step + 1) // 2 - 1 < nearest * _BANDS_PER_DEGREE:
            band = own_band + (step + 1) // 2 * (1 if step % 2 else -1)
            band = min(max(band, 0), _BAND_COUNT - 1)
            for entry in range(band_starts[band], band_starts[band + 1]):
                west, east = bounds[entry, 0], bounds[entry, 2]
                first, last = vertex_ranges[entry, 0], vertex_ranges[entry, 1]
                if step == 0 and east < lon:
                    crossings += (bounds[entry, 4] > lat) != (bounds[entry, 5] > lat)
                elif step == 0 and west <= lon:
                    crossings += _count_crossings(vertices[first : last + 1], lat, lon)
                x = max(west - lon, lon - east, 0.0)
                x = min(x, 360 - x - (east - west)) * scale
                y = max(bounds[entry, 1] - lat, lat - bounds[entry, 3], 0.0)
                if x * x + y * y < nearest * nearest:
                    line = vertices[first : last + 1]
                    nearest = min(nearest, _compute_line_distance_deg(line, lat, lon, scale))
            step += 1
        distances[n] = nearest * KM_PER_DEGREE * (-1 if crossings % 2 else 1)
    return distances


@numba.njit(cache=True, error_model="numpy")
def _count_crossings(line: np.ndarray, lat: float, lon: float) -> int:
    count = 0
    for i in range(len(line) - 1):
        if (line[i, 1] > lat) != (line[i + 1, 1] > lat):
            fraction = (lat - line[i, 1]) / (line[i + 1, 1] - line[i, 1])
            count += line[i, 0] + fraction * (line[i + 1, 0] - line[i, 0]) < lon
    return count


@numba.njit(cache=True, error_model="numpy")
def _compute_line_distance_deg(line: np.ndarray, lat: float, lon: float, scale: float) -> float:
    """Return the distance to a polyline, ignoring the dataset's cuts along the antimeridian."""
    nearest = np.inf
    if abs(line[0, 0] - lon) > 180:
        lon += math.copysign(360.0, line[0, 0] - lon)
    for i in range(len(line) - 1):
        if abs(line[i, 0]) < 180 or abs(line[i + 1, 0]) < 180:
            x, y = (line[i, 0] - lon) * scale, line[i, 1] - lat
            dx, dy = (line[i + 1, 0] - lon) * scale - x, line[i + 1, 1] - lat - y
            fraction = min(max(-(x * dx + y * dy) / (dx * dx + dy * dy + 1e-30), 0.0), 1.0)
            nearest = min(nearest, (x + fraction * dx) ** 2 + (y + fraction * dy) ** 2)
    return math.sqrt(nearest)
