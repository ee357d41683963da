"""Tracks downsampled to one sample per five-minute slot, and episodes of consecutive samples."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from seaken.behavior.model import BEHAVIORS
from seaken.geo.geodesy import KM_PER_NAUTICAL_MILE, compute_distance_km, to_ecef_km

SLOT_S = 300
HALF_WINDOW_S = 1800
NOMINAL_INTERVAL_S = {True: 60.0, False: 180.0}
"""The reporting interval that counts as full reception, by whether the vessel is moving."""
MOVING_KN = 2.0
MOVING = pl.col("speed_kn").fill_null(0) >= MOVING_KN

type Numbers = NDArray[Any]
type Floats = NDArray[np.float64]


def get_slot_index(time_column: str) -> pl.Expr:
    return (pl.col(time_column).dt.epoch("s") // SLOT_S).cast(pl.Int32)


def sample_tracks(classified: pl.DataFrame) -> pl.DataFrame:
    """Return the last report of each associated track in each slot, with these added columns:

    - `vessel`, `slot`: the index of the associated track (`mmsi`, `hull`) and of the slot;
    - `first_time`, `report_count`: the time of the slot's first report, and the report count;
    - `max_interval_s`: the longest interval before one of them (0 for a vessel's first report);
    - `observed_s`: the time since the previous sample, excluding reporting gaps;
    - `speed_kn`: `sog`, or if it is null the speed since the previous sample;
    - `net_speed_kn`: the speed made good over the centered one-hour window.
    """
    seconds = classified["time"].dt.epoch("s").to_numpy()
    mmsi, hull = classified["mmsi"].to_numpy(), classified["hull"].to_numpy()
    new_vessel = mark_run_starts(mmsi) | mark_run_starts(hull)
    firsts = np.flatnonzero(new_vessel | mark_run_starts(seconds // SLOT_S))
    lasts = np.append(firsts[1:], len(seconds))[: len(firsts)] - 1
    intervals_s = np.where(new_vessel, 0, np.diff(seconds, prepend=0))
    keys = "mmsi", "hull", "track", "behavior_episode", "time"
    fields = "lat", "lon", "sog", "cog", "status", "transceiver", "behavior", "activity"
    samples = classified.select(*keys, *fields)[lasts].with_columns(
        pl.col("behavior").cast(pl.Enum(BEHAVIORS)),
        vessel=np.cumsum(new_vessel[firsts]),
        slot=get_slot_index("time"),
        first_time=classified["time"].gather(firsts),
        report_count=lasts - firsts + 1,
        max_interval_s=np.maximum.reduceat(intervals_s, firsts),
    )
    rows = np.arange(len(firsts))
    sort_key = np.cumsum(mark_run_starts(samples["track"].to_numpy())) * 2**33 + seconds[lasts]
    before = np.searchsorted(sort_key, sort_key - HALF_WINDOW_S)
    after = np.searchsorted(sort_key, sort_key + HALF_WINDOW_S, "right") - 1
    step_kn = _compute_speed_kn(samples, np.where(new_vessel[firsts], rows, rows - 1), rows)
    step_s = pl.col("step_s")
    max_step_s = (3 * step_s.median().over("track")).clip(3 * SLOT_S)
    continues_track = pl.col("track").diff() == 0
    return samples.with_columns(
        step_s=pl.when(continues_track).then(pl.col("time").diff().dt.total_seconds())
    ).with_columns(
        observed_s=pl.min_horizontal(step_s.fill_null(0), max_step_s),
        speed_kn=pl.col("sog").fill_null(step_kn),
        net_speed_kn=_compute_speed_kn(samples, before, after),
    )


def mark_run_starts(values: Numbers) -> NDArray[np.bool_]:
    return np.diff(values, prepend=values[:1] - 1) != 0


def summarize_episodes(
    samples: pl.DataFrame, condition: pl.Expr, max_gap_s: int, *keys: str, **aggregates: pl.Expr
) -> pl.DataFrame:
    """Return one row per episode of samples that satisfy `condition`, at its middle sample.

    `net_km` is the distance between its endpoints, and `extent_km` its bounding box's diagonal.
    `observed_s` is its duration, excluding reporting gaps and other samples.

    Args:
        max_gap_s: A longer interval between matching samples starts a new episode.
        keys: Columns that, like `vessel`, are constant within an episode.
        aggregates: Additional output columns.
    """
    key = pl.col("vessel", *keys)
    starts = pl.any_horizontal(key.ne_missing(key.shift())) | (
        pl.col("time").diff().dt.total_seconds() > max_gap_s
    )
    samples = samples.filter(condition).with_columns(episode=starts.cum_sum())
    x, y, z = to_ecef_km(samples["lat"].to_numpy(), samples["lon"].to_numpy()).T
    axes = [pl.col(axis) for axis in "xyz"]
    return (
        samples.with_columns(x=x, y=y, z=z)
        .group_by("episode", maintain_order=True)
        .agg(
            pl.first("mmsi"),
            pl.col("lat", "lon").get(pl.len() // 2),
            start=pl.first("first_time"),
            end=pl.last("time"),
            sample_count=pl.len(),
            observed_s=pl.col("observed_s").slice(1).sum()
            + (pl.first("time") - pl.first("first_time")).dt.total_seconds(),
            net_km=pl.sum_horizontal((axis.last() - axis.first()) ** 2 for axis in axes).sqrt(),
            extent_km=pl.sum_horizontal((axis.max() - axis.min()) ** 2 for axis in axes).sqrt(),
            **aggregates,
        )
    )


def _compute_speed_kn(samples: pl.DataFrame, start: Numbers, end: Numbers) -> pl.Series:
    lat, lon = (samples[name].to_numpy().astype(np.float32) for name in ("lat", "lon"))
    seconds = samples["time"].dt.epoch("s").to_numpy()
    hours = (seconds[end] - seconds[start]) / 3600
    miles = compute_distance_km(lat[start], lon[start], lat[end], lon[end]) / KM_PER_NAUTICAL_MILE
    return pl.Series(miles / np.where(hours > 0, hours, np.nan), nan_to_null=True)
