"""The base layer of every map: its extent, the coastline and the station."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from seaken.geo.box import Box
from seaken.geo.coastline import coastline
from seaken.geo.geodesy import wrap_degrees
from seaken.geo.station import Station
from seaken.report.encode import encode_array

UNITS_PER_DEGREE = 100_000
MAX_SHORE_POINTS = 120_000
MERCATOR_LIMIT_DEG = 85.0


def compute_view_box(
    lat: NDArray,
    lon: NDArray,
    margin: float = 0.08,
    outlier_fraction: float = 0,
    min_size_deg: float = 0.05,
) -> Box:
    """Return the narrowest box around the points, excluding `outlier_fraction` on each side."""
    if not len(lat):
        return Box(-180, -60, 180, 75)
    degrees = np.unique(np.floor(lon % 360))
    after_widest_gap = np.roll(degrees, -1)[np.diff(degrees, append=degrees[0] + 360).argmax()]
    east = after_widest_gap + (lon - after_widest_gap) % 360
    low, high = np.quantile([east, lat], [outlier_fraction, 1 - outlier_fraction], axis=1)
    return _make_centered_box(
        (low + high) / 2, np.maximum(high - low, min_size_deg) * (1 + 2 * margin)
    )


def build_basemap(box: Box, station: Station | None = None) -> dict[str, object]:
    """Encode the initial view `box`, the station, and the coastline of a larger area."""
    center = np.array([box.west + box.width_deg / 2, (box.south + box.north) / 2])
    lon_scale = np.cos(np.radians(center[1]))
    side_deg = max(box.width_deg * lon_scale, box.north - box.south, 0.3)
    land_box = _make_centered_box(center, np.array([2.8 * side_deg / lon_scale, 1.8 * side_deg]))
    for pixels in (16_000, 5000, 1500, 500):
        land = coastline(land_box, pixels)
        if sum(map(len, land)) <= MAX_SHORE_POINTS:
            break
    wrap_count = round((center[0] - land_box.west - land_box.width_deg / 2) / 360)
    return {
        "box": {"west": box.west, "width": box.width_deg, "south": box.south, "north": box.north},
        "land": encode_rings([ring + np.array([360 * wrap_count, 0]) for ring in land]),
        "station": station and station.model_dump(include={"id", "lat", "lon"}),
    }


def encode_rings(rings: Sequence[NDArray]) -> dict[str, object]:
    """Encode closed rings, each an array of (longitude, latitude) rows."""
    lon, lat = np.concatenate([np.empty((0, 2)), *rings]).T
    ends = np.cumsum([len(ring) for ring in rings], dtype=int)
    return {
        "lat": _encode_degrees(lat),
        "lon": _encode_degrees(lon),
        "ends": encode_array(ends, "int32"),
    }


def encode_positions(points: pl.DataFrame) -> dict[str, object]:
    return {
        "lat": _encode_degrees(points["lat"].to_numpy()),
        "lon": _encode_degrees(points["lon"].to_numpy()),
        "time": encode_array(points["time"].dt.epoch("s"), "uint32"),
    }


def _encode_degrees(values: NDArray) -> dict[str, str]:
    return encode_array(np.round(values * UNITS_PER_DEGREE), "int32")


def _make_centered_box(center: NDArray, size: NDArray) -> Box:
    width = min(size[0], 360.0)
    west = float(wrap_degrees(center[0] - width / 2))
    lat_offsets = np.array([-0.5, 0.5]) * size[1]
    south, north = np.clip(center[1] + lat_offsets, -MERCATOR_LIMIT_DEG, MERCATOR_LIMIT_DEG)
    return Box(west, float(south), west + float(width), float(north))
