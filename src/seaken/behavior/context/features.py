"""Features of each stop's window: its motion, the shoreline, the vessel and its neighbors.

None depends on the status or on the absolute position. A missing value is `MISSING`.
"""

import math

import numba
import numpy as np
import polars as pl

from seaken.behavior.context.neighbors import ESTIMATED_LENGTH_M, LARGE_LENGTH_M, RADIUS_M
from seaken.behavior.context.stops import Stops
from seaken.behavior.default.motion import Motion
from seaken.geo.shore_distance import compute_offshore_distance_km

MISSING = -9.0
MAX_SHORE_KM, MAX_INLAND_KM = 8.0, 0.5
"""Limits of `offshore_km`. The coastline lacks most rivers, so distance inland means little."""
WORKING_TYPES = (31, 32, 33, 34, 50, 51, 52, 53, 54, 55)
LEISURE_TYPES = (36, 37)

MOTION_FEATURES = (
    "observed_h",
    "network_anchored",
    "network_anchored_high",
    "sog_kn",
    "spread_m",
    "radius_m",
    "step_m",
    "step_30_min_m",
    "step_2_h_m",
    "net_m",
    "straightness",
    "elongation",
    "heading_spread_deg",
    "heading_deviation_deg",
    "turn_deg",
    "turn_2_h_deg",
    "abeam_m",
    "ahead_m",
    "swing_correlation",
    "ahead_fraction",
)
CONTEXT_FEATURES = (
    "offshore_km",
    "is_large",
    "is_working",
    "is_leisure",
    "nearest_m",
    "neighbor_count",
)
FEATURES = (*MOTION_FEATURES, *CONTEXT_FEATURES)

_compile_kernel = numba.njit(cache=True, nogil=True, error_model="numpy")


def describe_stops(
    stops: Stops, motion: Motion, mmsi: np.ndarray, vessels: pl.DataFrame, neighbors: pl.DataFrame
) -> pl.DataFrame:
    """Return `FEATURES` for each window, with `mmsi`, `lat`, `lon`, `length_m` and `is_alongside`.

    Args:
        stops: The stops in `motion`.
        motion: The reports.
        mmsi: The MMSI of each report.
        vessels: Static data, with `mmsi`, `ship_type` and `length_m`.
        neighbors: A table with the schema `NEIGHBORS`.
    """
    first, stop = stops.windows.T
    rows = stops.node_rows[(first + stop) // 2]
    lat, lon = motion.lat[rows], motion.lon[rows]
    features = compute_motion_features(stops.nodes, stops.windows)
    ship_type = pl.when(pl.col("ship_type") > 0).then("ship_type")
    static_data = vessels.select(
        "mmsi",
        length_m=ESTIMATED_LENGTH_M,
        is_large=ESTIMATED_LENGTH_M >= LARGE_LENGTH_M,
        is_working=ship_type.is_in(WORKING_TYPES),
        is_leisure=ship_type.is_in(LEISURE_TYPES),
    )
    return (
        pl.from_numpy(features, MOTION_FEATURES, orient="row")
        .with_columns(
            *_summarize_neighbors(stops, mmsi, neighbors),
            mmsi=mmsi[rows],
            lat=lat,
            lon=lon,
            offshore_km=compute_offshore_distance_km(lat, lon, MAX_SHORE_KM).clip(-MAX_INLAND_KM),
        )
        .join(static_data, on="mmsi", how="left", maintain_order="left")
        .with_columns(fill_missing(*FEATURES))
    )


def fill_missing(*names: str) -> pl.Expr:
    return pl.col(*names).cast(pl.Float32).fill_nan(None).fill_null(MISSING)


def _summarize_neighbors(
    stops: Stops, mmsi: np.ndarray, neighbors: pl.DataFrame
) -> list[pl.Series]:
    """Average the neighbor columns over each window's nodes."""
    hour = (stops.nodes["seconds"] // 3600).astype(np.int32)
    keys = pl.DataFrame({"mmsi": mmsi[stops.node_rows], "hour": hour})
    is_new = keys.select(pl.any_horizontal(pl.all().ne_missing(pl.all().shift()))).to_series()
    neighbors = neighbors.filter(pl.col("mmsi").is_between(keys["mmsi"].min(), keys["mmsi"].max()))
    hours = keys.filter(is_new).join(
        neighbors.unique(["mmsi", "hour"], keep="first"),
        on=["mmsi", "hour"],
        how="left",
        maintain_order="left",
    )
    hour_index, (first, stop) = is_new.to_numpy().cumsum() - 1, stops.windows.T
    means = []
    for name, default in (("nearest_m", RADIUS_M), ("neighbor_count", 0), ("is_alongside", 0)):
        values = hours[name].cast(pl.Int64).fill_null(int(default)).to_numpy()
        totals = np.append(0, values[hour_index].cumsum())
        means.append(pl.Series(name, (totals[stop] - totals[first]) / (stop - first)))
    return [*means[:2], means[2] > 0.5]


@_compile_kernel
def _compute_quantile(values: np.ndarray, fraction: float) -> float:
    """Return a quantile of the values that are not NaN, by selection. Reorders `values`."""
    high = -1
    for value in values:
        if not math.isnan(value):
            high += 1
            values[high] = value
    if high < 0:
        return np.nan
    low, rank = 0, int(fraction * high + 0.5)
    while low < high:
        pivot, i, j = values[rank], low, high
        while i <= j:
            while values[i] < pivot:
                i += 1
            while values[j] > pivot:
                j -= 1
            if i <= j:
                values[i], values[j], i, j = values[j], values[i], i + 1, j - 1
        low, high = (i if j < rank else low), (j if rank < i else high)
    return values[rank]


@_compile_kernel
def _compute_lagged_change(
    seconds: np.ndarray, x: np.ndarray, y: np.ndarray, lag_s: float, buffer: np.ndarray
) -> float:
    """Return the median distance between points that are about `lag_s` apart in time."""
    count = j = 0
    for i in range(len(seconds)):
        while j < len(seconds) and seconds[j] < seconds[i] + 0.7 * lag_s:
            j += 1
        if j < len(seconds) and seconds[j] < seconds[i] + 2 * lag_s + 1800:
            buffer[count], count = (x[j] - x[i]) ** 2 + (y[j] - y[i]) ** 2, count + 1
    return math.sqrt(_compute_quantile(buffer[:count], 0.5))


@_compile_kernel
def compute_motion_features(nodes: np.ndarray, windows: np.ndarray) -> np.ndarray:
    """Return (windows, `MOTION_FEATURES`)."""
    features = np.empty((len(windows), len(MOTION_FEATURES)), np.float32)
    for w in range(len(windows)):
        window, out = nodes[windows[w, 0] : windows[w, 1]], features[w]
        columns = np.empty((10, len(window)))
        seconds, x, y, bow_x, bow_y = columns[0], columns[1], columns[2], columns[3], columns[4]
        observed_s = anchored = 0.0
        for n in range(len(window)):
            node = window[n]
            seconds[n], x[n], y[n] = node.seconds, node.x, node.y
            bow_x[n], bow_y[n], columns[5, n] = node.bow_x, node.bow_y, node.anchored
            columns[6, n], columns[7, n] = node.sog, node.spread_m
            columns[8, n], anchored = node.heading_spread_deg, anchored + node.anchored
            observed_s += min(seconds[n] - seconds[n - 1], 3600.0) if n else 0.0
        buffer = columns[9]
        out[0] = (observed_s + 60 * window[-1].count) / 3600
        out[1], out[2] = anchored / len(window), _compute_quantile(columns[5], 0.85)
        out[3], out[4] = _compute_quantile(columns[6], 0.5), _compute_quantile(columns[7], 0.5)
        out[12] = _compute_quantile(columns[8], 0.6)
        for index, lag_s in ((6, 600.0), (7, 1800.0), (8, 7200.0)):
            out[index] = _compute_lagged_change(seconds, x, y, lag_s, buffer)
        for index, lag_s in ((14, 1200.0), (15, 7200.0)):
            out[index] = math.degrees(_compute_lagged_change(seconds, bow_x, bow_y, lag_s, buffer))
        _center_columns(columns[1:3], buffer)
        _fill_position_features(x, y, buffer, out)
        _fill_heading_features(x, y, bow_x, bow_y, buffer, out)
    return features


@_compile_kernel
def _center_columns(columns: np.ndarray, buffer: np.ndarray) -> None:
    for column in columns:
        for n in range(len(column)):
            buffer[n] = column[n]
        median = _compute_quantile(buffer, 0.5)
        for n in range(len(column)):
            column[n] -= median


@_compile_kernel
def _fill_position_features(
    x: np.ndarray, y: np.ndarray, buffer: np.ndarray, out: np.ndarray
) -> None:
    """Write `radius_m`, `net_m`, `straightness` and `elongation` for centered positions."""
    path = xx = xy = yy = 0.0
    for n in range(len(x)):
        buffer[n] = x[n] ** 2 + y[n] ** 2
        xx, xy, yy = xx + x[n] ** 2, xy + x[n] * y[n], yy + y[n] ** 2
        path += math.sqrt((x[n] - x[n - 1]) ** 2 + (y[n] - y[n - 1]) ** 2) if n else 0.0
    out[5], out[9] = (
        math.sqrt(_compute_quantile(buffer, 0.75)),
        math.hypot(x[-1] - x[0], y[-1] - y[0]),
    )
    out[10], out[11] = out[9] / path, math.hypot(xx - yy, 2 * xy) / (xx + yy)


@_compile_kernel
def _fill_heading_features(
    x: np.ndarray,
    y: np.ndarray,
    bow_x: np.ndarray,
    bow_y: np.ndarray,
    buffer: np.ndarray,
    out: np.ndarray,
) -> None:
    """Write `heading_deviation_deg` and the last four features, which use steps between nodes.

    At anchor, the antenna moves opposite to the bow's turn: `swing_correlation` is then near 1.
    """
    mean_x = mean_y = abeam = ahead = swing = turning = 0.0
    count = 0
    for n in range(len(x)):
        if not math.isnan(bow_x[n]):
            mean_x, mean_y = mean_x + bow_x[n], mean_y + bow_y[n]
        if n and not math.isnan(bow_x[n] + bow_x[n - 1]):
            dx, dy, count = x[n] - x[n - 1], y[n] - y[n - 1], count + 1
            turn = bow_x[n] * bow_y[n - 1] - bow_y[n] * bow_x[n - 1]
            starboard = dx * bow_y[n] - dy * bow_x[n]
            abeam, ahead = abeam + abs(starboard), ahead + abs(dx * bow_x[n] + dy * bow_y[n])
            swing, turning = swing - starboard * turn, turning + abs(starboard * turn)
    length = math.hypot(mean_x, mean_y)
    for n in range(len(x)):
        buffer[n] = (bow_x[n] - mean_x / length) ** 2 + (bow_y[n] - mean_y / length) ** 2
    out[13] = math.degrees(math.sqrt(_compute_quantile(buffer, 0.6)))
    out[16], out[17] = abeam / count, ahead / count
    out[18], out[19] = swing / turning, ahead / (ahead + abeam)
