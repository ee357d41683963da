"""Sent and received transmissions per ship and time window, inferred from one station's log."""

from datetime import timedelta

import numpy as np
import polars as pl

from seaken.ais.schema import TIME
from seaken.geo.coastline import is_land
from seaken.geo.geodesy import KM_PER_NAUTICAL_MILE, compute_destination, wrap_degrees
from seaken.geo.station import Station
from seaken.reception.labeling.observations import HOUR, MINUTE_BIT, MOVING_KN
from seaken.reception.labeling.outages import find_outage_minutes
from seaken.reception.labeling.plausibility import (
    IS_DIRECT,
    add_polar_position,
    flag_inland_reports,
    is_class_b,
)
from seaken.reception.labeling.schedule import (
    SHIP,
    add_announced_slots,
    add_reporting_intervals,
    get_schedule_credit,
)
from seaken.tracks.clean import clean_tracks

WINDOW_S = 360
MAX_UNOBSERVED_WINDOWS = 30
"""The limit of interpolation across a reporting gap, and of dead reckoning beyond a track's end."""
MIN_SLOT_COUNT = 10

WINDOW_SCHEMA = pl.Schema(
    {
        "mmsi": pl.Int64(),
        "hull": pl.Int32(),
        "time": TIME,
        "lat": pl.Float64(),
        "lon": pl.Float64(),
        "range_km": pl.Float64(),
        "bearing_deg": pl.Float64(),
        "sent": pl.Int32(),
        "received": pl.Int32(),
        "inland": pl.Boolean(),
        "dead_reckoned_s": pl.Int32(),
        "minutes": pl.UInt64(),
    }
)
"""One row per ship and window, sorted by both. `time` is the window's start. `dead_reckoned_s` is
0 for a reported or interpolated position. `minutes` has one bit per minute of the hour in which a
report of the window arrived.
"""


def select_station_reports(reports: pl.DataFrame, station: Station) -> pl.DataFrame:
    """Select the cleaned, direct Class A reports from the log of one station.

    Args:
        reports: All of the station's reports of some vessels. Cleaning is skipped if they have
            the `hull` column of `clean_tracks`.
        station: The station that received them.

    Returns:
        The reports, sorted by ship and time, with `hull`, `range_km`, `bearing_deg` and `inland`.
    """
    direct = reports.filter(IS_DIRECT, ~is_class_b(reports))
    direct = (
        direct.sort(*SHIP, "time") if "hull" in direct.columns else clean_tracks(direct).reports
    )
    return flag_inland_reports(add_polar_position(direct, station), station)


def count_transmissions(reports: pl.DataFrame, station: Station) -> pl.DataFrame:
    """Count each ship's sent and received transmissions in windows of `WINDOW_S`.

    Args:
        reports: The result of `select_station_reports`.
        station: The station that received them.

    Returns:
        A table of `WINDOW_SCHEMA`, including the windows without reception along each track.
    """
    if reports.is_empty():
        return WINDOW_SCHEMA.to_frame()
    received = _aggregate_windows(add_announced_slots(add_reporting_intervals(reports)))
    missed = [_infer_missed_windows(received, direction) for direction in (1, -1)]
    windows = pl.concat([received, *missed], how="diagonal_relaxed").with_columns(
        pl.col("received", "dead_reckoned_s", "minutes").fill_null(0),
        time=pl.from_epoch(pl.col("window") * WINDOW_S).dt.replace_time_zone("UTC"),
    )
    windows = add_polar_position(windows.sort(*SHIP, "window"), station)
    return windows.select(WINDOW_SCHEMA.names()).cast(WINDOW_SCHEMA)


def get_activity(windows: pl.DataFrame) -> pl.DataFrame:
    """Return the minutes in which the station received a report, as `ACTIVITY_SCHEMA`."""
    return windows.filter(pl.col("received") > 0).group_by(HOUR).agg(pl.col("minutes").bitwise_or())


def exclude_outages(windows: pl.DataFrame, downtime: pl.DataFrame | None = None) -> pl.DataFrame:
    """Drop the windows that overlap an outage, or the first or last minute of the log."""
    activity = get_activity(windows)
    if activity.is_empty():
        return windows.clear()
    down = find_outage_minutes(windows.select(HOUR).to_series().unique(), activity, downtime)
    window_minutes = MINUTE_BIT * (2 ** (WINDOW_S // 60) - 1)
    first_minute = pl.col("minutes").bitwise_trailing_zeros().cast(pl.Int64)
    last_minute = 63 - pl.col("minutes").bitwise_leading_zeros().cast(pl.Int64)
    start, end = activity.select(
        start=(pl.col("hour") + pl.duration(minutes=first_minute)).min(),
        end=(pl.col("hour") + pl.duration(minutes=last_minute + 1)).max(),
    ).row(0)
    return (
        windows.with_columns(HOUR)
        .join(down, on="hour", maintain_order="left")
        .filter(
            (pl.col("down") & window_minutes) == 0,
            pl.col("time").is_between(start, end - timedelta(seconds=WINDOW_S)),
        )
        .drop("hour", "down")
    )


def _aggregate_windows(reports: pl.DataFrame) -> pl.DataFrame:
    """Return the windows with a report.

    Announced slots show misses that the schedule cannot, as when a ship transmits faster than it
    must. They only ever lower the rate: each follows a reception in the same slot, and leans high.
    """
    window = (pl.col("time").dt.epoch("s") // WINDOW_S).alias("window")
    reports = reports.with_columns(window, minutes=MINUTE_BIT).with_columns(
        pl.col("interval_s").max().over(*SHIP, "window")
    )
    windows = (
        reports.with_columns(credit=get_schedule_credit())
        .group_by(*SHIP, "window", maintain_order=True)
        .agg(
            pl.mean("lat", "sog"),
            pl.col("minutes").bitwise_or(),
            pl.first("interval_s", "lon"),
            pl.any("inland"),
            pl.sum("credit"),
            lon_change=wrap_degrees(pl.last("lon") - pl.first("lon")),
            cog=pl.col("cog").drop_nulls().last(),
            slot_count=pl.count("slot_received"),
            slot_rate=pl.mean("slot_received"),
        )
    )
    sent = (WINDOW_S / pl.col("interval_s")).round().clip(lower_bound=1)
    slot_rate = pl.when(pl.col("slot_count") >= MIN_SLOT_COUNT).then("slot_rate")
    received = pl.min_horizontal("credit", slot_rate * sent)
    return windows.with_columns(
        lon=wrap_degrees(pl.col("lon") + pl.col("lon_change") / 2),
        sog=pl.when(pl.col("cog").is_not_null()).then("sog").fill_null(0),
        sent=sent,
        received=received.round().clip(1, sent),
    )


def _infer_missed_windows(received: pl.DataFrame, direction: int) -> pl.DataFrame:
    """Return the windows without reception after (1) or before (-1) each run of received ones.

    Short gaps are interpolated. Otherwise the ship is dead-reckoned until it would reach land. A
    stationary ship that was received well has switched off rather than faded, and yields no rows.
    """
    is_same_ship = pl.all_horizontal(pl.col(*SHIP) == pl.col(*SHIP).shift(-direction))

    def get_neighbor(name: str) -> pl.Expr:
        return pl.when(is_same_ship).then(pl.col(name).shift(-direction))

    gap = direction * (get_neighbor("window") - pl.col("window"))
    is_bridged = (gap <= MAX_UNOBSERVED_WINDOWS).fill_null(False)
    is_stationary = pl.col("sog") < MOVING_KN
    is_strong = pl.max_horizontal(
        (pl.col("received") / pl.col("sent")).shift(shift) >= 0.5 for shift in (0, direction)
    )
    own_half = ((gap - int(direction < 0)) // 2).clip(upper_bound=MAX_UNOBSERVED_WINDOWS)
    ends = received.with_columns(
        gap=gap,
        is_bridged=is_bridged,
        is_switch_off=is_stationary & is_strong,
        lat_step=(get_neighbor("lat") - pl.col("lat")) / gap,
        lon_step=wrap_degrees(get_neighbor("lon") - pl.col("lon")) / gap,
        step_count=own_half.fill_null(MAX_UNOBSERVED_WINDOWS),
        sent=pl.min_horizontal("sent", get_neighbor("sent")),
    ).filter(
        pl.col("step_count") > 0,
        ~pl.col("inland"),
        (pl.col("gap").fill_null(10**6) - 1) * WINDOW_S >= 0.9 * pl.col("interval_s"),
        ~pl.col("is_switch_off") | (pl.col("gap") <= 3),
    )
    step = pl.col("step")
    rows = (
        ends.with_row_index("end")
        .with_columns(step=pl.int_ranges(1, pl.col("step_count") + 1))
        .explode("step")
    )
    speed_kn = pl.when(~is_stationary).then("sog").otherwise(0)
    distance_km = direction * speed_kn * KM_PER_NAUTICAL_MILE * step * WINDOW_S / 3600
    paths = rows.select("lat", "lon", pl.col("cog").fill_null(0), distance_km.alias("km"))
    lat, lon = compute_destination(*(column.to_numpy() for column in paths))
    is_aground = rows.select(~pl.col("is_bridged") & ~is_stationary).to_series().to_numpy().copy()
    if np.any(is_aground):
        is_aground[is_aground] = is_land(lat[is_aground], lon[is_aground])
    bridged = pl.when("is_bridged")
    return (
        rows.with_columns(
            lat=bridged.then(pl.col("lat") + step * pl.col("lat_step")).otherwise(pl.Series(lat)),
            lon=wrap_degrees(
                bridged.then(pl.col("lon") + step * pl.col("lon_step")).otherwise(pl.Series(lon))
            ),
            window=pl.col("window") + direction * step,
            dead_reckoned_s=bridged.then(0).otherwise(step * WINDOW_S),
            is_aground=pl.Series(is_aground),
        )
        .filter(~pl.col("is_aground").cum_max().over("end"))
        .select(*SHIP, "window", "lat", "lon", "sent", "inland", "dead_reckoned_s")
    )
