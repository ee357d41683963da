"""One station's own reports, and the transmissions inferred from them, from any AIS input."""

import logging
import os
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple, Unpack

import polars as pl

from seaken.errors import SeakenError
from seaken.files import PathLike
from seaken.geo.box import Box
from seaken.geo.station import Station, load_station
from seaken.pipelines.io.ais_options import AisInput, AisOptions
from seaken.pipelines.io.ais_reader import list_sources
from seaken.pipelines.io.station_feed import StationFeed, open_station_feed
from seaken.reception.labeling.observations import Duplication, compute_activity, count_duplicates
from seaken.reception.labeling.outages import merge_activity
from seaken.reception.labeling.schedule import SHIP
from seaken.reception.labeling.transmissions import select_station_reports
from seaken.store.marker import is_store

log = logging.getLogger(__name__)

MAX_PARTITION_ROWS = 2_000_000
REPORT_COLUMNS = (
    *("time", "mmsi", "hull", "lat", "lon", "sog", "cog", "status", "slot_timeout"),
    *("range_km", "bearing_deg", "inland"),
)


class StoreMetadata(NamedTuple):
    downtime: pl.DataFrame | None = None
    """The outages (`start`, `end`) that `seaken listen` recorded."""
    is_direct_feed: bool = False
    """Whether the station has a feed of its own, which no network has de-duplicated."""


def read_station_reports(
    ais: AisInput, station: Station | PathLike, **options: Unpack[AisOptions]
) -> pl.DataFrame:
    """Read the cleaned, plausible, direct Class A reports that a station received.

    Args:
        ais: The station's log, or a feed that includes the station.
        station: The station or its settings file.
        **options: Reading and filtering options; see `AisOptions`.

    Returns:
        `REPORT_COLUMNS`, sorted by ship and time.
    """
    station = load_station(station)
    with open_station_feed(ais, station, **options) as feed:
        reports = pl.concat(StationLog(feed, station)).filter(~pl.col("inland"))
    if reports.is_empty():
        raise SeakenError(f"station {station.id} has no plausible, direct Class A report")
    return reports


class StationLog:
    """Iterate once for `select_station_reports` of each partition of `feed`.

    Attributes:
        activity: After that, the minutes in which the station received any position.
        duplication: After that, whether the feed keeps every station's copy of a message.
    """

    def __init__(self, feed: StationFeed, station: Station) -> None:
        self._feed, self._station = feed, station
        self.activity, self.duplication = compute_activity(feed.other_minutes), Duplication()

    def __iter__(self) -> Iterator[pl.DataFrame]:
        station, row_count, kept_count, inland_count = self._station, 0, 0, 0
        for partition in split_large_partitions(self._feed.partitions):
            own = partition.filter(pl.col("station") == station.id)
            times = own["time"].filter(~own["own_ship"])
            self.activity = merge_activity([self.activity, compute_activity(times)])
            self.duplication += count_duplicates(partition)
            reports = select_station_reports(own, station).select(REPORT_COLUMNS)
            row_count, kept_count = row_count + own.height, kept_count + reports.height
            inland_count += int(reports["inland"].sum())
            yield reports
        log.info(
            f"station {station.id}: {kept_count - inland_count:,} direct Class A reports; excluded "
            f"{row_count - kept_count:,} Class B, repeated, own-ship, duplicate or impossible "
            f"ones, and {inland_count:,} far inland"
        )


def split_large_partitions(partitions: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Split a partition that one vessel makes exceed `MAX_PARTITION_ROWS`, between whole hours."""
    for partition in partitions:
        if partition.height <= MAX_PARTITION_ROWS:
            yield partition
            continue
        hours = partition["time"].dt.epoch("s") // 3600
        edges = hours.sort().gather_every(MAX_PARTITION_ROWS // 3).unique(maintain_order=True)
        for start, end in pairwise([*edges, 2**62]):
            yield partition.filter(hours.is_between(start, end, "left"))


def merge_windows(partitions: list[pl.DataFrame], options: AisOptions) -> pl.DataFrame:
    """Concatenate windows, which overlap where a vessel was split by time.

    Those outside the `bbox` of `options` are dropped: the ship was filtered out, not missed.
    """
    windows, bbox = pl.concat(partitions), options.get("bbox")
    by_evidence = windows.sort(*SHIP, "time", -pl.col("received"), "dead_reckoned_s")
    windows = by_evidence.unique([*SHIP, "time"], keep="first", maintain_order=True)
    if bbox is None:
        return windows
    return windows.filter(Box.from_edges(bbox).contains(pl.col("lat"), pl.col("lon")))


def read_store_metadata(ais: AisInput, aliases: list[str | None]) -> StoreMetadata:
    """Return what the stores among `ais` record about the feeds named `aliases`."""
    paths = [source for source in list_sources(ais) if isinstance(source, str | os.PathLike)]
    feeds = [(path, name or "default") for path in paths if is_store(path) for name in aliases]
    if not feeds:
        return StoreMetadata()
    from seaken.store.read import open_for_reading, read_downtime

    return StoreMetadata(
        pl.concat(read_downtime(store, name) for store, name in feeds),
        any(open_for_reading(store).bronze.has_feed(name) for store, name in feeds),
    )
