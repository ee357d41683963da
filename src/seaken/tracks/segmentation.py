"""Segmentation of associated tracks at reporting gaps."""

import numpy as np
from numpy.typing import NDArray

from seaken.ais.compilation import jit_helper, jit_kernel

MAX_GAP_S = 3600
"""A longer reporting gap ends a track."""
MAX_GAP_INTERVALS, MAX_SPARSE_GAP_S = 4, 6 * 3600
"""For a sparsely received vessel, the limit is this many median intervals, up to the cap."""
TRACKS_PER_MMSI = 1_000_000

type Integers = NDArray[np.int64]


@jit_helper
def _is_median_above(seconds: NDArray[np.float64], rows: Integers, interval_s: float) -> bool:
    """Return whether most of the reporting intervals between `rows` exceed `interval_s`."""
    long_count = 0
    for i in range(1, len(rows)):
        long_count += seconds[rows[i]] - seconds[rows[i - 1]] > interval_s
    return 2 * long_count > len(rows) - 1


@jit_helper
def _compute_max_gap_s(seconds: NDArray[np.float64], rows: Integers) -> float:
    """Return the gap limit of an associated track. A bisection compiles faster than a sort."""
    low, high = float(MAX_GAP_S), float(MAX_SPARSE_GAP_S)
    if not _is_median_above(seconds, rows, low / MAX_GAP_INTERVALS):
        return low
    while high - low > 1e-3:
        middle = (low + high) / 2
        if _is_median_above(seconds, rows, middle / MAX_GAP_INTERVALS):
            low = middle
        else:
            high = middle
    return high


def assign_track_ids(
    mmsi: Integers, assoc: Integers, seconds: NDArray[np.float64], rows: Integers
) -> Integers:
    """Return the track ID of each of `rows`, which are sorted by MMSI, association and time."""
    track = np.empty(len(rows), np.int64)
    _fill_track_ids(mmsi, assoc, seconds, rows, track)
    return track


@jit_kernel
def _fill_track_ids(
    mmsi: Integers, assoc: Integers, seconds: NDArray[np.float64], rows: Integers, track: Integers
) -> None:
    start = 0
    while start < len(rows):
        ship, end = mmsi[rows[start]], start
        while (
            end < len(rows) and mmsi[rows[end]] == ship and assoc[rows[end]] == assoc[rows[start]]
        ):
            end += 1
        same_mmsi = start > 0 and mmsi[rows[start - 1]] == ship
        track[start] = track[start - 1] + 1 if same_mmsi else ship * TRACKS_PER_MMSI
        max_gap_s = _compute_max_gap_s(seconds, rows[start:end])
        for i in range(start + 1, end):
            track[i] = track[i - 1] + (seconds[rows[i]] - seconds[rows[i - 1]] > max_gap_s)
        start = end
