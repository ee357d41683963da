"""`jump` and `shared_mmsi`: steps at impossible speed, isolated or alternating between tracks."""

import numpy as np
import polars as pl
from numba import njit
from numpy.typing import NDArray

from seaken.audit.features.track_samples import get_slot_index
from seaken.audit.findings import DURATION_S, drop_overlaps, format_duration, format_km, to_findings
from seaken.geo.geodesy import (
    KM_PER_DEGREE,
    KM_PER_NAUTICAL_MILE,
    compute_bearing_deg,
    compute_distance_km,
    wrap_degrees,
)
from seaken.tracks.association import CLOCK_ERROR_S, JUMP, MAX_SPEED_KN
from seaken.tracks.clean import Tracks

MIN_JUMP_KM = 2.0
"""A shorter step is attributed to position or timestamp error."""
MAX_LATE_S, MAX_EARLY_S = 24 * 3600, 900
"""The timestamp errors that can explain an outlier on the vessel's own track."""
ON_TRACK_KM, SAME_COURSE_DEG, SAME_SPEED_KN = 0.15, 30.0, 2.0
SAME_EPISODE_S, SAME_PAIR_S = 3600, 12 * 3600
MIN_SWAPS = 6

_FIELDS = "mmsi", "time", "lat", "lon", "sog", "cog", "hull"
_MISTIMED = (
    (pl.col("km") < pl.col("sog") * KM_PER_NAUTICAL_MILE * MAX_EARLY_S / 3600)
    & (wrap_degrees(pl.col("cog").diff()).abs() < SAME_COURSE_DEG)
    & (wrap_degrees(2 * (pl.col("bearing") - pl.col("cog"))).abs() < SAME_COURSE_DEG)
)
"""A step along the course, forward or backward, of less than `MAX_EARLY_S` of travel."""


def find_displacements(tracks: Tracks) -> pl.DataFrame:
    """Return episodes of impossible steps. The first is from `lat`, `lon` to `to_lat`, `to_lon`."""
    return summarize_steps(find_impossible_steps(tracks))


def find_impossible_steps(tracks: Tracks) -> pl.DataFrame:
    """Return each step's last report, its first as `from_*`, `km`, `step_s` and `episode`."""
    reports = _select_suspect_reports(tracks)
    lat, lon = reports["lat"].to_numpy(), reports["lon"].to_numpy()
    endpoints = np.roll(lat, 1), np.roll(lon, 1), lat, lon
    elapsed_s = pl.col("time").diff().dt.total_seconds()
    steps = reports.with_columns(
        pl.col("time", "lat", "lon", "hull").shift().name.prefix("from_"),
        history_s=(pl.col("time") - pl.first("time").over("mmsi")).dt.total_seconds(),
        km=compute_distance_km(*endpoints),
        bearing=compute_bearing_deg(*endpoints),
        step_s=elapsed_s,
    )
    speed_kn = pl.col("km") / KM_PER_NAUTICAL_MILE / (pl.col("step_s") + CLOCK_ERROR_S) * 3600
    steps = steps.filter(
        pl.col("mmsi") == pl.col("mmsi").shift(),
        (pl.col("hull") != 0) | (pl.col("from_hull") != 0),
        pl.col("km") >= MIN_JUMP_KM,
        speed_kn > pl.max_horizontal(MAX_SPEED_KN, 1.5 * pl.col("sog")),
        ~_MISTIMED.fill_null(False),
    )
    leaves_main_track = (pl.col("from_hull") == 0) & (elapsed_s > SAME_EPISODE_S)
    starts = pl.col("mmsi").ne_missing(pl.col("mmsi").shift()) | leaves_main_track
    return steps.with_columns(episode=starts.cum_sum())


def sample_step_endpoints(steps: pl.DataFrame) -> pl.DataFrame:
    """Return both reports of each slot's longest step: `mmsi`, `time`, `lat` and `lon`."""
    longest = steps.filter(pl.col("km") == pl.max("km").over("episode", get_slot_index("time")))
    longest = longest.filter(pl.struct("episode", get_slot_index("time")).is_first_distinct())
    return pl.concat(
        longest.select("mmsi", **{name: prefix + name for name in ("time", "lat", "lon")})
        for prefix in ("from_", "")
    )


def summarize_steps(steps: pl.DataFrame) -> pl.DataFrame:
    """Return one row per `episode` of `find_impossible_steps`, with its longest step's `km`."""
    return steps.group_by("episode", maintain_order=True).agg(
        pl.first("mmsi", "history_s"),
        start=pl.first("from_time"),
        end=pl.last("time"),
        onset=pl.first("time"),
        lat=pl.first("from_lat"),
        lon=pl.first("from_lon"),
        to_lat=pl.first("lat"),
        to_lon=pl.first("lon"),
        km=pl.max("km"),
        step_s=pl.col("step_s").get(pl.col("km").arg_max()),
        step_count=pl.len(),
        swap_count=((pl.col("hull") != JUMP) & (pl.col("from_hull") != JUMP)).sum(),
    )


def find_jumps(displacements: pl.DataFrame) -> list[pl.DataFrame]:
    """Return the `shared_mmsi` findings (two alternating tracks) and the `jump` findings."""
    km, step_count, swap_count = pl.col("km"), pl.col("step_count"), pl.col("swap_count")
    starts = pl.col("mmsi").ne_missing(pl.col("mmsi").shift()) | (
        (pl.col("start") - pl.col("end").shift()).dt.total_seconds() > SAME_PAIR_S
    )
    pairs = (
        displacements.filter(swap_count >= MIN_SWAPS)
        .group_by(starts.cum_sum().alias("pair"))
        .agg(pl.first("mmsi", "start", "lat", "lon"), pl.last("end"), km.max(), swap_count.sum())
    )
    shared_reason = pl.format(
        "two tracks up to {} apart shared this MMSI for {}; its reports alternated {} times",
        format_km(km),
        format_duration(DURATION_S),
        swap_count,
    )
    jump_reason = pl.format(
        "position jumped {} in {}{}",
        format_km(km),
        format_duration(pl.col("step_s")),
        pl.when(step_count == 1)
        .then(pl.lit(""))
        .otherwise(
            pl.format(
                ", the longest of {} impossible steps in {}",
                step_count,
                format_duration(DURATION_S),
            )
        ),
    )
    evidence = (1 + (km / MIN_JUMP_KM).log()) * (step_count / 2).clip(1, 16) ** 0.25
    return [
        to_findings("shared_mmsi", pairs, 2 * (swap_count / MIN_SWAPS).sqrt(), shared_reason),
        to_findings("jump", drop_overlaps(displacements, pairs), evidence, jump_reason),
    ]


def _select_suspect_reports(tracks: Tracks) -> pl.DataFrame:
    """Return the reports of each MMSI with jumps or secondary tracks, except mistimed reports."""
    jumps = tracks.excluded.filter(reason="jump").with_columns(hull=pl.lit(JUMP, pl.Int32))
    outliers = pl.concat(
        rows.select(_FIELDS) for rows in (jumps, tracks.reports.filter(pl.col("hull") > 0))
    )
    mmsis = outliers["mmsi"].unique().sort()
    main = tracks.reports.select(_FIELDS).filter(pl.col("mmsi").is_in(mmsis.implode()), hull=0)
    outliers = outliers.join(main.filter(pl.col("sog") > 1), on=["mmsi", "lat", "lon"], how="anti")
    if outliers.is_empty():
        return main.clear()
    mistimed = _is_on_track(_to_matrix(outliers, mmsis), _to_matrix(main, mmsis))
    return pl.concat([main, outliers.filter(~mistimed)]).sort("mmsi", "time")


def _to_matrix(reports: pl.DataFrame, mmsis: pl.Series) -> NDArray[np.float64]:
    """Return (5, reports): a sort key of vessel index and seconds, lat, lon, course and speed."""
    key = mmsis.search_sorted(reports["mmsi"]) * 2.0**33 + reports["time"].dt.epoch("s")
    course = pl.when(pl.col("sog") > 2).then("cog")
    return np.array(reports.select(key, "lat", "lon", course, "sog").to_numpy().T, order="C")


@njit(cache=True, nogil=True)
def _is_on_track(outliers: NDArray[np.float64], track: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Test whether each outlier matches its vessel's position, course and speed at another time."""
    matched = np.zeros(outliers.shape[1], np.bool_)
    keys, lats, lons, courses, speeds = track[0], track[1], track[2], track[3], track[4]
    for row in range(len(matched)):
        key, lat, lon, course, speed = outliers[:, row]
        east_km = KM_PER_DEGREE * np.cos(np.radians(lat))
        first = max(np.searchsorted(keys, key - MAX_LATE_S), 1)
        for i in range(first, np.searchsorted(keys, key + MAX_EARLY_S)):
            if abs(lats[i] - lat) > 2 * abs(lats[i] - lats[i - 1]) + 0.01:
                continue
            x0, x1 = _wrap_deg(lons[i - 1] - lon) * east_km, _wrap_deg(lons[i] - lon) * east_km
            y0, y1 = (lats[i - 1] - lat) * KM_PER_DEGREE, (lats[i] - lat) * KM_PER_DEGREE
            turn = min(abs(_wrap_deg(course - courses[i - 1])), abs(_wrap_deg(course - courses[i])))
            speed_error = min(abs(speed - speeds[i - 1]), abs(speed - speeds[i]))
            differs = turn > SAME_COURSE_DEG or speed_error > SAME_SPEED_KN  # False for NaN
            if (
                not differs
                and keys[i] - keys[i - 1] < MAX_LATE_S
                and _is_near_origin(x0, y0, x1, y1)
            ):
                matched[row] = True
                break
    return matched


@njit(cache=True)
def _is_near_origin(x0: float, y0: float, x1: float, y1: float) -> bool:
    """Test a segment in km. The tolerance grows with its length, to allow for curvature."""
    dx, dy = x1 - x0, y1 - y0
    length = np.hypot(dx, dy) + 1e-9
    fraction = min(max(-(x0 * dx + y0 * dy) / length**2, 0.0), 1.0)
    return np.hypot(x0 + fraction * dx, y0 + fraction * dy) < ON_TRACK_KM + 0.05 * length


@njit(cache=True)
def _wrap_deg(degrees: float) -> float:
    return degrees - 360.0 * np.rint(degrees / 360.0)
