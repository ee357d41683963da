"""Episodes: a vessel's passages and stationary periods, which tile its tracks."""

import numpy as np
import polars as pl

from seaken.ais.schema import TIME
from seaken.behavior.coarse_positions import refine_coarse_positions
from seaken.behavior.default.motion import get_seconds, get_vessel_ids
from seaken.behavior.model import BEHAVIORS, UNDERWAY
from seaken.behavior.smoothing import UNKNOWN, find_segment_starts, smooth_segments
from seaken.geo.geodesy import KM_PER_NAUTICAL_MILE, compute_distance_km, wrap_degrees
from seaken.tracks.segmentation import MAX_GAP_S

EPISODES = pl.Schema(
    {
        "mmsi": pl.Int64(),
        "behavior": pl.String(),
        "start": TIME,
        "end": TIME,
        "duration_h": pl.Float64(),
        "lat": pl.Float64(),
        "lon": pl.Float64(),
        "distance_km": pl.Float64(),
        "mean_sog": pl.Float64(),
        "reports": pl.Int64(),
        "confidence": pl.Float64(),
        "track": pl.Int64(),
        "hull": pl.Int32(),
        "start_observed": pl.Boolean(),
        "end_observed": pl.Boolean(),
        "gap_h": pl.Float64(),
    }
)
"""The columns are described in docs/behavior.md."""

SOG_TOLERANCE_KN = 5.0
"""`mean_sog` excludes a `sog` that exceeds twice the speed made good by more than this."""


def find_episodes(classified: pl.DataFrame) -> pl.DataFrame:
    """Return the `EPISODES` of classified reports that are sorted by `track` and `time`."""
    return summarize_episodes(add_episode_columns(classified))


def add_episode_columns(classified: pl.DataFrame) -> pl.DataFrame:
    """Add these columns to classified reports that are sorted by `track` and `time`:

    - `episode`: the ID of the report's episode, ascending from 1;
    - `smoothed`: that episode's behavior;
    - `segment`: the ID of a run of episodes that adjoin in time;
    - `step_km`: the distance from the segment's previous report, or 0.
    """
    is_same_vessel, seconds = (
        np.diff(get_vessel_ids(classified), prepend=0) == 0,
        get_seconds(classified),
    )
    columns = refine_coarse_positions(classified).select(
        pl.col("track").cast(pl.Int64),
        pl.col("lat", "lon", "confidence").cast(pl.Float64),
        pl.col("behavior").cast(pl.Enum(BEHAVIORS)).to_physical().cast(pl.Int8),
    )
    track, lat, lon, confidence, predicted = (column.to_numpy(writable=True) for column in columns)
    is_segment_start = find_segment_starts(is_same_vessel, track, seconds, lat, lon, predicted)
    smoothed, is_start = predicted.copy(), is_segment_start.copy()
    smooth_segments(seconds, lat, lon, confidence, predicted, smoothed, is_start)
    is_isolated = is_segment_start & np.roll(is_segment_start, -1)
    smoothed[is_isolated & (smoothed == UNDERWAY)] = UNKNOWN  # one report is not a passage
    is_start[1:] |= smoothed[1:] != smoothed[:-1]
    step_km = compute_distance_km(lat, lon, np.roll(lat, 1), np.roll(lon, 1))
    return classified.with_columns(
        episode=np.cumsum(is_start),
        smoothed=pl.Series(BEHAVIORS).gather(smoothed),
        segment=np.cumsum(is_segment_start),
        step_km=np.where(is_segment_start, 0.0, step_km),
    )


def summarize_episodes(reports: pl.DataFrame) -> pl.DataFrame:
    """Aggregate the result of `add_episode_columns`. Row i of the result is `episode` i + 1.

    The interval between two adjoining episodes belongs to the passage, or else to the earlier one.
    """
    has_previous = pl.col("segment").eq_missing(pl.col("segment").shift())
    has_next = pl.col("segment").eq_missing(pl.col("segment").shift(-1))
    is_passage = pl.col("behavior") == "underway"
    extends_start = has_previous & is_passage
    extends_end = has_next & ~is_passage.shift(-1, fill_value=False)

    def add_boundary_steps(name: str) -> pl.Expr:
        """Add the steps from the previous episode and to the next one, where they belong."""
        first_step = pl.col(f"first_{name}")
        return (
            pl.col(name)
            - pl.when(extends_start).then(0).otherwise(first_step)
            + pl.when(extends_end).then(first_step.shift(-1)).otherwise(0)
        )

    episodes = _aggregate_reports(reports).with_columns(
        start=pl.when(extends_start).then(pl.col("end").shift()).otherwise("start"),
        end=pl.when(extends_end).then(pl.col("start").shift(-1)).otherwise("end"),
        distance_km=pl.when(is_passage).then(add_boundary_steps("step_km")).otherwise(0).round(3),
        gap_h=add_boundary_steps("gap_h").round(3),
        start_observed=has_previous,
        end_observed=has_next,
    )
    duration_h = (pl.col("end") - pl.col("start")).dt.total_microseconds() / 3.6e9
    return episodes.with_columns(duration_h=duration_h).select(EPISODES.names()).cast(EPISODES)


def _aggregate_reports(reports: pl.DataFrame) -> pl.DataFrame:
    """Return one row per episode. Step totals include the step into it, also given as `first_*`."""
    is_passage = pl.col("smoothed").first() == "underway"

    def aggregate_coordinate(name: str) -> pl.Expr:
        values = pl.col(name)
        return pl.when(is_passage).then(values.get(pl.len() // 2)).otherwise(values.median())

    step_h = pl.when(pl.col("segment").diff() == 0).then(
        pl.col("time").diff().dt.total_microseconds() / 3.6e9
    )
    step_kn = pl.col("step_km") / KM_PER_NAUTICAL_MILE / step_h
    max_sog = 2 * pl.max_horizontal(step_kn, step_kn.shift(-1)) + SOG_TOLERANCE_KN
    first_lon = pl.when(pl.col("episode").ne_missing(pl.col("episode").shift())).then("lon")
    return (
        refine_coarse_positions(reports)
        .lazy()
        .with_columns(
            hull=pl.col("hull") if "hull" in reports.columns else 0,
            sog=pl.when(pl.col("sog") > max_sog).then(None).otherwise("sog"),
            gap_h=pl.when(step_h > MAX_GAP_S / 3600).then(step_h).otherwise(0),
            lon_offset=wrap_degrees(pl.col("lon") - first_lon.forward_fill()),
            confidence=pl.col("confidence") * (pl.col("behavior") == pl.col("smoothed")),
        )
        .group_by("episode", maintain_order=True)
        .agg(
            pl.first("mmsi", "track", "hull", "segment"),
            pl.sum("step_km", "gap_h"),
            pl.first("step_km", "gap_h").name.prefix("first_"),
            behavior=pl.first("smoothed"),
            start=pl.first("time"),
            end=pl.last("time"),
            lat=aggregate_coordinate("lat").round(6),
            lon=wrap_degrees(pl.first("lon") + aggregate_coordinate("lon_offset")).round(6),
            mean_sog=pl.mean("sog").round(2),
            reports=pl.len(),
            confidence=pl.mean("confidence").round(3),
        )
        .collect()
    )
