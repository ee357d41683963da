"""Fishing events: runs of reports whose `activity` is `fishing`."""

import polars as pl

from seaken.ais.schema import TIME, conform_to_schema
from seaken.events.steps import Steps, compute_hours

FISHING_EVENTS = pl.Schema(
    {
        "mmsi": pl.Int64(),
        "start": TIME,
        "end": TIME,
        "duration_h": pl.Float64(),
        "lat": pl.Float64(),
        "lon": pl.Float64(),
        "distance_km": pl.Float64(),
        "mean_sog": pl.Float64(),
        "reports": pl.Int64(),
        "confidence": pl.Float64(),
    }
)
MIN_DURATION_H, MIN_REPORTS = 1 / 3, 3
MAX_GAP_H, MAX_INTERRUPTION_H = 2.0, 0.5
"""An event continues through a reporting gap, and through other activity, up to this long."""


def find_fishing_events(classified: pl.DataFrame) -> pl.DataFrame:
    """Return the `FISHING_EVENTS` of classified reports that are sorted by `track` and `time`.

    `lat` and `lon` are the middle report's, and `confidence` is the mean `fishing_probability`.
    """
    is_fishing = (pl.col("activity") == "fishing").fill_null(False)
    fishers = classified.filter(is_fishing)["mmsi"].unique()
    reports = classified.filter(pl.col("mmsi").is_in(fishers.implode()))
    step_km = pl.Series(Steps.from_tracks(reports, MAX_GAP_H * 3600).compute_lengths_km())
    interval_h = compute_hours(pl.col("time").shift(), "time")
    is_consecutive = pl.col("row").diff() == 1
    continues = (
        (pl.col("mmsi").diff() == 0)
        & (pl.col("hull").diff() == 0)
        & (
            (interval_h <= MAX_INTERRUPTION_H)
            | (is_consecutive & ((interval_h <= MAX_GAP_H) | (pl.col("track").diff() == 0)))
        )
    )
    events = (
        reports.with_columns(row=pl.int_range(pl.len()), odometer_km=step_km.cum_sum() - step_km)
        .filter(is_fishing)
        .group_by((~continues.fill_null(False)).cum_sum().alias("event"), maintain_order=True)
        .agg(
            pl.first("mmsi"),
            pl.col("lat", "lon").get(pl.len() // 2).round(5),
            start=pl.first("time"),
            end=pl.last("time"),
            distance_km=(pl.last("odometer_km") - pl.first("odometer_km")).round(1),
            mean_sog=pl.mean("sog").round(1),
            reports=pl.len(),
            confidence=pl.mean("fishing_probability").round(2),
        )
        .filter(compute_hours("start", "end") >= MIN_DURATION_H, pl.col("reports") >= MIN_REPORTS)
        .with_columns(duration_h=compute_hours("start", "end").round(2))
    )
    return conform_to_schema(events, FISHING_EVENTS)
