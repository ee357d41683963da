"""Motion statistics around each track sample, over windows from minutes to a day.

Windows span a vessel's reporting gaps, since satellite tracks are mostly gaps. The features use
neither the course nor the position itself, and `sog` only where it is reported.
"""

import math

import numba
import numpy as np
import polars as pl

from seaken.behavior.default.graph import compute_offset_m
from seaken.behavior.default.motion import get_vessel_ids
from seaken.geo.geodesy import KM_PER_DEGREE, KM_PER_NAUTICAL_MILE

CENTERED_MINUTES = (20, 60, 180, 480, 1440)
ONE_SIDED_MINUTES = (45, 180, 720)
SPEED_BIN_EDGES_KN = (0.4, 2.0, 5.0, 7.0)
MIN_TURN_STEP_M = 40.0
"""The bearing of a shorter step is position noise."""

_SIGNALS = (
    "kn",
    "kn_squared",
    "turn",
    "speed_change_kn",
    "step_m",
    "stopped",
    "slow",
    "towing",
    "fast",
)
_OWN = ("kn", "has_sog", "previous_kn", "next_kn", "step_in_kn", "step_out_kn", "turn")
_CENTERED = (
    *_SIGNALS[:1],
    "kn_deviation",
    *_SIGNALS[2:4],
    "net_kn",
    *_SIGNALS[5:],
    "straightness",
    "kn_ratio",
)
_ONE_SIDED = ("kn", "net_kn")
FEATURES = (
    *_OWN,
    *(f"{name}_within_{minutes}" for minutes in CENTERED_MINUTES for name in _CENTERED),
    *(
        f"{name}_{side}_{minutes}"
        for minutes in ONE_SIDED_MINUTES
        for side in ("before", "after")
        for name in _ONE_SIDED
    ),
)
"""`turn` is 1 - cos of the change of bearing. A value that cannot be computed is -1."""

_METRES_PER_DEGREE, _MPS_PER_KNOT = 1000 * KM_PER_DEGREE, KM_PER_NAUTICAL_MILE / 3.6
_compile_kernel = numba.njit(cache=True, nogil=True, error_model="numpy")


def compute_fishing_features(samples: pl.DataFrame, is_requested: np.ndarray) -> np.ndarray:
    """Return (requested samples, `FEATURES`) for the result of `sample_reports`."""
    columns = samples.select(pl.col("seconds", "lat", "lon", "sog").cast(pl.Float64))
    seconds, lat, lon, sog = (column.to_numpy(writable=True) for column in columns)
    features, row = np.empty((is_requested.sum(), len(FEATURES)), np.float32), 0
    starts = np.flatnonzero(np.diff(get_vessel_ids(samples), prepend=0, append=0))
    for vessel in map(slice, starts[:-1], starts[1:], strict=True):
        if len(rows := np.flatnonzero(is_requested[vessel])):
            out, row = features[row : row + len(rows)], row + len(rows)
            _fill_features(seconds[vessel], lat[vessel], lon[vessel], sog[vessel], rows, out)
    return np.nan_to_num(features, copy=False, nan=-1, posinf=-1)


@_compile_kernel
def _compute_signals(
    seconds: np.ndarray, lat: np.ndarray, lon: np.ndarray, sog: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return `_OWN`, the prefix sums of `_SIGNALS`, and each sample's offset in metres."""
    count = len(seconds)
    own, sums = np.full((count, len(_OWN)), np.nan), np.zeros((count + 1, len(_SIGNALS)))
    position, step_m = np.zeros((count, 2)), np.zeros(count + 1)
    for i in range(1, count):
        scale = _METRES_PER_DEGREE * math.cos(math.radians(lat[i]))
        x, y = compute_offset_m(lat[i], lon[i], lat[i - 1], lon[i - 1], scale)
        position[i, 0], position[i, 1] = position[i - 1, 0] + x, position[i - 1, 1] + y
        step_m[i] = math.sqrt(x * x + y * y)
        own[i, 4] = own[i - 1, 5] = (
            step_m[i] / max(seconds[i] - seconds[i - 1], 20.0) / _MPS_PER_KNOT
        )
    for i in range(count):
        is_next_closer = i == 0 or (
            i + 1 < count and seconds[i + 1] - seconds[i] < seconds[i] - seconds[i - 1]
        )
        own[i, 0] = min(sog[i] if sog[i] >= 0 else own[i, 5 if is_next_closer else 4], 25.0)
        own[i, 1], own[i, 6] = sog[i] >= 0, 0.0
        if i:
            own[i, 2], own[i - 1, 3] = own[i - 1, 0], own[i, 0]
        if min(step_m[i], step_m[i + 1]) > MIN_TURN_STEP_M:
            dot = 0.0
            for axis in range(2):
                here = position[i, axis]
                dot += (here - position[i - 1, axis]) * (position[i + 1, axis] - here)
            own[i, 6] = 1 - dot / (step_m[i] * step_m[i + 1])
        speed, (stopped, slow, towing, fast) = own[i, 0], SPEED_BIN_EDGES_KN
        values = (
            speed,
            speed * speed,
            own[i, 6],
            abs(speed - own[i, 2]) if i else 0.0,
            step_m[i],
            1.0 * (speed < stopped),
            1.0 * (stopped <= speed < slow),
            1.0 * (slow <= speed < towing),
            1.0 * (speed >= fast),
        )
        for k in range(len(values)):
            sums[i + 1, k] = sums[i, k] + values[k]
    return own, sums, position


@_compile_kernel
def _fill_features(
    seconds: np.ndarray,
    lat: np.ndarray,
    lon: np.ndarray,
    sog: np.ndarray,
    rows: np.ndarray,
    out: np.ndarray,
) -> None:
    """Write the `FEATURES` of one vessel's samples `rows` to `out`."""
    own, sums, position = _compute_signals(seconds, lat, lon, sog)
    for n, i in enumerate(rows):
        for k in range(len(_OWN)):
            out[n, k] = own[i, k]
    column = len(_OWN)
    for minutes in CENTERED_MINUTES:
        bounds = _find_windows(seconds, rows, 60.0 * minutes)
        for n, i in enumerate(rows):
            first, last = bounds[n, 0], bounds[n, 1]
            for k in range(len(_SIGNALS)):
                out[n, column + k] = (sums[last + 1, k] - sums[first, k]) / (last + 1 - first)
            mean_kn, net_m = out[n, column], _compute_net_m(position, first, last)
            out[n, column + 1] = math.sqrt(max(out[n, column + 1] - mean_kn**2, 0.0))
            out[n, column + 4] = net_m / (seconds[last] - seconds[first]) / _MPS_PER_KNOT
            out[n, column + 9] = net_m / (sums[last + 1, 4] - sums[first + 1, 4])
            out[n, column + 10] = own[i, 0] / (mean_kn + 0.1)
        column += len(_CENTERED)
    for minutes in ONE_SIDED_MINUTES:
        bounds = _find_windows(seconds, rows, 60.0 * minutes)
        for n, i in enumerate(rows):
            for k, first, last in ((column, bounds[n, 0], i), (column + 2, i, bounds[n, 1])):
                out[n, k] = (sums[last + 1, 0] - sums[first, 0]) / (last + 1 - first)
                net_m = _compute_net_m(position, first, last)
                out[n, k + 1] = net_m / (seconds[last] - seconds[first]) / _MPS_PER_KNOT
        column += 2 * len(_ONE_SIDED)


@_compile_kernel
def _find_windows(seconds: np.ndarray, rows: np.ndarray, half_width_s: float) -> np.ndarray:
    """Return (rows, 2): the first and the last sample within `half_width_s` of each row."""
    bounds, first, last = np.empty((len(rows), 2), np.int64), 0, 0
    for n, i in enumerate(rows):
        while seconds[first] < seconds[i] - half_width_s:
            first += 1
        while last + 1 < len(seconds) and seconds[last + 1] <= seconds[i] + half_width_s:
            last += 1
        bounds[n, 0], bounds[n, 1] = first, last
    return bounds


@_compile_kernel
def _compute_net_m(position: np.ndarray, first: int, last: int) -> float:
    x, y = position[last, 0] - position[first, 0], position[last, 1] - position[first, 1]
    return math.sqrt(x * x + y * y)
