"""Observed coverage of a network of stations."""

import logging
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Unpack

import polars as pl

from seaken.errors import SeakenError
from seaken.files import PathLike
from seaken.geo.station import Station, load_station
from seaken.pipelines.execution.mmsi_partitioning import partition_by_mmsi
from seaken.pipelines.io.ais_options import AisInput, AisOptions, AisSource
from seaken.pipelines.io.ais_reader import AisReader, list_sources
from seaken.pipelines.io.output_validation import select_figure_paths
from seaken.reception.output.network_coverage import (
    TABLE_NAMES,
    NetworkCoverage,
    collect_network_statistics,
    summarize_network,
)
from seaken.tabular.write import write_table

log = logging.getLogger(__name__)

ASSUMED_ANTENNA_HEIGHT_M = 100.0
"""For a station placed by its message 4. It affects only which inland tracks are plausible."""
UNNAMED = "(unnamed)"
_FIXED_KINDS = ("base_station", "aid_to_navigation")
_MAX_LISTED_STATIONS = 12


def reception_network(
    ais: AisInput, stations: Sequence[Station | PathLike] = (), **options: Unpack[AisOptions]
) -> NetworkCoverage:
    """Measure each station's coverage, the joint coverage, and what only one station receives.

    Args:
        ais: A feed that names the station of each message, or one log per station. A log that
            names no station belongs to the one at its index in `stations`, if the two have one
            length. Otherwise it is named after its file.
        stations: Stations or their settings files. Others are placed by their own message 4.
        **options: Reading and filtering options; see `AisOptions`.

    Returns:
        Tables by station, and by station and cell. The station `(all)` is the whole network.
    """
    loaded = [load_station(station) for station in stations]
    located = {station.id: station for station in loaded}
    if len(located) < len(loaded):
        raise SeakenError("two station files have the same id. Give each station its own")
    sources, names, sites = list_sources(ais), set[str](), list[pl.DataFrame]()
    default_names = _name_sources(sources, list(located))
    renames: dict[str, str] = {}

    def iter_reports() -> Iterator[pl.DataFrame]:
        for index, source in enumerate(sources):
            reader, placeholder, found = AisReader(source, **options), f"\0{index}", set[str]()
            for batch in reader.batches():
                reports = reader.keep(batch.reports, pl.col("time").is_not_null(), "no time")
                reports = reports.with_columns(pl.col("station").fill_null(placeholder))
                found.update(reports["station"].unique())
                fixed = batch.others.filter(pl.col("kind").is_in(_FIXED_KINDS))
                sites.append(fixed.group_by("mmsi").agg(pl.median("lat", "lon")).drop_nulls())
                yield reports
            log.info("%s", reader.counts)
            renames[placeholder] = default_names[index] if len(found) == 1 else UNNAMED
            names.update(renames.get(name, name) for name in found)
        if not names:
            raise reader.nothing_usable()

    with partition_by_mmsi(iter_reports()) as partitions:
        if absent := sorted(set(located) - names):
            log.warning(f"no report names these stations: {_format_names(absent)}")
        located = _locate_stations(names, pl.concat(sites)) | located
        if unlocated := sorted(names - set(located)):
            log.info(f"no position, and so no range, without --station: {_format_names(unlocated)}")
        renamed = (rows.with_columns(pl.col("station").replace(renames)) for rows in partitions)
        statistics = (collect_network_statistics(reports, located) for reports in renamed)
        return summarize_network(statistics, located)


def write_reception_network(
    ais: AisInput,
    stations: Sequence[Station | PathLike] = (),
    output: PathLike | None = None,
    report: PathLike | None = None,
    by: str = "station",
    **options: Unpack[AisOptions],
) -> None:
    """Write `reception_network` as the table named by `by`, a page, or both."""
    pages = select_figure_paths(output, report, (".html",))
    coverage = reception_network(ais, stations, **options)
    if output not in pages:
        write_table(coverage[TABLE_NAMES.index(by)], output)
    for page in pages:
        from seaken.report.reception_network import write_network_page

        write_network_page(page, coverage)


def _name_sources(sources: list[AisSource], station_ids: list[str]) -> list[str]:
    """Return the station of each source's unnamed reports. A file named after an id takes it."""
    paths = [Path(s) if isinstance(s, str | os.PathLike) else Path(UNNAMED) for s in sources]
    stems = [path.name.split(".")[0] or UNNAMED for path in paths]
    if len(sources) == len(station_ids) and set(stems) != set(station_ids):
        return station_ids
    return stems if len(set(stems)) == len(stems) else [str(path) for path in paths]


def _locate_stations(names: set[str], sites: pl.DataFrame) -> dict[str, Station]:
    """Return the stations named by the MMSI of a fixed station that broadcast its position."""
    medians = sites.group_by("mmsi").agg(pl.median("lat", "lon"))
    positions = {str(mmsi): (lat, lon) for mmsi, lat, lon in medians.iter_rows()}
    return {
        name: Station(id=name, lat=site[0], lon=site[1], antenna_height_m=ASSUMED_ANTENNA_HEIGHT_M)
        for name in sorted(names)
        if (site := positions.get(name.lstrip("rb").lstrip("0")))
    }


def _format_names(names: list[str]) -> str:
    return ", ".join(names[:_MAX_LISTED_STATIONS]) + ", ..." * (len(names) > _MAX_LISTED_STATIONS)
