"""Calibration of a station from its own log."""

import logging
from pathlib import Path
from typing import Unpack

import polars as pl

from seaken.ais.identifiers import add_vessel_ids
from seaken.environment.terrain import Terrain, open_terrain
from seaken.errors import SeakenError
from seaken.files import PathLike
from seaken.geo.station import Station, load_station
from seaken.learning.model_file import write_model_file
from seaken.pipelines.io.ais_options import AisInput, AisOptions
from seaken.pipelines.io.output_validation import TABLE_SUFFIXES, check_suffix
from seaken.pipelines.io.station_feed import open_station_feed
from seaken.pipelines.reception.station_log import StationLog, merge_windows, read_store_metadata
from seaken.reception.calibration.diagnostics import summarize_bearings, summarize_days
from seaken.reception.calibration.fit import fit_station_calibration
from seaken.reception.calibration.report_history import build_history_table
from seaken.reception.calibration.summary import StationCalibration
from seaken.reception.labeling.outages import list_outages
from seaken.reception.labeling.transmissions import count_transmissions, exclude_outages
from seaken.tabular.write import write_table

log = logging.getLogger(__name__)

MAX_HISTORY_ROWS = 250_000
"""The number of reports from which the model of a ship's next report learns."""


def calibrate_reception(
    ais: AisInput,
    station: Station | PathLike,
    terrain: Terrain | PathLike | None = None,
    **options: Unpack[AisOptions],
) -> StationCalibration:
    """Fit a station's reception to its own log.

    Args:
        ais: The station's log, or a feed that keeps all of the station's messages.
        station: The station or its settings file.
        terrain: Elevation data, or its file or directory.
        **options: Reading and filtering options; see `AisOptions`.

    Returns:
        The `model`, and tables by bearing, day, hour and ship, and of outages.
    """
    station = load_station(station)
    terrain = Terrain() if terrain is None else open_terrain(terrain)
    partitions, samples = [], []
    with open_station_feed(ais, station, **options) as feed:
        metadata = read_store_metadata(ais, feed.station_aliases)
        for reports in (station_log := StationLog(feed, station)):
            partitions.append(count_transmissions(reports, station))
            samples.append(build_history_table(reports, MAX_HISTORY_ROWS))
            if sum(map(len, samples)) > 2 * MAX_HISTORY_ROWS:
                samples = [sample.sample(fraction=0.5, seed=0) for sample in samples]
    windows = merge_windows(partitions, options)
    is_deduplicated = station_log.duplication.is_deduplicated(pl.col("time"))
    if not metadata.is_direct_feed and windows.select(is_deduplicated.any()).item():
        raise SeakenError(
            f"the feed is de-duplicated, so it hides some of what station {station.id} received. "
            "Calibrate from the station's own log"
        )
    model = fit_station_calibration(windows, station, terrain, metadata.downtime)
    model = model.fit_next_report(pl.concat(samples))
    windows = exclude_outages(windows, metadata.downtime)
    ships = model.ships.join(feed.vessels.select("mmsi", "name"), on="mmsi", how="left")
    return StationCalibration(
        station,
        model,
        summarize_bearings(model, station, windows),
        summarize_days(model, windows),
        model.estimate_propagation(windows),
        add_vessel_ids(
            ships.select("mmsi", "name", pl.selectors.float().round(1), "hours").sort("mmsi"),
            feed.vessels,
        ),
        list_outages(station_log.activity, metadata.downtime),
    )


def write_calibration(
    ais: AisInput,
    station: Station | PathLike,
    output: PathLike | None = None,
    report: PathLike | None = None,
    terrain: Terrain | PathLike | None = None,
    **options: Unpack[AisOptions],
) -> None:
    """Write the result of `calibrate_reception`, and log its findings.

    Args:
        output: The model file. A name that ends in `.html` gets the page instead, and a table's
            name the table by bearing. None prints that table.
        report: The page.
    """
    check_suffix(report, (".html",))
    if output is not None and Path(output).is_dir():
        raise SeakenError(f"{output} is a directory. Name the model file")
    calibration = calibrate_reception(ais, station, terrain, **options)
    suffix = "" if output is None else Path(output).suffix.lower()
    if output is None or suffix in TABLE_SUFFIXES:
        write_table(calibration.by_bearing, output)
    elif suffix != ".html":
        write_model_file(calibration.model.to_file(), output)
    for page in filter(None, (report, output if suffix == ".html" else None)):
        from seaken.report.reception_calibration import write_calibration_page

        write_calibration_page(page, calibration)
    for finding in calibration.format_findings():
        log.info("%s", finding)
