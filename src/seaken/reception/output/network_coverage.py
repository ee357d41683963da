"""Observed coverage of several stations: each one's, the joint one, and the exclusive parts."""

import logging
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import polars as pl

from seaken.errors import SeakenError
from seaken.geo.geodesy import KM_PER_DEGREE
from seaken.geo.grid import CELL_DEG
from seaken.geo.station import Station
from seaken.reception.labeling.observations import Duplication, count_duplicates
from seaken.reception.labeling.plausibility import (
    CELL,
    IS_DIRECT,
    add_polar_position,
    filter_plausible_reports,
    flag_inland_reports,
)
from seaken.reception.output.observed_range import MAX_RANGE_KM
from seaken.tracks.deduplication import MOVING_KN, MOVING_S, OTHER_STATION_S

log = logging.getLogger(__name__)

JOINT = "(all)"
"""The `station` of the rows that describe the whole network."""
TABLE_NAMES = ("station", "cell")


class NetworkCoverage(NamedTuple):
    by_station: pl.DataFrame
    """`station`, `lat`, `lon`, `messages`, `message_fraction`, `ships`, `cells`, `area_km2`,
    `range_km`, `exclusive_messages`, `exclusive_ships`, `exclusive_cells`, `exclusive_area_km2`.
    """
    by_cell: pl.DataFrame
    """`station`, `lat`, `lon`, `messages`, `message_fraction`, `ships`, `exclusive_messages`,
    `station_count`.
    """


class NetworkStatistics(NamedTuple):
    """Partial statistics from a partition of complete vessel tracks."""

    transits: pl.DataFrame
    """By station (or `JOINT`), cell and ship."""
    duplication: Duplication
    days: pl.Series


def collect_network_statistics(
    reports: pl.DataFrame, stations: Mapping[str, Station]
) -> NetworkStatistics:
    """Count the plausible, direct reports. `stations` are those whose position is known."""
    plausible = filter_plausible_reports(reports).filter(IS_DIRECT)
    plausible = plausible.select("station", "mmsi", "time", "lat", "lon", "sog", "isolated", *CELL)
    frames = [plausible.filter(~pl.col("station").is_in(list(stations)))]
    for name, station in stations.items():
        own = flag_inland_reports(
            add_polar_position(plausible.filter(station=name), station), station
        )
        frames.append(own.filter(~pl.col("inland"), pl.col("range_km") <= MAX_RANGE_KM))
    received = pl.concat([*frames, pl.DataFrame(schema={"range_km": float})], how="diagonal")

    window_s = pl.when(pl.col("sog") >= MOVING_KN).then(MOVING_S).otherwise(OTHER_STATION_S)
    is_copy = pl.all_horizontal(pl.col("mmsi", "lat", "lon").diff() == 0) & (
        pl.col("time").diff().dt.total_milliseconds() <= 1000 * window_s
    )
    receptions = (
        received.sort("mmsi", "lat", "lon", "time")
        .with_columns(transmission=(~is_copy.fill_null(False)).cum_sum())
        .unique(["transmission", "station"])
        .with_columns(is_exclusive=pl.len().over("transmission") == 1)
    )
    joint = receptions.unique("transmission").with_columns(
        station=pl.lit(JOINT), range_km=pl.lit(None, pl.Float64)
    )
    transits = (
        pl.concat([receptions, joint])
        .group_by("station", *CELL, "mmsi")
        .agg(
            pl.col("range_km").filter(~pl.col("isolated")).max(),
            messages=pl.len().cast(pl.Int64),
            exclusive_messages=pl.sum("is_exclusive").cast(pl.Int64),
        )
    )
    return NetworkStatistics(
        transits, count_duplicates(received), received["time"].dt.truncate("1d").unique()
    )


def summarize_network(
    partitions: Iterable[NetworkStatistics], stations: Mapping[str, Station]
) -> NetworkCoverage:
    """Merge `partitions`. In the `JOINT` rows, "exclusive" means received by only one station."""
    statistics = list(partitions)
    transits = pl.concat(partition.transits for partition in statistics)
    if transits.is_empty():
        raise SeakenError(
            f"no station has a direct report from within {MAX_RANGE_KM:,.0f} km. "
            "Check lat and lon in the station files"
        )
    is_joint, messages = pl.col("station") == JOINT, pl.col("messages")
    station_count = pl.col("station").n_unique().cast(pl.Int64) - 1
    fraction = (messages / messages.filter(is_joint).first()).round(4)
    cells = (
        transits.group_by("station", lat=pl.col("row") * CELL_DEG, lon=pl.col("column") * CELL_DEG)
        .agg(pl.sum("messages", "exclusive_messages"), ships=pl.n_unique("mmsi").cast(pl.Int64))
        .with_columns(
            message_fraction=fraction.over("lat", "lon"),
            station_count=station_count.over("lat", "lon"),
        )
    )
    area = (CELL_DEG * KM_PER_DEGREE) ** 2 * pl.col("lat").radians().cos()
    is_exclusive = pl.col("station_count") == 1
    areas = cells.group_by("station").agg(
        pl.sum("messages", "exclusive_messages"),
        cells=pl.len(),
        area_km2=area.sum().round(),
        exclusive_cells=is_exclusive.sum(),
        exclusive_area_km2=(area * is_exclusive).sum().round(),
    )
    ships = (
        transits.with_columns(station_count=station_count.over("mmsi"))
        .group_by("station")
        .agg(
            pl.max("range_km").round(1),
            ships=pl.n_unique("mmsi"),
            exclusive_ships=pl.col("mmsi").filter(is_exclusive).n_unique(),
        )
    )
    positions = pl.DataFrame(
        [
            (name, round(station.lat, 6), round(station.lon, 6))
            for name, station in stations.items()
        ],
        {"station": pl.String, "lat": pl.Float64, "lon": pl.Float64},
        orient="row",
    )
    by_station = (
        areas.join(ships, on="station")
        .join(positions, on="station", how="full", coalesce=True)
        .with_columns(pl.exclude("station", "lat", "lon", "range_km").fill_null(0).cast(pl.Int64))
        .select(
            *("station", "lat", "lon", "messages", fraction.alias("message_fraction")),
            *("ships", "cells", "area_km2", "range_km"),
            *(f"exclusive_{name}" for name in ("messages", "ships", "cells", "area_km2")),
        )
    )
    by_cell = cells.select(
        *("station", "lat", "lon", "messages", "message_fraction", "ships"),
        *("exclusive_messages", "station_count"),
    )
    coverage = NetworkCoverage(
        by_station.sort(~is_joint, -messages, "station"), by_cell.sort("station", "lat", "lon")
    )
    duplication = sum((partition.duplication for partition in statistics), Duplication())
    days = pl.concat(partition.days for partition in statistics)
    if pl.select(duplication.is_deduplicated(pl.lit(days)).any()).item():
        return _clear_exclusive_columns(coverage)
    return coverage


def _clear_exclusive_columns(coverage: NetworkCoverage) -> NetworkCoverage:
    log.warning(
        "the feed is de-duplicated, so each station's counts are lower bounds, and what only one "
        "station receives is unknown. Give each station's own log"
    )
    unknown = pl.selectors.starts_with("exclusive_", "station_count")
    return NetworkCoverage(
        *(table.with_columns(pl.when(False).then(unknown).name.keep()) for table in coverage)
    )
