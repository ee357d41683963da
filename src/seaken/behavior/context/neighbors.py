"""The other vessels at rest near each vessel at rest, by UTC hour."""

import math

import numba
import numpy as np
import polars as pl

from seaken.behavior.default.motion import get_seconds
from seaken.geo.geodesy import KM_PER_DEGREE

HOURLY_POSITIONS = pl.Schema(
    {"mmsi": pl.Int64(), "hour": pl.Int32(), "lat": pl.Float32(), "lon": pl.Float32()}
)
"""The mean position of each vessel in each hour since 1970 that it spent at rest."""
NEIGHBORS = pl.Schema(
    {
        "mmsi": pl.Int64(),
        "hour": pl.Int32(),
        "nearest_m": pl.UInt16(),
        "neighbor_count": pl.UInt16(),
        "is_alongside": pl.Boolean(),
    }
)
"""The hours with another vessel within `RADIUS_M`. `is_alongside`: it lies beside a larger one."""

RADIUS_M = 250.0
MAX_DISPLACEMENT_M = 300.0
"""A vessel is at rest in an hour if it remains within this distance of its first position."""
MIN_SPAN_S = 1200.0
"""And if its reports in that hour span this time, or it is at the same position in the next."""
LARGE_LENGTH_M = 80.0
DEFAULT_LARGE_LENGTH_M, DEFAULT_SMALL_LENGTH_M = 180.0, 30.0
ALONGSIDE_LENGTH_FRACTION, MIN_LENGTH_RATIO = 0.7, 1.5
"""A vessel is alongside one that is at least `MIN_LENGTH_RATIO` times as long, if their antennas
are within this fraction of that length."""
_METRES_PER_DEGREE = 1000 * KM_PER_DEGREE

ESTIMATED_LENGTH_M = pl.coalesce(
    pl.when(pl.col("length_m") > 0).then("length_m"),
    pl.when(pl.col("ship_type").is_between(70, 89))
    .then(DEFAULT_LARGE_LENGTH_M)
    .when(pl.col("ship_type").is_between(30, 37) | pl.col("ship_type").is_between(50, 55))
    .then(DEFAULT_SMALL_LENGTH_M),
)
"""The reported length, or else one that is typical of the ship type, or else null."""


def compute_hourly_positions(tracks: pl.DataFrame) -> pl.DataFrame:
    """Return the `HOURLY_POSITIONS` of cleaned tracks."""
    columns, seconds = (
        tracks.select(pl.col("track").cast(pl.Int64), "lat", "lon"),
        get_seconds(tracks),
    )
    track, lat, lon = (column.to_numpy(writable=True) for column in columns)
    rows, mean_lat, mean_lon = _average_hours(track, seconds, lat, lon)
    values = tracks["mmsi"].gather(rows), seconds[rows] // 3600, mean_lat, mean_lon
    return pl.DataFrame(dict(zip(HOURLY_POSITIONS, values, strict=True))).cast(HOURLY_POSITIONS)


def find_neighbors(positions: pl.DataFrame, vessels: pl.DataFrame) -> pl.DataFrame:
    """Return the `NEIGHBORS` among all vessels' `HOURLY_POSITIONS`, sorted by `mmsi` and `hour`."""
    lengths = vessels.select("mmsi", length_m=ESTIMATED_LENGTH_M.cast(pl.Float32))
    positions = positions.join(lengths, on="mmsi", how="left").sort("hour", "lat")
    columns = positions.select("mmsi", "hour", "lat", "lon", "length_m")
    nearest_m, count, is_alongside = _scan_neighbors(*(c.to_numpy(writable=True) for c in columns))
    return (
        positions.with_columns(nearest_m=nearest_m, neighbor_count=count, is_alongside=is_alongside)
        .filter(count > 0)
        .select(NEIGHBORS.names())
        .cast(NEIGHBORS)
        .sort(pl.all())
    )


@numba.njit(cache=True, nogil=True)
def _average_hours(
    track: np.ndarray, seconds: np.ndarray, lat: np.ndarray, lon: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the first row and the mean position of each track's hours at rest."""
    rows, means, count, first = np.empty(len(track), np.int64), np.empty((2, len(track))), 0, 0
    limit_deg = MAX_DISPLACEMENT_M / _METRES_PER_DEGREE
    while first < len(track):
        end_s, scale = (seconds[first] // 3600 + 1) * 3600, math.cos(math.radians(lat[first]))
        stop, north, east, extent_deg, span_s = first, 0.0, 0.0, 0.0, 0.0
        while stop < len(track) and track[stop] == track[first]:
            y, x = lat[stop] - lat[first], lon[stop] - lon[first]
            if seconds[stop] >= end_s and span_s >= MIN_SPAN_S:
                break
            extent_deg = max(extent_deg, abs(y), abs(x) * scale)
            span_s = seconds[stop] - seconds[first]
            if seconds[stop] >= end_s:
                break
            stop, north, east = stop + 1, north + y, east + x
        if extent_deg <= limit_deg and span_s >= MIN_SPAN_S:
            rows[count] = first
            means[0, count] = lat[first] + north / (stop - first)
            means[1, count] = lon[first] + east / (stop - first)
            count += 1
        first = stop
    return rows[:count], means[0, :count], means[1, :count]


@numba.njit(cache=True, nogil=True)
def _scan_neighbors(
    mmsi: np.ndarray, hour: np.ndarray, lat: np.ndarray, lon: np.ndarray, length_m: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Compare each position with the following ones in its hour and band of latitude."""
    nearest_m, count = np.full(len(mmsi), RADIUS_M), np.zeros(len(mmsi), np.uint16)
    is_alongside = np.zeros(len(mmsi), np.bool_)
    for i in range(len(mmsi)):
        scale = _METRES_PER_DEGREE * math.cos(math.radians(lat[i]))
        for j in range(i + 1, len(mmsi)):
            y, x = (lat[j] - lat[i]) * _METRES_PER_DEGREE, (lon[j] - lon[i]) * scale
            if hour[j] != hour[i] or y > RADIUS_M:
                break
            if x * x + y * y < RADIUS_M**2 and mmsi[i] != mmsi[j]:
                distance_m = math.sqrt(x * x + y * y)
                for own, other in ((i, j), (j, i)):
                    nearest_m[own] = min(nearest_m[own], distance_m)
                    count[own] = min(count[own] + 1, 1000)
                    is_alongside[own] |= (
                        length_m[other] >= max(MIN_LENGTH_RATIO * length_m[own], LARGE_LENGTH_M)
                        and distance_m <= ALONGSIDE_LENGTH_FRACTION * length_m[other]
                    )
    return nearest_m, count, is_alongside
