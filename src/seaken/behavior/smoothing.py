"""Smoothing of per-report behaviors into runs, to suppress isolated predictions."""

import numba
import numpy as np

from seaken.behavior.model import ANCHORED, BEHAVIORS, MOORED, UNDERWAY
from seaken.geo.geodesy import compute_distance_km
from seaken.tracks.segmentation import MAX_GAP_S

UNKNOWN = BEHAVIORS.index("unknown")

MIN_STATIONARY_S = 300
"""A shorter stop is merged into the surrounding passage."""
MAX_OUTLIER_REPORTS = 2
"""Up to this many distant reports are outliers, not a passage, if the vessel then returns."""
BERTH_RADIUS_M, ANCHORAGE_RADIUS_M = 100.0, 500.0
"""Maximum displacement within one moored episode and within one anchored episode."""
TRANSITION_COST_S = 7200
"""Viterbi cost of switching between anchored and moored, in seconds at confidence 1."""
MAX_WEIGHT_S = 3600.0
"""The maximum time that one report represents in Viterbi decoding."""
MAX_BRIDGED_GAP_S = 7 * 86_400
"""A longer reporting gap ends a stationary episode, even if the position is unchanged."""

_compute_distance_km = numba.njit(compute_distance_km, cache=True)


@numba.njit(cache=True, nogil=True)
def find_segment_starts(
    is_same_vessel: np.ndarray,
    track: np.ndarray,
    seconds: np.ndarray,
    lat: np.ndarray,
    lon: np.ndarray,
    predicted: np.ndarray,
) -> np.ndarray:
    """Mark the first report of each segment: a vessel's tracks, joined across stationary gaps.

    Args:
        is_same_vessel: Whether each report has the previous report's `mmsi` and `hull`.
        track: Track IDs.
        seconds: Unix times.
        lat: Latitudes.
        lon: Longitudes.
        predicted: Indices into `BEHAVIORS`.
    """
    is_start = np.ones(len(track), np.bool_)
    for i in range(1, len(track)):
        if track[i] == track[i - 1]:
            is_start[i] = False
        elif is_same_vessel[i] and seconds[i] - seconds[i - 1] <= MAX_BRIDGED_GAP_S:
            before, after = predicted[i - 1], predicted[i]
            if before != UNDERWAY and after != UNDERWAY:
                radius_m = ANCHORAGE_RADIUS_M if ANCHORED in (before, after) else BERTH_RADIUS_M
                is_start[i] = _get_distance_m(lat, lon, i - 1, i) > 1.5 * radius_m
    return is_start


@numba.njit(cache=True, nogil=True)
def smooth_segments(
    seconds: np.ndarray,
    lat: np.ndarray,
    lon: np.ndarray,
    confidence: np.ndarray,
    predicted: np.ndarray,
    smoothed: np.ndarray,
    is_start: np.ndarray,
) -> None:
    """Update `smoothed` in place for each segment, and set `is_start` at relocations."""
    start = 0
    while start < len(predicted):
        rows = slice(start, _find_next_start(is_start, start, len(predicted)))
        _fill_unknown(seconds[rows], lat[rows], lon[rows], smoothed[rows])
        _merge_false_passages(lat[rows], lon[rows], smoothed[rows])
        _mark_relocations(lat[rows], lon[rows], smoothed[rows], is_start[rows])
        _smooth_stationary_episodes(
            seconds[rows], confidence[rows], predicted[rows], smoothed[rows], is_start[rows]
        )
        start = rows.stop


@numba.njit(cache=True)
def _find_next_start(is_start: np.ndarray, start: int, limit: int) -> int:
    stop = start + 1
    while stop < limit and not is_start[stop]:
        stop += 1
    return stop


@numba.njit(cache=True)
def _find_run_end(smoothed: np.ndarray, start: int) -> int:
    """Return the exclusive end of the underway or non-underway run that begins at `start`."""
    stop = start + 1
    while stop < len(smoothed) and (smoothed[stop] == UNDERWAY) == (smoothed[start] == UNDERWAY):
        stop += 1
    return stop


@numba.njit(cache=True)
def _get_distance_m(lat: np.ndarray, lon: np.ndarray, i: int, j: int) -> float:
    return 1000 * _compute_distance_km(lat[i], lon[i], lat[j], lon[j])


@numba.njit(cache=True)
def _fill_unknown(
    seconds: np.ndarray, lat: np.ndarray, lon: np.ndarray, smoothed: np.ndarray
) -> None:
    """Assign each `UNKNOWN` run to the previous run, or to a stationary run at its position.

    A run between passages that keeps its position across a reporting gap is moored: the vessel
    switched its transponder off at the berth.
    """
    start = 0
    while start < len(smoothed):
        stop = start + 1
        if smoothed[start] == UNKNOWN:
            while stop < len(smoothed) and smoothed[stop] == UNKNOWN:
                stop += 1
            previous = smoothed[start - 1] if start else UNKNOWN
            following = smoothed[stop] if stop < len(smoothed) else UNKNOWN
            fill = following if previous == UNKNOWN else previous
            if fill == UNDERWAY and following in (ANCHORED, MOORED):
                if _get_distance_m(lat, lon, start, stop) <= ANCHORAGE_RADIUS_M:
                    fill = following
            elif (
                fill == UNDERWAY
                and seconds[stop - 1] - seconds[start] > MAX_GAP_S
                and _get_distance_m(lat, lon, start, stop - 1) <= 2 * BERTH_RADIUS_M
            ):
                fill = MOORED
            smoothed[start:stop] = fill
        start = stop


@numba.njit(cache=True)
def _merge_false_passages(lat: np.ndarray, lon: np.ndarray, smoothed: np.ndarray) -> None:
    """Merge underway runs into an adjacent stationary run if only outliers leave its radius."""
    start = 0
    while start < len(smoothed):
        stop = _find_run_end(smoothed, start)
        has_previous, has_following = start > 0, stop < len(smoothed)
        if smoothed[start] == UNDERWAY and (has_previous or has_following):
            previous, following = (
                start - 1 if has_previous else stop,
                stop if has_following else start - 1,
            )
            both_anchored = smoothed[previous] == ANCHORED and smoothed[following] == ANCHORED
            radius_m = (
                ANCHORAGE_RADIUS_M
                if both_anchored and has_previous and has_following
                else BERTH_RADIUS_M
            )
            max_outliers, outliers, i = (
                MAX_OUTLIER_REPORTS if has_previous and has_following else 0,
                0,
                start,
            )
            while i < stop and outliers <= max_outliers:
                outliers, i = (
                    outliers + (_get_distance_m(lat, lon, previous, i) > radius_m),
                    i + 1,
                )
            if (
                outliers <= max_outliers
                and _get_distance_m(lat, lon, previous, following) <= radius_m
            ):
                smoothed[start:stop] = smoothed[previous]
        start = stop


@numba.njit(cache=True)
def _mark_relocations(
    lat: np.ndarray, lon: np.ndarray, smoothed: np.ndarray, is_start: np.ndarray
) -> None:
    """Set `is_start` where consecutive stationary reports show a persistent position change."""
    last = len(smoothed) - 1
    for i in range(1, len(smoothed)):
        if smoothed[i - 1] != UNDERWAY and smoothed[i] != UNDERWAY:
            moved = True
            for k in range(MAX_OUTLIER_REPORTS + 1):
                separation_m = moved and _get_distance_m(
                    lat, lon, max(i - 1 - k, 0), min(i + k, last)
                )
                moved = separation_m > 2 * ANCHORAGE_RADIUS_M
            is_start[i] = moved


@numba.njit(cache=True)
def _smooth_stationary_episodes(
    seconds: np.ndarray,
    confidence: np.ndarray,
    predicted: np.ndarray,
    smoothed: np.ndarray,
    is_start: np.ndarray,
) -> None:
    """Merge short stops into their passage, and decode anchored or moored for the others."""
    start = end = 0
    while start < len(smoothed):
        if start == end:
            end = _find_run_end(smoothed, start)
        stop = _find_next_start(is_start, start, end)
        rows = slice(start, stop)
        if smoothed[start] == ANCHORED or smoothed[start] == MOORED:
            within_passage = (
                start > 0 and stop < len(smoothed) and stop == end and not is_start[start]
            )
            if within_passage and seconds[stop - 1] - seconds[start] < MIN_STATIONARY_S:
                smoothed[rows] = UNDERWAY
            else:
                _decode_viterbi(seconds[rows], confidence[rows], predicted[rows], smoothed[rows])
        start = stop


@numba.njit(cache=True)
def _decode_viterbi(
    seconds: np.ndarray, confidence: np.ndarray, predicted: np.ndarray, smoothed: np.ndarray
) -> None:
    """Write the Viterbi path over anchored and moored, with `TRANSITION_COST_S` per switch.

    With two states, only the score margin of anchored over moored needs to be stored.
    """
    margin, last = np.zeros(len(predicted)), len(predicted) - 1
    for i in range(len(predicted)):
        weight_s = max((seconds[min(i + 1, last)] - seconds[max(i - 1, 0)]) / 2, 1.0)
        weight_s = min(weight_s, MAX_WEIGHT_S)
        sign = int(predicted[i] == ANCHORED) - int(predicted[i] == MOORED)
        carried = min(max(margin[i - 1], -TRANSITION_COST_S), TRANSITION_COST_S) if i else 0.0
        margin[i] = carried + sign * weight_s * max(2 * confidence[i] - 1, 0.01)
    anchored = margin[last] > 0
    for i in range(last, -1, -1):
        if abs(margin[i]) > TRANSITION_COST_S:
            anchored = margin[i] > 0
        smoothed[i] = ANCHORED if anchored else MOORED
