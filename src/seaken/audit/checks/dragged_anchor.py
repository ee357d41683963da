"""`dragged_anchor`: a slow zone crossing, a stop in open water, and a higher speed afterwards.

An anchor on the seabed slows a ship at constant power. The crew stops to recover it, and the ship
then resumes its passage at the speed that it would have had.
"""

import polars as pl

from seaken.audit.features.track_samples import summarize_episodes
from seaken.audit.findings import DURATION_S, format_duration, format_int, format_km, to_findings
from seaken.behavior.activity.loitering import OPEN_WATER_KM, WORKING_TYPES
from seaken.geo.coastline import is_near_land
from seaken.geo.geodesy import compute_distance_km

STOPPED_KN, MIN_PASSAGE_KN = 3.0, 4.0
MAX_STOP_S = 6 * 3600
MAX_DRAG_S = 24 * 3600
RESUMED_S, MIN_RESUMED_SAMPLES = 2 * 3600, 3
"""The speed after the stop is the upper quartile of the samples within `RESUMED_S`."""
MIN_SPEED_GAIN = 0.15
MIN_SPEED_GAIN_KN = 1.5
WEIGHT = 3.0
"""The combination is rare and the damage is great, so it ranks high."""
MAX_LISTED_ZONES = 3


def find_dragged_anchors(
    samples: pl.DataFrame, crossings: pl.DataFrame, vessels: pl.DataFrame
) -> pl.DataFrame:
    """Return one finding per stop, from its first slow crossing, at its last."""
    working = vessels.filter(pl.col("ship_type").is_in(WORKING_TYPES))
    crossings = crossings.filter(
        pl.col("sog") >= MIN_PASSAGE_KN, pl.col("line_crossed").fill_null(True)
    ).join(working, on="mmsi", how="anti")
    samples = samples.filter(pl.col("mmsi").is_in(crossings["mmsi"].implode()), hull=0)
    stops = _find_stops(samples)
    after_kn, reference_kn = pl.col("after_kn"), pl.max_horizontal("sog", "before_kn")
    gain = after_kn / reference_kn - 1
    drags = (
        crossings.select("mmsi", "zone", "sog", "start", "lat", "lon")
        .join(stops, on="mmsi", suffix="_stop")
        .filter(
            pl.col("start").is_between("passage_start", "start_stop"),
            gain >= MIN_SPEED_GAIN,
            after_kn - reference_kn >= MIN_SPEED_GAIN_KN,
        )
        .sort("start", "zone")
        .group_by("mmsi", "start_stop")
        .agg(
            pl.first("start"),
            pl.last("lat", "lon", "lat_stop", "lon_stop", "end", "stop_s", "after_kn"),
            pl.median("sog"),
            gain=gain.median(),
            zones=pl.col("zone").unique(maintain_order=True),
        )
    )
    km = compute_distance_km(*drags.select("lat", "lon", "lat_stop", "lon_stop").to_numpy().T)
    unlisted_count = pl.col("zones").list.len().cast(pl.Int64) - MAX_LISTED_ZONES
    reason = pl.format(
        'crossed "{}"{} at {} kn, stopped for {} in open water {} further on, '
        "then continued at {} kn ({}% faster)",
        pl.col("zones").list.tail(MAX_LISTED_ZONES).list.join('", "'),
        pl.when(unlisted_count > 0)
        .then(pl.format(" and {} more zones", unlisted_count))
        .otherwise(pl.lit("")),
        pl.col("sog").round(1),
        format_duration(pl.col("stop_s")),
        format_km(pl.col("km")),
        after_kn.round(1),
        format_int(100 * (after_kn / pl.col("sog") - 1)),
    )
    evidence = WEIGHT * (pl.col("gain") / MIN_SPEED_GAIN).clip(upper_bound=3)
    return to_findings("dragged_anchor", drags.with_columns(km=km), evidence, reason)


def _find_stops(samples: pl.DataFrame) -> pl.DataFrame:
    """Return the stops in open water that interrupt a passage, with the speeds on both sides.

    A vessel that turns by over 90 degrees had reached its destination, and is excluded.
    """
    stops = summarize_episodes(samples, pl.col("speed_kn") < STOPPED_KN, 1800).with_columns(
        stop_s=DURATION_S,
        passage_start=pl.max_horizontal(
            pl.col("end").shift().over("mmsi"), pl.col("start") - pl.duration(seconds=MAX_DRAG_S)
        ),
    )
    stops = stops.filter(DURATION_S <= MAX_STOP_S, pl.col("sample_count") >= 2)
    stops = stops.filter(~is_near_land(OPEN_WATER_KM, stops["lat"], stops["lon"]))
    time, window = pl.col("time"), pl.duration(seconds=RESUMED_S)
    is_before = time.is_between(pl.col("start") - window, "start", "left")
    is_after = time.is_between("end", pl.col("end") + window, "right")
    speed, course = pl.col("speed_kn"), pl.col("cog").radians()
    turn_cosine = pl.sum_horizontal(
        component.filter(is_before).mean() * component.filter(is_after).mean()
        for component in (course.sin(), course.cos())
    )
    speeds = (
        stops.select("episode", "mmsi", "start", "end")
        .join(samples.filter(speed >= STOPPED_KN).select("mmsi", time, speed, "cog"), on="mmsi")
        .filter(is_before | is_after)
        .group_by("episode")
        .agg(
            before_kn=speed.filter(is_before).median(),
            after_kn=speed.filter(is_after).quantile(0.75),
            resumed=(is_after.sum() >= MIN_RESUMED_SAMPLES) & (turn_cosine >= 0),
        )
    )
    return stops.join(speeds.filter("resumed"), on="episode")
