"""Reporting gaps, with the features that need only the vessel's own track."""

from typing import NamedTuple

import numpy as np
import polars as pl

from seaken.audit.features.gap_schema import GAPS, cast_gaps
from seaken.audit.features.track_samples import MOVING, Numbers, mark_run_starts

MIN_GAP_S = 900
MIN_GAP_INTERVALS = 4
"""A gap lasts at least this many mean intervals, so that a low reporting rate is not a gap."""
WINDOW_SAMPLES = 6
"""The number of samples on each side of a gap that define the reporting interval."""
NEARBY_S, NEARBY_CELL_DEG = 6 * 3600, 0.05


class _IntervalFeatures(NamedTuple):
    interval_s: pl.Series
    fade_ratio: pl.Series
    continuity: Numbers


def find_gaps(samples: pl.DataFrame) -> pl.DataFrame:
    """Return a `GAPS` table. Each vessel's last report starts a gap whose `end` is null."""
    vessel = samples["vessel"].to_numpy()
    last_s, first_s = (samples[name].dt.epoch("s").to_numpy() for name in ("time", "first_time"))
    is_final, gap_s = np.roll(mark_run_starts(vessel), -1), np.roll(first_s, -1) - last_s
    rows = np.flatnonzero(is_final | (gap_s >= MIN_GAP_S))
    earliest = np.maximum(rows - WINDOW_SAMPLES + 1, np.searchsorted(vessel, vessel[rows]))
    cumulative_count = np.append(0, samples["report_count"].to_numpy().cumsum())
    counts = cumulative_count[rows + 1] - cumulative_count[earliest]
    mean_s = (last_s[rows] - first_s[earliest]) / np.maximum(counts - 1, 1)
    is_gap = is_final[rows] | (gap_s[rows] >= MIN_GAP_INTERVALS * mean_s)
    rows, earliest, counts, mean_s = (values[is_gap] for values in (rows, earliest, counts, mean_s))
    following = np.minimum(rows + 1, len(vessel) - 1)
    recent = np.maximum(rows[:, None] - np.arange(WINDOW_SAMPLES), earliest[:, None])
    moving, follows_gap = samples.select(MOVING).to_series().to_numpy(), np.zeros(len(vessel), bool)
    follows_gap[(rows + 1) % len(vessel)] = True
    spans_s = last_s - np.where(follows_gap, first_s, np.roll(last_s, 1))
    arrays = follows_gap.cumsum(), moving, spans_s, np.diff(cumulative_count) - follows_gap
    before = _compute_interval_features(rows[:, None] - np.arange(2 * WINDOW_SAMPLES), *arrays)
    after = _compute_interval_features(following[:, None] + np.arange(2 * WINDOW_SAMPLES), *arrays)
    ends = samples[following].select(
        pl.col("lat", "lon", "cog", "speed_kn").name.prefix("end_"), end="first_time"
    )
    gaps = samples[rows].select(
        *("mmsi", "vessel", "lat", "lon", "cog", "speed_kn", "behavior", "transceiver"),
        *ends.select(pl.when(pl.Series(~is_final[rows])).then(pl.all())),
        start="time",
        moving=MOVING,
        arriving=moving[recent].any(1),
        departing=~moving[recent].all(1),
        report_count=counts,
        mean_interval_s=mean_s,
        max_interval_s=samples["max_interval_s"].to_numpy()[recent].max(1),
        interval_before_s=before.interval_s,
        interval_after_s=after.interval_s,
        fade_out_ratio=before.fade_ratio,
        fade_in_ratio=after.fade_ratio,
        continuity_after=after.continuity,
    )
    return cast_gaps(gaps.with_columns(nearby_gap_count=_count_nearby_gaps(gaps)), GAPS)


def _compute_interval_features(
    window: Numbers, run: Numbers, moving: Numbers, spans_s: Numbers, interval_counts: Numbers
) -> _IntervalFeatures:
    """Compute one side's features. Each row of `window` indexes samples outward from a gap."""
    window = window.clip(0, len(run) - 1)
    same_run = run[window] == run[window[:, :1]]
    seconds = spans_s[window]
    count = interval_counts[window] * same_run * (moving[window] == moving[window[:, :1]])
    with np.errstate(divide="ignore", invalid="ignore"):
        means_s = (seconds * (count > 0)).cumsum(1) / count.cumsum(1)
        min_s = np.where(count > 0, seconds / count, np.inf)[:, 1:].min(1)
        return _IntervalFeatures(
            pl.Series(means_s[:, WINDOW_SAMPLES - 1], nan_to_null=True),
            pl.Series(means_s[:, 1] / min_s, nan_to_null=True),
            same_run[:, :WINDOW_SAMPLES].mean(1),
        )


def _count_nearby_gaps(gaps: pl.DataFrame) -> pl.Expr:
    sort_key = (gaps["vessel"] * 2**33 + gaps["start"].dt.epoch("s")).to_numpy()
    closed = gaps["end"].is_not_null()
    first, stop = np.searchsorted(sort_key[closed], [sort_key - NEARBY_S, sort_key + NEARBY_S])
    cell = [(pl.col(axis) / NEARBY_CELL_DEG).floor() for axis in ("lat", "lon")]
    return pl.max_horizontal(stop - first, pl.col("end").count().over("vessel", *cell)) - closed
