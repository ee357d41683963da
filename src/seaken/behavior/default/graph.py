"""Graph construction: one node per ten minutes of a track, linked across several time spans.

Every feature is a distance, speed or angle between two points of one track, so it is invariant to
translation, rotation and time reversal. Each is transformed to log(1 + value / unit), with the
units below. Arrays have one row per feature and one column per report, node or link.
"""

import math
from typing import Any, NamedTuple

import numba
import numpy as np

from seaken.behavior.default.motion import Motion, is_first_in_period
from seaken.geo.geodesy import KM_PER_DEGREE, KM_PER_NAUTICAL_MILE

NODE_SECONDS = 600.0
SPANS = (1, 2, 5, 12, 30, 1)
"""The node offset of each layer's links."""
AVERAGED_LAYERS = (3, 2, 1, 5)
"""The layers along whose links the output logits are averaged."""
RECEPTIVE_RADIUS = sum(SPANS) + sum(SPANS[layer] for layer in AVERAGED_LAYERS) + 2
"""The number of nodes on each side of a report's node that can affect its prediction."""

REPORT_UNITS = {
    "sog_kn": 0.1,
    "has_sog": 1.0,
    "slower_step_kn": 0.1,
    "faster_step_kn": 0.1,
    "from_own_node_m": 2.0,
    "from_nearer_node_m": 2.0,
    "from_further_node_m": 2.0,
}
NODE_UNITS = {
    "mean_sog_kn": 0.1,
    "least_sog_kn": 0.1,
    "greatest_sog_kn": 0.1,
    "has_sog": 1.0,
    "position_spread_m": 1.0,
    "heading_spread_deg": 0.5,
    "has_heading": 1.0,
}
LINK_UNITS = {
    "distance_m": 1.0,
    "path_m": 2.0,
    "hours": 0.2,
    "peak_speed_kn": 0.2,
    "turn_deg": 0.5,
    "has_heading": 1.0,
    "ahead_m": 1.0,
    "swing_m": 1.0,
    "cloud_length_m": 1.0,
    "cloud_breadth_m": 1.0,
}
UNITS = {"report": REPORT_UNITS, "node": NODE_UNITS, "link": LINK_UNITS}
GRAPH_SETTINGS = {
    "node_seconds": NODE_SECONDS,
    "spans": list(SPANS),
    "averaged_layers": list(AVERAGED_LAYERS),
    "units": UNITS,
}
"""Stored in model files, to check that the weights match this graph."""

_TILE_COLUMNS = 64
"""Arrays are padded to a multiple of this, so that SIMD loops round every column identically."""
_METRES_PER_DEGREE = KM_PER_DEGREE * 1000
_MPS_PER_KNOT = KM_PER_NAUTICAL_MILE * 1000 / 3600
_SINE, _COSINE = np.sin(np.radians(np.arange(360))), np.cos(np.radians(np.arange(360)))

_compile_kernel = numba.njit(cache=True, nogil=True, error_model="numpy")

_NODE_DTYPE = np.dtype(
    [("track", "i8")]
    + [(name, "f8") for name in ("hours", "lat", "lon", "lon_scale", "sog", "bow_x", "bow_y")]
    + [("xx", "f8"), ("xy", "f8"), ("yy", "f8"), ("has_heading", "i8")]
)


class Graph(NamedTuple):
    """NumPy arrays, or tensors in training. Column i of a link joins nodes i and i + span."""

    report: Any
    """(features, reports)"""
    node: Any
    """(features, nodes)"""
    link: Any
    """(layers, features, nodes)"""
    link_mask: Any
    """(layers, 1, nodes): 1 where both endpoints are in the same track, else 0."""
    node_index: Any


def find_node_bounds(motion: Motion) -> np.ndarray:
    """Return the first report index of each node, then the report count."""
    is_first = is_first_in_period(motion.track, motion.seconds, NODE_SECONDS)
    return np.append(np.flatnonzero(is_first), len(is_first))


def build_graph(motion: Motion) -> Graph:
    """Compute the unscaled features. Columns after the last report and last node are padding."""
    bounds = find_node_bounds(motion)
    reports, columns = (n + -n % _TILE_COLUMNS for n in (bounds[-1], len(bounds) - 1))
    graph = Graph(
        report=np.zeros((len(REPORT_UNITS), reports), np.float32),
        node=np.zeros((len(NODE_UNITS), columns), np.float32),
        link=np.zeros((len(SPANS), len(LINK_UNITS), columns), np.float32),
        link_mask=np.zeros((len(SPANS), 1, columns), np.float32),
        node_index=np.zeros(reports, np.int64),
    )
    nodes = np.zeros(len(bounds) - 1, _NODE_DTYPE)
    _fill_node_features(motion, bounds, nodes, graph.node)
    _fill_report_features(motion, bounds, nodes, graph.report, graph.node_index)
    _fill_link_features(nodes, graph.link, graph.link_mask)
    for kind, units in UNITS.items():
        features = getattr(graph, kind)
        features /= np.array(list(units.values()), np.float32)[:, None]
        features += 1
        np.log(features, out=features)
    return graph


@_compile_kernel
def compute_offset_m(
    lat: float, lon: float, from_lat: float, from_lon: float, lon_scale: float
) -> Any:
    """Return metres east and north on a local plane; valid across the antimeridian."""
    east = lon - from_lon
    if abs(east) > 180:
        east -= math.copysign(360.0, east)
    return east * lon_scale, (lat - from_lat) * _METRES_PER_DEGREE


@_compile_kernel
def _compute_distance_m(
    lat: float, lon: float, to_lat: float, to_lon: float, lon_scale: float
) -> float:
    x, y = compute_offset_m(lat, lon, to_lat, to_lon, lon_scale)
    return math.sqrt(x * x + y * y)


@_compile_kernel
def _fill_node_features(
    motion: Motion, bounds: np.ndarray, nodes: np.ndarray, out: np.ndarray
) -> None:
    """Write mean position, covariance, speed and heading to `nodes`, and `NODE_UNITS` to `out`."""
    lats, lons, sogs, headings = motion.lat, motion.lon, motion.sog, motion.heading
    for n in range(len(nodes)):
        first, stop, node = bounds[n], bounds[n + 1], nodes[n]
        lon_scale = _METRES_PER_DEGREE * math.cos(math.radians(lats[first]))
        east = north = xx = xy = yy = total = max_sog = bow_x = bow_y = 0.0
        min_sog, sog_count, heading_count = np.inf, 0, 0
        for i in range(first, stop):
            x, y = compute_offset_m(lats[i], lons[i], lats[first], lons[first], lon_scale)
            east, north, xx, xy, yy = east + x, north + y, xx + x * x, xy + x * y, yy + y * y
            if sogs[i] >= 0:
                total, sog_count = total + sogs[i], sog_count + 1
                min_sog, max_sog = min(min_sog, sogs[i]), max(max_sog, sogs[i])
            if 0 <= headings[i] < 360:
                degree, heading_count = int(headings[i]), heading_count + 1
                bow_x, bow_y = bow_x + _SINE[degree], bow_y + _COSINE[degree]

        count = stop - first
        east, north = east / count, north / count
        node.track, node.lon_scale, node.sog = motion.track[first], lon_scale, np.nan
        node.hours = np.floor(motion.seconds[first] / NODE_SECONDS) * NODE_SECONDS / 3600
        node.lat, node.lon = (
            lats[first] + north / _METRES_PER_DEGREE,
            lons[first] + east / lon_scale,
        )
        node.xx, node.yy = xx / count - east * east, yy / count - north * north
        node.xy = xy / count - east * north
        out[4, n] = math.sqrt(max(node.xx + node.yy, 0.0))
        if sog_count:
            node.sog = total / sog_count
            out[0, n], out[1, n], out[2, n], out[3, n] = node.sog, min_sog, max_sog, 1
        if heading_count:
            length = max(math.sqrt(bow_x * bow_x + bow_y * bow_y), 1e-9)
            node.bow_x, node.bow_y, node.has_heading = bow_x / length, bow_y / length, 1
            out[5, n] = math.degrees(math.sqrt(2 * max(1 - length / heading_count, 0.0)))
            out[6, n] = 1


@_compile_kernel
def _fill_report_features(
    motion: Motion, bounds: np.ndarray, nodes: np.ndarray, out: np.ndarray, node_index: np.ndarray
) -> None:
    """Write `REPORT_UNITS` to `out`. At a track's end, the only neighbor is used for both sides."""
    track, seconds, lats, lons, sogs, _ = motion
    step_in = np.nan
    for n in range(len(nodes)):
        own = nodes[n]
        before = n - 1 if n > 0 and nodes[n - 1].track == own.track else n
        after = n + 1 if n + 1 < len(nodes) and nodes[n + 1].track == own.track else before
        previous, following, scale = (
            nodes[after if before == n else before],
            nodes[after],
            own.lon_scale,
        )
        for i in range(bounds[n], bounds[n + 1]):
            node_index[i], lat, lon, step_out = n, lats[i], lons[i], np.nan
            if sogs[i] >= 0:
                out[0, i], out[1, i] = sogs[i], 1
            if i + 1 < len(track) and track[i + 1] == track[i]:
                metres = _compute_distance_m(lat, lon, lats[i + 1], lons[i + 1], scale)
                step_out = metres / max(seconds[i + 1] - seconds[i], 10.0) / _MPS_PER_KNOT
            slower, faster = np.fmin(step_in, step_out), np.fmax(step_in, step_out)
            out[2, i] = slower if slower >= 0 else out[0, i]
            out[3, i] = faster if faster >= 0 else out[0, i]
            out[4, i] = _compute_distance_m(lat, lon, own.lat, own.lon, scale)
            to_previous = _compute_distance_m(lat, lon, previous.lat, previous.lon, scale)
            to_following = _compute_distance_m(lat, lon, following.lat, following.lon, scale)
            out[5, i], out[6, i], step_in = (
                min(to_previous, to_following),
                max(to_previous, to_following),
                step_out,
            )


@_compile_kernel
def _compute_principal_spread_m(nodes: np.ndarray, start: int, stop: int) -> tuple[float, float]:
    """Return the position standard deviations of `nodes[start:stop]` along both principal axes.

    Position error is isotropic, whereas sheering at anchor is elongated.
    """
    east = north = xx = xy = yy = 0.0
    first, weight = nodes[start], 1 / (stop - start)
    lon_scale = (first.lon_scale + nodes[stop - 1].lon_scale) / 2
    for n in range(start, stop):
        node = nodes[n]
        x, y = compute_offset_m(node.lat, node.lon, first.lat, first.lon, lon_scale)
        east, north = east + x, north + y
        xx, xy, yy = xx + (x * x + node.xx), xy + (x * y + node.xy), yy + (y * y + node.yy)
    east, north = east * weight, north * weight
    xx, xy, yy = xx * weight - east * east, xy * weight - east * north, yy * weight - north * north
    mean, excess = (xx + yy) / 2, math.sqrt((xx - yy) ** 2 / 4 + xy * xy)
    return math.sqrt(max(mean + excess, 0.0)), math.sqrt(max(mean - excess, 0.0))


@_compile_kernel
def _fill_link_features(nodes: np.ndarray, out: np.ndarray, link_mask: np.ndarray) -> None:
    """Write `LINK_UNITS` to `out`. `swing_m` is displacement opposite to the turn, as at anchor."""
    step_m, speed_kn = np.zeros(len(nodes)), np.zeros(len(nodes))
    for n in range(len(nodes) - 1):
        a, b = nodes[n], nodes[n + 1]
        if a.track == b.track:
            step_m[n] = _compute_distance_m(b.lat, b.lon, a.lat, a.lon, a.lon_scale)
            made_good = step_m[n] / (b.hours - a.hours) / 3600 / _MPS_PER_KNOT
            speed_kn[n] = np.fmax(made_good, (a.sog + b.sog) / 2)

    for layer, span in enumerate(SPANS):
        for n in range(len(nodes) - span):
            a, b = nodes[n], nodes[n + span]
            if a.track != b.track:
                continue
            x, y = compute_offset_m(b.lat, b.lon, a.lat, a.lon, (a.lon_scale + b.lon_scale) / 2)
            path = peak = 0.0
            for k in range(n, n + span):
                path, peak = path + step_m[k], max(peak, speed_kn[k])
            link_mask[layer, 0, n] = 1
            out[layer, 0, n], out[layer, 1, n] = math.sqrt(x * x + y * y), path
            out[layer, 2, n], out[layer, 3, n] = b.hours - a.hours, peak
            out[layer, 8, n], out[layer, 9, n] = _compute_principal_spread_m(nodes, n, n + span + 1)
            if a.has_heading and b.has_heading:
                turn_x, turn_y = b.bow_x - a.bow_x, b.bow_y - a.bow_y
                chord = math.sqrt(turn_x * turn_x + turn_y * turn_y)
                out[layer, 4, n], out[layer, 5, n] = math.degrees(chord), 1
                out[layer, 6, n] = abs(x * (a.bow_x + b.bow_x) + y * (a.bow_y + b.bow_y)) / 2
                out[layer, 7, n] = max(-(x * turn_x + y * turn_y) / (chord + 0.01), 0.0)
