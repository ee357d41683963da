"""The graph of `march`: a tree of points on concentric rings, rooted at the receiver.

A point's parent lies on the previous ring. The point count doubles whenever a ring's spacing would
exceed `MAX_GAP_STEPS` steps, so there are about as many points as cells.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from seaken.geo.geodesy import (
    compute_bearing_deg,
    compute_destination,
    compute_distance_km,
    wrap_degrees,
)
from seaken.geo.grid import CELL_DEG
from seaken.geo.station import Station

STEP_KM = 20.0
MIN_BEARINGS = 8
MAX_GAP_STEPS = 1.6

Indices = NDArray[np.int64]


class Interpolation(NamedTuple):
    """Bilinear interpolation: four sources and their weights, a row for each result."""

    sources: Indices
    weights: NDArray[np.float32]


class Rings(NamedTuple):
    """Points are numbered ring by ring, outward."""

    sizes: list[int]
    parent: Indices
    """The index of each point's parent within the previous ring; 0 for the first ring."""
    range_km: NDArray[np.float64]
    from_cells: Interpolation
    """The grid's cells around each point."""
    to_cells: Interpolation
    """The points around each target cell's centre."""


def build_rings(station: Station, target_cells: Indices, growth: float) -> Rings:
    """Build the tree, pruned to the branches that lead to `target_cells` of the station's grid.

    Rings lie `STEP_KM` apart, or the fraction `growth` of their range where that is larger.
    """
    lat, lon = (centres[target_cells] for centres in station.grid.get_centres())
    ranges = compute_distance_km(station.lat, station.lon, lat, lon)
    radii = _compute_radii(ranges.max(), growth)
    steps = np.diff(radii, prepend=0)
    required_factor = (
        2 * np.pi * radii / (MAX_GAP_STEPS * np.maximum(steps, STEP_KM) * MIN_BEARINGS)
    )
    counts = MIN_BEARINGS * 2 ** np.ceil(np.log2(required_factor)).clip(0).astype(np.int64)
    starts = np.r_[0, counts.cumsum()]
    ring = np.repeat(np.arange(len(radii)), counts)
    index = np.arange(len(ring)) - starts[ring]
    inner = np.maximum(ring - 1, 0)
    parent = starts[inner] + index * counts[inner] // counts[ring]

    turns = compute_bearing_deg(station.lat, station.lon, lat, lon) / 360
    sources, weights = _find_surrounding_points(ranges, turns, radii, counts)
    kept = np.zeros(len(ring), bool)
    kept[sources] = True
    for first, stop in zip(starts[-2:0:-1], starts[:1:-1], strict=True):
        kept[parent[first:stop][kept[first:stop]]] = True
    kept_index = kept.cumsum() - 1
    sizes = np.bincount(ring[kept])
    parent_in_ring = np.where(
        ring > 0, kept_index[parent] - (sizes.cumsum() - sizes).take(inner, mode="clip"), 0
    )
    ring, bearings = ring[kept], (360 * (index + 0.5) / counts[ring])[kept]
    points = compute_destination(station.lat, station.lon, bearings, radii[ring])
    return Rings(
        sizes.tolist(),
        parent_in_ring[kept],
        radii[ring],
        find_surrounding_cells(station, *points),
        Interpolation(kept_index[sources], weights),
    )


def _compute_radii(max_range_km: float, growth: float) -> NDArray[np.float64]:
    radii = [STEP_KM / 2]
    while radii[-1] <= max(max_range_km, STEP_KM):
        radii.append(radii[-1] + max(STEP_KM, growth * radii[-1]))
    return np.array(radii)


def _find_surrounding_points(
    ranges: NDArray[np.float64],
    turns: NDArray[np.float64],
    radii: NDArray[np.float64],
    counts: Indices,
) -> Interpolation:
    ring, outward = _bracket_position(np.interp(ranges, radii, np.arange(len(radii))))
    ring = ring.clip(max=len(radii) - 1)
    index, clockwise = _bracket_position(turns[:, None] * counts[ring] - 0.5)
    points = (counts.cumsum() - counts)[ring, None] + index % counts[ring, None]
    return _build_interpolation(points, outward[..., None] * clockwise)


def find_surrounding_cells(
    station: Station, lat: NDArray[np.float64], lon: NDArray[np.float64]
) -> Interpolation:
    """A point outside the grid takes the nearest cells."""
    grid = station.grid
    middle = grid.lon.mean()
    row, northward = _bracket_position((lat - grid.lat[0]) / CELL_DEG)
    column, eastward = _bracket_position(
        (middle + wrap_degrees(lon - middle) - grid.lon[0]) / CELL_DEG
    )
    cells = np.ravel_multi_index((row[:, :, None], column[:, None]), grid.shape, mode="clip")
    return _build_interpolation(cells, northward[:, :, None] * eastward[:, None])


def _bracket_position(position: NDArray[np.float64]) -> tuple[Indices, NDArray[np.float64]]:
    """Return the integers on either side and their weights, along a new last axis."""
    below = np.floor(position)
    fraction = position - below
    return np.stack([below, below + 1], -1).astype(np.int64), np.stack([1 - fraction, fraction], -1)


def _build_interpolation(sources: Indices, weights: NDArray[np.float64]) -> Interpolation:
    return Interpolation(sources.reshape(-1, 4), weights.reshape(-1, 4).astype(np.float32))
