"""Metric operations on geometries in degrees, and their conversion to and from table columns.

A table's `geometry` column holds WKB in WGS 84, cut at the antimeridian.
"""

from typing import Any

import numpy as np
import polars as pl
import shapely
from numpy.typing import NDArray

from seaken.geo.geodesy import KM_PER_DEGREE

M_PER_DEGREE = 1000 * KM_PER_DEGREE
_BAND_DEG = 1.0
"""A line is buffered in latitude bands of this height, each at its own scale."""

type Floats = NDArray[np.float64]
type Geometries = NDArray[Any]


def buffer_geometry(geometry: shapely.Geometry, distance_m: float) -> shapely.Geometry:
    """Return the area within `distance_m` of a point, line or polygon."""
    _, south, _, north = geometry.bounds
    if north - south <= _BAND_DEG:
        return buffer_locally(np.array([geometry]), np.array([distance_m]))[0]
    edges = np.linspace(south - 1e-6, north + 1e-6, int((north - south) / _BAND_DEG) + 2)
    bands = shapely.intersection(geometry, shapely.box(-720, edges[:-1], 720, edges[1:]))
    bands = bands[~shapely.is_empty(bands)]
    return shapely.union_all(buffer_locally(bands, np.full(len(bands), distance_m)))


def buffer_locally(geometries: Geometries, distance_m: Floats) -> Geometries:
    """Buffer small geometries, each in the equirectangular projection of its middle latitude."""
    middle_lat = shapely.bounds(geometries)[:, 1::2].mean(axis=1)
    scale = np.maximum(np.cos(np.radians(middle_lat)), 0.01)
    buffered = shapely.buffer(
        _scale_longitudes(geometries, scale), distance_m / M_PER_DEGREE, quad_segs=6
    )
    return _scale_longitudes(buffered, 1 / scale)


def _scale_longitudes(geometries: Geometries, factors: Floats) -> Geometries:
    coordinates, index = shapely.get_coordinates(geometries, return_index=True)
    coordinates[:, 0] *= factors[index]
    return shapely.set_coordinates(geometries.copy(), coordinates)


def encode_geometries(geometries: Geometries) -> pl.Series:
    """Return the `geometry` column of geometries whose longitudes may be unwrapped."""
    geometries = np.array(geometries, object)
    west, _, east, _ = shapely.bounds(geometries).T
    for index in np.flatnonzero((west < -180) | (east > 180)):
        geometries[index] = _cut_at_antimeridian(geometries[index])
    rounded = shapely.transform(geometries, lambda coordinates: coordinates.round(6))
    return pl.Series("geometry", shapely.to_wkb(rounded).tolist(), pl.Binary)


def _cut_at_antimeridian(geometry: shapely.Geometry) -> shapely.Geometry:
    west, _, east, _ = geometry.bounds
    parts = []
    for turn in range(int((west + 180) // 360), int((east + 180) // 360) + 1):
        shifted = shapely.affinity.translate(geometry, -360 * turn)
        parts += list(shapely.get_parts(shapely.clip_by_rect(shifted, -180, -91, 180, 91)))
    if len(parts) < 2:
        return parts[0] if parts else shapely.LineString()
    is_area = shapely.get_dimensions(geometry) == 2
    return shapely.multipolygons(parts) if is_area else shapely.multilinestrings(parts)
