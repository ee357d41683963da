"""The reports that one station received directly, aggregated by slot and by calibration window."""

import polars as pl

from seaken.audit.features.track_samples import get_slot_index
from seaken.geo.station import Station
from seaken.reception.labeling.plausibility import IS_DIRECT, add_polar_position, is_class_b
from seaken.reception.labeling.schedule import add_reporting_intervals, get_standard_interval_s
from seaken.reception.labeling.transmissions import count_transmissions, select_station_reports
from seaken.tracks.clean import Tracks, clean_tracks

MAX_JITTER_S = 12.0
"""Downsampling delays a report by up to one transmission, which is usually 10 s."""


def select_direct_reports(station: Station, tracks: Tracks) -> pl.DataFrame:
    """Return the station's cleaned reports, including its duplicates of other stations'."""
    is_own = IS_DIRECT & (pl.col("station") == station.id)
    reports, copies = tracks.reports.filter(is_own), tracks.excluded.filter(is_own, reason="copy")
    if copies.is_empty() or tracks.reports["station"].eq_missing(station.id).all():
        return reports
    columns = [name for name in copies.columns if name != "reason"]
    return clean_tracks(pl.concat([reports.select(columns), copies.select(columns)])).reports


def aggregate_receptions(station: Station, reports: pl.DataFrame) -> pl.DataFrame:
    """Return one row per vessel and slot, from the result of `select_direct_reports`.

    `interval_s` is the reporting interval at full reception, and `on_time_count` the number of
    reports that followed the previous one within it, so that no transmission was missed.
    """
    interval_s = pl.col("interval_s")
    jitter_s = pl.max_horizontal(
        (interval_s / 2).clip(upper_bound=MAX_JITTER_S), 0.7 * get_standard_interval_s()
    )
    fields = "mmsi", "hull", "time", "lat", "lon", "sog", "status", "signal_dbm"
    slots = (
        add_reporting_intervals(reports.select(fields))
        .with_columns(on_time=pl.col("elapsed_s") <= interval_s + jitter_s)
        .group_by("mmsi", slot=get_slot_index("time"))
        .agg(
            pl.last("lat", "lon", "sog"),
            pl.mean("interval_s", "signal_dbm").cast(pl.Float32),
            first_time=pl.min("time"),
            time=pl.max("time"),
            report_count=pl.len().cast(pl.Int32),
            on_time_count=pl.sum("on_time").cast(pl.Int32),
        )
        .sort("mmsi", "slot")
    )
    polar = add_polar_position(slots, station).rename({"bearing_deg": "bearing"})
    return polar.with_columns(station=pl.lit(station.id, pl.Categorical))


def count_station_windows(station: Station, reports: pl.DataFrame) -> pl.DataFrame:
    """Return the calibration windows of `select_direct_reports`, with `class_b` and `station`.

    Class B vessels are counted as if they were Class A, so that they can be scored.
    """
    class_b_mmsis = reports.filter(is_class_b(reports))["mmsi"].unique().implode()
    as_class_a = reports.with_columns(transceiver=pl.lit("A"), message_type=pl.lit(1, pl.Int8))
    windows = count_transmissions(select_station_reports(as_class_a, station), station)
    return windows.with_columns(
        class_b=pl.col("mmsi").is_in(class_b_mmsis), station=pl.lit(station.id, pl.Categorical)
    )
