"""Tracks downsampled to the first report of each five minutes, and runs of such samples."""

import numba
import numpy as np
import polars as pl

from seaken.ais.schema import VESSELS
from seaken.behavior.default.motion import get_seconds, is_first_in_period
from seaken.geo.geodesy import (
    KM_PER_DEGREE,
    KM_PER_NAUTICAL_MILE,
    compute_distance_km,
    wrap_degrees,
)

SAMPLE_PERIOD_S = 300.0
NET_SPEED_HALF_WINDOW_S = 1800.0
MAX_RUN_GAP_S = 2400
"""A longer interval between matching samples ends a run."""
WORKING_STATUSES = (3, 7, 11, 12)
"""Restricted maneuverability, fishing and towing."""

DURATION_S = pl.col("end_s") - pl.col("start_s")
HAS_WORKING_STATUS = pl.col("status").is_in(WORKING_STATUSES).fill_null(False)
DRIFT_ANGLE_DEG = wrap_degrees(pl.col("cog") - pl.col("heading")).abs()

_OPTIONAL_COLUMNS = {
    "cog": pl.Float64,
    "status": pl.Int8,
    "hull": pl.Int32,
}
_compute_distance_km = numba.njit(compute_distance_km, cache=True)


def sample_reports(classified: pl.DataFrame, vessels: pl.DataFrame | None = None) -> pl.DataFrame:
    """Return the first report of each track in each `SAMPLE_PERIOD_S`, with these added columns:

    - `sample`, `row`: the index of the sample, and of its report in `classified`;
    - `seconds`: the Unix time;
    - `ship_type`: from `vessels`, or null;
    - `is_underway`: whether `behavior` is `underway`;
    - `speed_kn`: `sog`, or if it is null the speed since the previous sample;
    - `net_speed_kn`: the speed made good over the centered one-hour window.
    """
    track = classified["track"].cast(pl.Int64).to_numpy(writable=True)
    seconds = get_seconds(classified)
    rows = np.flatnonzero(is_first_in_period(track, seconds, SAMPLE_PERIOD_S))
    optional = [name for name in _OPTIONAL_COLUMNS if name in classified.columns]
    samples = classified.select(
        "mmsi", "track", "time", "lat", "lon", "sog", "heading", "behavior", *optional
    )[rows]
    lat, lon = (samples[name].to_numpy(writable=True) for name in ("lat", "lon"))
    step_kn, net_kn = _compute_speeds_kn(track[rows], seconds[rows], lat, lon)
    types = (VESSELS.to_frame() if vessels is None else vessels).select("mmsi", "ship_type")
    samples = samples.join(types, on="mmsi", how="left", maintain_order="left")
    return samples.with_columns(
        *(
            pl.lit(None, dtype).alias(name)
            for name, dtype in _OPTIONAL_COLUMNS.items()
            if name not in optional
        ),
        sample=np.arange(len(rows)),
        row=rows,
        seconds=seconds[rows],
        is_underway=pl.col("behavior") == "underway",
        speed_kn=pl.col("sog").cast(pl.Float64).fill_null(pl.Series(step_kn, nan_to_null=True)),
        net_speed_kn=pl.Series(net_kn, nan_to_null=True),
    )


def summarize_runs(
    samples: pl.DataFrame, condition: pl.Expr, *keys: str, **aggregates: pl.Expr
) -> pl.DataFrame:
    """Return one row per run of samples that satisfy `condition`, at its middle sample.

    `net_km` is the distance between its endpoints, and `extent_km` its bounding box's diagonal.

    Args:
        samples: The result of `sample_reports`.
        condition: Selects the samples.
        keys: Columns that, like `track`, are constant within a run.
        aggregates: Additional output columns.
    """
    key = pl.col("track", *keys)
    is_start = pl.any_horizontal(key.ne_missing(key.shift())) | (
        pl.col("seconds").diff() > MAX_RUN_GAP_S
    )
    run_lon = pl.when(is_start).then("lon").forward_fill()
    east_km = wrap_degrees(pl.col("lon") - run_lon) * pl.col("lat").radians().cos() * KM_PER_DEGREE
    axes = pl.col("east_km"), pl.col("north_km")
    return (
        samples.filter(condition)
        .with_columns(
            run=is_start.cum_sum(),
            east_km=east_km,
            north_km=pl.col("lat") * KM_PER_DEGREE,
            drift_angle_deg=DRIFT_ANGLE_DEG,
        )
        .group_by("run", maintain_order=True)
        .agg(
            pl.first("mmsi", "hull", "track", "ship_type"),
            pl.col("lat", "lon").get(pl.len() // 2),
            pl.median("speed_kn", "drift_angle_deg"),
            start=pl.first("time"),
            end=pl.last("time"),
            start_s=pl.first("seconds"),
            end_s=pl.last("seconds"),
            first_sample=pl.first("sample"),
            last_sample=pl.last("sample"),
            sample_count=pl.len(),
            matching_fraction=pl.len() / (pl.last("sample") - pl.first("sample") + 1),
            net_km=pl.sum_horizontal((axis.last() - axis.first()) ** 2 for axis in axes).sqrt(),
            extent_km=pl.sum_horizontal((axis.max() - axis.min()) ** 2 for axis in axes).sqrt(),
            **aggregates,
        )
    )


@numba.njit(cache=True, nogil=True)
def _compute_speeds_kn(
    track: np.ndarray, seconds: np.ndarray, lat: np.ndarray, lon: np.ndarray
) -> np.ndarray:
    """Return (2, samples): the speed since the previous sample, and the windowed net speed."""
    speeds, first, last = np.full((2, len(track)), np.nan), 0, 0
    for i in range(len(track)):
        while track[first] != track[i] or seconds[first] < seconds[i] - NET_SPEED_HALF_WINDOW_S:
            first += 1
        last = max(last, i)
        while (
            last + 1 < len(track)
            and track[last + 1] == track[i]
            and seconds[last + 1] <= seconds[i] + NET_SPEED_HALF_WINDOW_S
        ):
            last += 1
        previous = i - 1 if i and track[i - 1] == track[i] else i
        for row, (a, b) in enumerate(((previous, i), (first, last))):
            if seconds[b] > seconds[a]:
                miles = _compute_distance_km(lat[a], lon[a], lat[b], lon[b]) / KM_PER_NAUTICAL_MILE
                speeds[row, i] = miles * 3600 / (seconds[b] - seconds[a])
    return speeds
