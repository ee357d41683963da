"""Stops: runs of reports that the network finds stationary, joined while the position is unchanged.

A stop is judged in blocks of `BLOCK_S` on the UTC clock. Each block is described by a window that
also includes the adjacent blocks, so a label does not depend on the distant past or future.
"""

import math
from typing import NamedTuple

import numba
import numpy as np

from seaken.behavior.default.graph import NODE_SECONDS, compute_offset_m
from seaken.behavior.default.motion import Motion
from seaken.geo.geodesy import KM_PER_DEGREE

BLOCK_S = 12 * 3600.0
JOIN_RADIUS_M, JOIN_RADIUS_AFTER_PASSAGE_M = 500.0, 120.0
"""The maximum displacement between consecutive stationary reports of a stop, if they are adjacent
and if reports under way lie between them."""
MOVING_KN = 1.0
NOISE_RADIUS_M, SLOW_NOISE_RADIUS_M = 300.0, 2000.0
"""A report under way within this distance of a stop may be sensor noise, as under GNSS jamming.
The second applies below `MOVING_KN`."""

NODE = np.dtype(
    [(name, "f8") for name in ("seconds", "x", "y", "spread_m", "sog", "anchored")]
    + [(name, "f8") for name in ("bow_x", "bow_y", "heading_spread_deg", "count")]
)
"""The means over one stop's stationary reports in `NODE_SECONDS`. `x` and `y` are metres east and
north of its first report. `anchored` is the network's probability against moored.
Missing values are NaN."""

_SINE, _COSINE = np.sin(np.radians(np.arange(360))), np.cos(np.radians(np.arange(360)))
_compile_kernel = numba.njit(cache=True, nogil=True, error_model="numpy")


class Stops(NamedTuple):
    window_index: np.ndarray
    """For each report, its index into `windows`, or -1 outside every stop."""
    windows: np.ndarray
    """(windows, 2): the first index into `nodes`, and the exclusive end."""
    nodes: np.ndarray
    node_rows: np.ndarray
    """The first report of each node."""


def find_stops(
    motion: Motion, vessel: np.ndarray, is_stationary: np.ndarray, anchored: np.ndarray
) -> Stops:
    """Find the stops in `motion`.

    Args:
        motion: The reports.
        vessel: An ID per report, constant over one vessel's consecutive tracks.
        is_stationary: The network's decision for each report.
        anchored: Its probability of anchored against moored.
    """
    stop_id = _assign_stop_ids(motion, vessel, is_stationary)
    nodes, node_rows = _compute_nodes(motion, stop_id, is_stationary, anchored)
    block = (nodes["seconds"] // BLOCK_S).astype(np.int64)
    key = stop_id[node_rows] * 2**24 + block
    blocks, first_nodes = np.unique(key, return_index=True)
    windows = np.column_stack([key.searchsorted(blocks - 1), key.searchsorted(blocks + 1, "right")])
    is_new = np.diff(windows, axis=0, prepend=-1).any(axis=1)
    report_counts = np.diff(node_rows[first_nodes[is_new]], prepend=0, append=len(stop_id))
    window_index = np.arange(-1, is_new.sum(), dtype=np.int32).repeat(report_counts)
    window_index[stop_id < 0] = -1
    return Stops(window_index, windows[is_new], nodes, node_rows)


@_compile_kernel
def _is_within(motion: Motion, i: int, j: int, radius_m: float) -> bool:
    lat, lon, scale = motion.lat, motion.lon, 1000 * KM_PER_DEGREE
    x, y = compute_offset_m(lat[i], lon[i], lat[j], lon[j], scale)
    if x * x + y * y > radius_m**2:
        x *= math.cos(math.radians(lat[i]))
    return x * x + y * y <= radius_m**2


@_compile_kernel
def _may_be_noise(motion: Motion, i: int, stationary: int) -> bool:
    radius_m = SLOW_NOISE_RADIUS_M if motion.sog[i] < MOVING_KN else NOISE_RADIUS_M
    return _is_within(motion, i, stationary, radius_m)


@_compile_kernel
def _assign_stop_ids(motion: Motion, vessel: np.ndarray, is_stationary: np.ndarray) -> np.ndarray:
    """Return ascending stop IDs, also for the reports under way within a stop; -1 elsewhere."""
    stop_id, current, last = np.full(len(vessel), -1), -1, -1
    for i in range(len(vessel)):
        if not is_stationary[i]:
            continue
        is_joined = last >= 0 and vessel[last] == vessel[i]
        if is_joined and i == last + 1:
            is_joined = _is_within(motion, i, last, JOIN_RADIUS_M)
        elif is_joined and _is_within(motion, i, last, JOIN_RADIUS_AFTER_PASSAGE_M):
            near_count = 0
            for k in range(last + 1, i):
                near_count += _may_be_noise(motion, k, last)
            is_joined = 3 * near_count >= 2 * (i - last - 3)
            for k in range(last + 1, i):
                if is_joined and _may_be_noise(motion, k, last):
                    stop_id[k] = current
        else:
            is_joined = False
        current += not is_joined
        stop_id[i], last = current, i
    return stop_id


@_compile_kernel
def _compute_nodes(
    motion: Motion, stop_id: np.ndarray, is_stationary: np.ndarray, anchored: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the `NODE`s of all stops, and the first report of each."""
    _, seconds, lats, lons, sogs, headings = motion
    nodes, node_rows = np.empty(len(stop_id), NODE), np.empty(len(stop_id), np.int64)
    node_count, i, origin, scale = 0, 0, -1, 0.0
    while i < len(stop_id):
        if not is_stationary[i]:
            i += 1
            continue
        if origin < 0 or stop_id[i] != stop_id[origin]:
            origin, scale = i, 1000 * KM_PER_DEGREE * math.cos(math.radians(lats[i]))
        node, node_rows[node_count] = nodes[node_count], i
        node.seconds, node_count = seconds[i], node_count + 1
        end_s = (math.floor(seconds[i] / NODE_SECONDS) + 1) * NODE_SECONDS
        count = sog_count = heading_count = 0
        east = north = squares = sog = probability = bow_x = bow_y = 0.0
        while i < len(stop_id) and stop_id[i] == stop_id[origin] and seconds[i] < end_s:
            if is_stationary[i]:
                x, y = compute_offset_m(lats[i], lons[i], lats[origin], lons[origin], scale)
                east, north, squares = east + x, north + y, squares + x * x + y * y
                count, probability = count + 1, probability + anchored[i]
                if sogs[i] >= 0:
                    sog, sog_count = sog + sogs[i], sog_count + 1
                if 0 <= headings[i] < 360:
                    degree, heading_count = int(headings[i]), heading_count + 1
                    bow_x, bow_y = bow_x + _SINE[degree], bow_y + _COSINE[degree]
            i += 1
        node.count, node.x, node.y = count, east / count, north / count
        node.spread_m = math.sqrt(max(squares / count - node.x**2 - node.y**2, 0.0))
        node.sog, node.anchored = sog / sog_count, probability / count
        length = math.sqrt(bow_x * bow_x + bow_y * bow_y)
        node.bow_x, node.bow_y = bow_x / length, bow_y / length
        node.heading_spread_deg = math.degrees(math.sqrt(2 * abs(1 - length / heading_count)))
    return nodes[:node_count], node_rows[:node_count]
