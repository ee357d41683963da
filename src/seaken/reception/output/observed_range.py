"""Observed reception range, from a station's log only."""

import logging
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import polars as pl

from seaken.ais.identifiers import add_vessel_ids
from seaken.errors import SeakenError
from seaken.geo.station import Station
from seaken.reception.labeling.observations import HOUR, compute_activity
from seaken.reception.labeling.outages import merge_activity
from seaken.reception.labeling.plausibility import (
    IS_DIRECT,
    add_polar_position,
    filter_plausible_reports,
    flag_inland_reports,
)

log = logging.getLogger(__name__)

TABLE_NAMES = ("bearing", "hour", "ship")
SECTOR_DEG = 10
FURTHEST_SHIPS = 20
MAX_RANGE_KM = 3000.0
ISOLATED_RANGE_FACTOR = 2.0
"""In a log too short for tracks, positions count up to this many times its 90th percentile."""


class Ranges(NamedTuple):
    by_bearing: pl.DataFrame
    """`bearing_deg` (a sector's middle), `range_km`, `usual_range_km`, `messages`, `ships`."""
    by_hour: pl.DataFrame
    """`hour`, `range_km`, `usual_range_km`, `messages`, `messages_per_minute`, `ships`,
    `down_minutes`.
    """
    furthest: pl.DataFrame
    """`mmsi`, `name`, `time`, `lat`, `lon`, `bearing_deg`, `range_km`."""

    def table(self, by: str) -> pl.DataFrame:
        """Return the table for `by`: `bearing`, `hour` or `ship`."""
        return self[TABLE_NAMES.index(by)]

    def stacked(self) -> pl.DataFrame:
        """Return all three tables concatenated, with a `by` column that identifies each."""
        tables = [self.table(by).select(pl.lit(by).alias("by"), pl.all()) for by in TABLE_NAMES]
        return pl.concat(tables, how="diagonal_relaxed")


class RangeStatistics(NamedTuple):
    """Partial statistics from a partition of complete vessel tracks."""

    sectors: pl.DataFrame
    """Maximum corroborated range and message count, by hour and sector."""
    ships_by_hour: pl.DataFrame
    ships_by_sector: pl.DataFrame
    furthest: pl.DataFrame
    isolated: pl.DataFrame
    excluded_count: int
    activity: pl.DataFrame


def collect_range_statistics(reports: pl.DataFrame, station: Station) -> RangeStatistics:
    """Aggregate the rows of `station.id`. Other rows serve only the plausibility checks."""
    is_own = pl.col("station").eq_missing(station.id)
    received = filter_plausible_reports(reports).filter(is_own, IS_DIRECT)
    received = add_polar_position(
        received.select("mmsi", "time", "lat", "lon", "isolated"), station
    )
    sector = ((pl.col("bearing_deg") / SECTOR_DEG + 0.5) % (360 / SECTOR_DEG)).cast(pl.Int64)
    received = (
        flag_inland_reports(received.filter(pl.col("range_km") <= MAX_RANGE_KM), station)
        .filter(~pl.col("inland"))
        .with_columns(HOUR, sector=sector * SECTOR_DEG)
    )
    times = reports.select(pl.col("time").filter(is_own & ~pl.col("own_ship"))).to_series()
    trusted = received.filter(~pl.col("isolated"))
    return RangeStatistics(
        received.group_by("hour", "sector").agg(
            messages=pl.len(),
            range_km=pl.col("range_km").filter(~pl.col("isolated")).max(),
            first=pl.min("time"),
            last=pl.max("time"),
        ),
        received.group_by("hour").agg(ships=pl.n_unique("mmsi")),
        received.group_by("sector").agg(ships=pl.n_unique("mmsi")),
        _select_furthest(trusted),
        received.filter("isolated"),
        reports.select(is_own.sum()).item() - received.height,
        compute_activity(times),
    )


def summarize_ranges(
    merged: RangeStatistics, vessels: pl.DataFrame, outages: pl.DataFrame
) -> Ranges:
    """Build the three range tables, with vessel names from `vessels`."""
    sectors, furthest, messages = merged.sectors, merged.furthest, merged.sectors["messages"].sum()
    if not messages:
        raise SeakenError(
            f"the station has no direct report from within {MAX_RANGE_KM:,.0f} km. "
            "Check lat and lon in the station file"
        )
    log.info(
        f"ranges from {messages:,} messages; excluded {merged.excluded_count:,} repeated, "
        f"own-ship, impossible or far inland ones; {merged.isolated.height:,} are not "
        "corroborated by a second report"
    )
    if 2 * merged.isolated.height > messages:
        log.warning("the log is too short to check most positions, so all but outliers count")
        range_km = pl.col("range_km")
        isolated = merged.isolated.filter(
            range_km <= ISOLATED_RANGE_FACTOR * range_km.quantile(0.9, "lower")
        )
        unchecked = isolated.select("hour", "sector", "range_km")
        sectors = _aggregate_sectors(pl.concat([sectors, unchecked], how="diagonal"))
        furthest = _select_furthest(pl.concat([furthest, isolated]))
    furthest = furthest.join(vessels, on="mmsi", how="left", maintain_order="left")
    tables = (
        _summarize_by_bearing(sectors, merged.ships_by_sector),
        _add_down_minutes(_summarize_by_hour(sectors, merged.ships_by_hour), outages),
        add_vessel_ids(
            furthest.select("mmsi", "name", "time", "lat", "lon", "bearing_deg", "range_km"),
            vessels,
        ),
    )
    measures = pl.selectors.ends_with("_km", "_deg", "_minute") & pl.selectors.float()
    return Ranges(*(table.with_columns(measures.round(2)) for table in tables))


def merge_range_statistics(partitions: Iterable[RangeStatistics]) -> RangeStatistics:
    remaining = iter(partitions)
    merged = next(remaining)
    for partition in remaining:
        merged = RangeStatistics(
            _aggregate_sectors(pl.concat([merged.sectors, partition.sectors])),
            pl.concat([merged.ships_by_hour, partition.ships_by_hour]).group_by("hour").sum(),
            pl.concat([merged.ships_by_sector, partition.ships_by_sector]).group_by("sector").sum(),
            _select_furthest(pl.concat([merged.furthest, partition.furthest])),
            pl.concat([merged.isolated, partition.isolated]),
            merged.excluded_count + partition.excluded_count,
            merge_activity([merged.activity, partition.activity]),
        )
    return merged


def _aggregate_sectors(sectors: pl.DataFrame) -> pl.DataFrame:
    return sectors.group_by("hour", "sector").agg(
        pl.sum("messages"), pl.max("range_km"), pl.min("first"), pl.max("last")
    )


def _select_furthest(reports: pl.DataFrame) -> pl.DataFrame:
    vessel_maxima = reports.filter(pl.col("range_km") == pl.max("range_km").over("mmsi"))
    ranked = vessel_maxima.sort("range_km", "mmsi", "time", descending=[True, False, False])
    return ranked.unique("mmsi", keep="first", maintain_order=True).head(FURTHEST_SHIPS)


def _summarize_by_key(sectors: pl.DataFrame, ships: pl.DataFrame, keys: pl.Series) -> pl.DataFrame:
    """Return one row per hour or sector in `keys`, including those without a message."""
    statistics = sectors.group_by(keys.name).agg(
        pl.max("range_km"), usual_range_km=pl.median("range_km"), messages=pl.sum("messages")
    )
    table = keys.to_frame().join(statistics.join(ships, on=keys.name), on=keys.name, how="left")
    return table.with_columns(pl.col("messages", "ships").fill_null(0)).sort(keys.name)


def _summarize_by_bearing(sectors: pl.DataFrame, ships: pl.DataFrame) -> pl.DataFrame:
    keys = pl.int_range(0, 360, SECTOR_DEG, eager=True).alias("sector")
    return _summarize_by_key(sectors, ships, keys).rename({"sector": "bearing_deg"})


def _summarize_by_hour(sectors: pl.DataFrame, ships: pl.DataFrame) -> pl.DataFrame:
    hour = pl.col("hour")
    keys = sectors.select(pl.datetime_range(hour.min(), hour.max(), "1h")).to_series()
    first, last = sectors.select(pl.min("first"), pl.max("last")).row(0)
    logged = pl.min_horizontal(hour + pl.duration(hours=1), last) - pl.max_horizontal(hour, first)
    minutes = (logged.dt.total_seconds() / 60).clip(lower_bound=1)
    return _summarize_by_key(sectors, ships, keys).select(
        pl.exclude("ships"), (pl.col("messages") / minutes).alias("messages_per_minute"), "ships"
    )


def _add_down_minutes(by_hour: pl.DataFrame, outages: pl.DataFrame) -> pl.DataFrame:
    edges_s = np.column_stack([outages[name].dt.epoch("s") for name in ("start", "end")])
    total_s = np.cumsum(np.diff(edges_s, prepend=edges_s[:, :1]))
    hours_s = by_hour["hour"].dt.epoch("s").to_numpy()
    before_s, after_s = (
        np.interp(hours_s + offset_s, np.append(0, edges_s), np.append(0, total_s))
        for offset_s in (0, 3600)
    )
    return by_hour.with_columns(down_minutes=np.rint((after_s - before_s) / 60).astype(np.int64))
