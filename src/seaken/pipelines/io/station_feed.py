"""AIS input, split into the reports of one station and those of all other stations."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Unpack

import polars as pl

from seaken.ais.schema import OTHERS
from seaken.errors import SeakenError
from seaken.geo.box import Box
from seaken.geo.station import Station
from seaken.pipelines.execution.mmsi_partitioning import partition_by_mmsi
from seaken.pipelines.io.ais_options import AisInput, AisOptions
from seaken.pipelines.io.ais_reader import AisReader
from seaken.reception.labeling.observations import REFERENCE

log = logging.getLogger(__name__)

_MAX_LISTED_STATIONS = 12
_STATION_MINUTE = pl.col("station"), pl.col("time").dt.truncate("1m")


@dataclass
class StationFeed:
    partitions: Iterable[pl.DataFrame]
    """Reports partitioned by MMSI. Those of the station have its id in the `station` column."""
    station_aliases: list[str | None]
    """The station's names in the input."""
    has_other_stations: bool
    vessels: pl.DataFrame
    other_minutes: pl.Series
    """The minutes in which the station received a message that is not a ship's position."""


@contextmanager
def open_station_feed(
    ais: AisInput,
    station: Station,
    reference: AisInput | None = None,
    others_within: Box | None = None,
    **options: Unpack[AisOptions],
) -> Iterator[StationFeed]:
    """Read `ais`, a station's log or a feed of many stations, and the optional `reference`."""
    report_counts: Counter[str | None] = Counter()
    readers = [AisReader(source, **options) for source in (ais, reference) if source is not None]
    name, other_minutes = pl.col("station"), [OTHERS.to_frame().select(_STATION_MINUTE)]
    is_in_area = (
        True if others_within is None else others_within.contains(pl.col("lat"), pl.col("lon"))
    )

    def iter_reports() -> Iterator[pl.DataFrame]:
        for reports in _read_timed_reports(readers[0], other_minutes):
            report_counts.update(dict(reports["station"].value_counts().iter_rows()))
            yield reports.filter(name.is_null() | (name == station.id) | is_in_area)
        for reader in readers[1:]:
            source = pl.when(name == station.id).then(name).otherwise(pl.lit(REFERENCE))
            for reports in _read_timed_reports(reader, []):
                yield reports.filter(is_in_area).with_columns(station=source)

    with partition_by_mmsi(iter_reports()) as partitions:
        aliases = find_station_aliases(report_counts, station, is_station_log=reference is not None)
        is_station = name.is_in(aliases, nulls_equal=True)
        renamed = pl.when(is_station).then(pl.lit(station.id)).otherwise(name)
        yield StationFeed(
            (reports.with_columns(station=renamed) for reports in partitions),
            aliases,
            has_other_stations=reference is not None or len(report_counts) > len(aliases),
            vessels=readers[0].vessels,
            other_minutes=pl.concat(other_minutes).filter(is_station)["time"].drop_nulls(),
        )


def _read_timed_reports(
    reader: AisReader, other_minutes: list[pl.DataFrame]
) -> Iterator[pl.DataFrame]:
    has_reports = False
    for batch in reader.batches():
        reports = reader.keep(batch.reports, pl.col("time").is_not_null(), "no time")
        other_minutes.append(batch.others.select(_STATION_MINUTE).unique())
        has_reports |= not reports.is_empty()
        yield reports
    if not has_reports:
        raise reader.nothing_usable()
    log.info("%s", reader.counts)


def find_station_aliases(
    report_counts: Counter[str | None], station: Station, is_station_log: bool
) -> list[str | None]:
    """Return the values of the `station` column that refer to `station`."""
    named = [name for name, _ in report_counts.most_common() if name is not None]
    if station.id in named:
        return list(report_counts) if is_station_log and len(named) == 1 else [station.id]
    if len(named) > 1:
        ellipsis = ", ..." if len(named) > _MAX_LISTED_STATIONS else ""
        raise SeakenError(
            f"station {station.id} is not in the feed. Set id in the station file to one of its "
            f"{len(named)} stations: {', '.join(named[:_MAX_LISTED_STATIONS])}{ellipsis}"
        )
    if named:
        log.warning(f"the input names one station, {named[0]}: taking it to be {station.id}")
    return list(report_counts)
