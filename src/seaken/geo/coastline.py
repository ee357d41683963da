"""Global offline land mask and shoreline distances.

Lakes and the widest rivers are water. Docks, canals and narrow rivers mostly count as land. The
shoreline is accurate to a few hundred metres. Indexes are built and cached per 5 degree tile.
"""

import functools
import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray

from seaken.geo.box import Box
from seaken.geo.geodesy import EARTH_RADIUS_KM, KM_PER_DEGREE, compute_destination, wrap_degrees
from seaken.geo.shoreline_data import (
    expand_counts,
    read_global_outline,
    read_ring_sections,
    read_rings,
)

if TYPE_CHECKING:
    from scipy.spatial import KDTree

CREDIT = "Shorelines: GSHHG 2.3.6, by Paul Wessel and Walter H. F. Smith"

type Floats = NDArray[np.float64]

_TILE_DEG = 5
_TILES_PER_ROW = 360 // _TILE_DEG
_SCAN_LINES_PER_DEG = 2000
_NEAR_KM = 100.0
_SHORE_STEP_KM = 0.2
_VERTEX_SPACING_DEG = 0.002
_PROBE_COUNT = 48


def is_land(lat: ArrayLike, lon: ArrayLike) -> NDArray[np.bool_]:
    """Test whether positions are on land.

    Args:
        lat: Latitude in degrees.
        lon: Longitude in degrees; broadcast against `lat`.

    Returns:
        A mask of the broadcast shape; False for a NaN or out-of-range position.
    """
    lat, lon = np.broadcast_arrays(lat, lon)
    land = np.zeros(lat.size, bool)
    for tile, indices, y, x in _group_by_tile(lat, lon):
        line = np.floor((y - tile.south) * _SCAN_LINES_PER_DEG)
        keys = _compute_scan_key(tile, line, x)
        land[indices] = np.searchsorted(_compute_crossings(tile), keys) % 2
    return land.reshape(lat.shape)


def is_near_land(radius_km: float, lat: ArrayLike, lon: ArrayLike) -> NDArray[np.bool_]:
    """Probe a disc for land. This misses islets, but starts faster than an exact distance.

    Args:
        radius_km: The disc's radius.
        lat: Latitudes of the centers in degrees, of shape (n,).
        lon: Their longitudes.

    Returns:
        A mask of shape (n,).
    """
    probes = np.arange(_PROBE_COUNT)  # a golden-angle spiral samples the disc uniformly
    bearings, ranges_km = probes * 137.5, radius_km * np.sqrt(probes / probes[-1])
    centers = np.asarray(lat)[:, None], np.asarray(lon)[:, None]
    return is_land(*compute_destination(*centers, bearings, ranges_km)).sum(1) > 0


def distance_to_shore_km(lat: ArrayLike, lon: ArrayLike) -> Floats:
    """Compute the distance to the nearest shoreline, from land or water.

    Args:
        lat: Latitude in degrees.
        lon: Longitude in degrees; broadcast against `lat`.

    Returns:
        Kilometres, accurate to 0.1 km within 100 km and to 3% beyond; NaN for an invalid position.
    """
    lat, lon = np.broadcast_arrays(lat, lon)
    chord = np.full(lat.size, np.nan)
    for tile, indices, y, x in _group_by_tile(lat, lon):
        points = _to_cartesian(y, x)
        distances, _ = _build_tile_tree(tile).query(points, distance_upper_bound=_NEAR_KM)
        if (far := np.isinf(distances)).any():
            distances[far], _ = _build_global_tree().query(points[far])
        chord[indices] = distances
    return (2 * EARTH_RADIUS_KM * np.arcsin(chord / (2 * EARTH_RADIUS_KM))).reshape(lat.shape)


def distance_to_land_km(lat: ArrayLike, lon: ArrayLike) -> Floats:
    """Compute the distance to the nearest land.

    Args:
        lat: Latitude in degrees.
        lon: Longitude in degrees; broadcast against `lat`.

    Returns:
        0 on land, and `distance_to_shore_km` elsewhere.
    """
    lat, lon = np.broadcast_arrays(lat, lon)
    on_water = ~is_land(lat, lon)
    distance = np.zeros(lat.shape)
    distance[on_water] = distance_to_shore_km(lat[on_water], lon[on_water])
    return distance


def coastline(box: Box, pixels: int = 2000) -> list[Floats]:
    """Extract the land polygons in `box`.

    Args:
        box: The area to clip to.
        pixels: Resolution; the simplification tolerance is the box's longer side / `pixels`.

    Returns:
        Closed (longitude, latitude) rings, to fill by the even-odd rule. Longitudes ascend from
        `box.west`, so they exceed 180 in a box that crosses the antimeridian.
    """
    import shapely

    tolerance = max(box.width_deg, box.north - box.south) / pixels
    stride = max(1, int(tolerance / _VERTEX_SPACING_DEG / 4))
    outlines = []
    for sub_box, shift in _split_at_antimeridian(box):
        vertices, counts = read_rings(sub_box, 2 * tolerance, stride)
        if len(counts) and sub_box.west < sub_box.east and sub_box.south < sub_box.north:
            rings = shapely.linearrings(vertices, indices=np.repeat(np.arange(len(counts)), counts))
            inside = shapely.get_parts(shapely.clip_by_rect(shapely.polygons(rings), *sub_box))
            simplified = shapely.simplify(
                shapely.get_rings(inside), tolerance, preserve_topology=False
            )
            outlines += [
                shapely.get_coordinates(ring) + np.array([shift, 0]) for ring in simplified
            ]
    return [outline for outline in outlines if len(outline) > 3]


def _split_at_antimeridian(box: Box) -> Iterator[tuple[Box, float]]:
    """Yield sub-boxes within [-180, 180], each with the longitude shift that restores it."""
    for shift in (-360.0, 0.0, 360.0, 720.0):
        west, east = box.west - shift, box.west + box.width_deg - shift
        if west < 180 and east > -180:
            yield Box(max(west, -180), box.south, min(east, 180), box.north), shift


def _group_by_tile(
    lat: ArrayLike, lon: ArrayLike
) -> Iterator[tuple[Box, NDArray[np.intp], Floats, Floats]]:
    """Yield each occupied tile with its points' flat indices, latitudes and longitudes."""
    lat, lon = np.asarray(lat, float).ravel(), np.asarray(lon, float).ravel()
    valid = np.flatnonzero((np.abs(lat) <= 90) & np.isfinite(lon))
    lat, lon = np.minimum(lat[valid], 90 - 1e-9), lon[valid]
    lon[np.abs(lon) >= 180] = wrap_degrees(lon[np.abs(lon) >= 180])
    row, column = (((v + half) / _TILE_DEG).astype(np.int16) for v, half in ((lat, 90), (lon, 180)))
    tile_ids = row * _TILES_PER_ROW + column
    order, counts = np.argsort(tile_ids, kind="stable"), np.bincount(tile_ids)
    occupied = np.flatnonzero(counts)
    for tile_id, indices in zip(occupied, np.split(order, counts[occupied].cumsum()), strict=False):
        south, west = np.array(divmod(tile_id, _TILES_PER_ROW)) * _TILE_DEG - (90.0, 180.0)
        tile = Box(*map(float, (west, south, west + _TILE_DEG, south + _TILE_DEG)))
        yield tile, valid[indices], lat[indices], lon[indices]


def _read_edges(box: Box, any_longitude: bool = False) -> tuple[Floats, Floats]:
    """Return start and end vertices of the edges in `box`.

    With `any_longitude`, include every edge at its latitudes whose ring intersects it.
    """
    vertices, counts = read_ring_sections(box)
    keep = np.ones(max(len(vertices) - 1, 0), bool)
    keep[counts.cumsum()[:-1] - 1] = False
    limits = [(1, box.south, box.north)] + ([] if any_longitude else [(0, box.west, box.east)])
    for axis, low, high in limits:
        below, above = vertices[:, axis] < low, vertices[:, axis] > high
        keep &= ~(below[:-1] & below[1:] | above[:-1] & above[1:])
    starts = np.flatnonzero(keep)
    return vertices[starts].astype(float), vertices[starts + 1].astype(float)


def _compute_scan_key(tile: Box, line: Floats, lon: Floats) -> Floats:
    """Return a sort key that orders points by scan line, then by longitude."""
    return line * (_TILE_DEG + 3) + np.clip(lon - tile.west, -1, _TILE_DEG + 1)


@functools.lru_cache(64)
def _compute_crossings(tile: Box) -> Floats:
    """Return the sorted scan keys of shoreline crossings. Land follows an odd number of them."""
    start, end = _read_edges(tile, any_longitude=True)
    y0, y1 = ((point[:, 1] - tile.south) * _SCAN_LINES_PER_DEG - 0.5 for point in (start, end))
    first, last = np.clip(
        np.ceil([np.minimum(y0, y1), np.maximum(y0, y1)]), 0, _TILE_DEG * _SCAN_LINES_PER_DEG
    )
    edge, step = expand_counts((last - first).astype(np.int64))
    line = first[edge] + step
    fraction = (line - y0[edge]) / (y1 - y0)[edge]
    lon = start[edge, 0] + fraction * (end - start)[edge, 0]
    positions, repeats = np.unique(_compute_scan_key(tile, line, lon), return_counts=True)
    return positions[repeats % 2 == 1]


def _to_cartesian(lat: Floats, lon: Floats) -> Floats:
    phi, lam = np.radians(lat), np.radians(lon)
    cos_lat = np.cos(phi)
    return EARTH_RADIUS_KM * np.stack(
        [cos_lat * np.cos(lam), cos_lat * np.sin(lam), np.sin(phi)], -1
    )


def _build_tree(points: Floats) -> KDTree:
    from scipy.spatial import KDTree

    return KDTree(points, leafsize=32, balanced_tree=False)


@functools.lru_cache(16)
def _build_tile_tree(tile: Box) -> KDTree:
    """Index points every `_SHORE_STEP_KM` along all shorelines within `_NEAR_KM` of `tile`."""
    margin = _NEAR_KM / KM_PER_DEGREE
    south, north = max(tile.south - margin, -90), min(tile.north + margin, 90)
    lon_margin = min(
        margin / max(math.cos(math.radians(max(-south, north))), 1e-9), 180 - _TILE_DEG / 2
    )
    points = []
    for sub_box, _ in _split_at_antimeridian(
        Box(tile.west - lon_margin, south, tile.east + lon_margin, north)
    ):
        start, end = _read_edges(sub_box)
        shore = ~(_is_on_cut(start) & _is_on_cut(end))
        start, end = (_to_cartesian(ends[shore, 1], ends[shore, 0]) for ends in (start, end))
        step_counts = np.ceil(np.linalg.norm(end - start, axis=1) / _SHORE_STEP_KM).astype(np.int64)
        edge, step = expand_counts(step_counts)
        points.append(start[edge] + (step / step_counts[edge])[:, None] * (end - start)[edge])
    return _build_tree(np.concatenate(points))


@functools.cache
def _build_global_tree() -> KDTree:
    vertices = read_global_outline().astype(float)
    lon, lat = vertices[~_is_on_cut(vertices)].T
    return _build_tree(_to_cartesian(lat, lon))


def _is_on_cut(vertices: Floats) -> NDArray[np.bool_]:
    """Return whether vertices lie on one of the dataset's artificial polygon boundaries."""
    lon, lat = vertices.T
    return (np.abs(lon) == 180) | (lat == -90) | ((lon == 0) & (lat < -60))
