"""Reception labels from a station's log, with or without reference data."""

import logging
from functools import partial
from typing import Unpack

import polars as pl

from seaken.errors import SeakenError
from seaken.files import PathLike
from seaken.geo.box import Box
from seaken.geo.station import Station, load_station
from seaken.pipelines.execution.cluster import map_tasks
from seaken.pipelines.io.ais_options import AisInput, AisOptions
from seaken.pipelines.io.output_validation import select_figure_paths
from seaken.pipelines.io.station_feed import StationFeed, open_station_feed
from seaken.pipelines.reception.maps import FIGURE_SUFFIXES, write_label_figure
from seaken.pipelines.reception.station_log import (
    StationLog,
    StoreMetadata,
    merge_windows,
    read_store_metadata,
    split_large_partitions,
)
from seaken.reception.labeling.labels import build_hourly_labels
from seaken.reception.labeling.observations import Duplication, Observations, collect_observations
from seaken.tabular.write import write_table

log = logging.getLogger(__name__)

MARGIN_DEG = 1.0
"""Reference reports this far outside the area are read for the plausibility checks."""
_NO_REPORT_IN_AREA = (
    "no plausible, direct Class A report lies in the station's area. "
    "Check lat, lon and [area] in the station file"
)


def label_reception(
    ais: AisInput,
    station: Station | PathLike,
    reference: AisInput | None = None,
    *,
    scheduler: str | None = None,
    **options: Unpack[AisOptions],
) -> pl.DataFrame:
    """Label each hour and cell that has a Class A vessel by whether the station received one.

    Args:
        ais: The station's log, or one feed of many stations.
        station: The station or its settings file.
        reference: Vessel positions from another source. With neither that nor other stations
            in `ais`, missed ships are inferred from their tracks and reporting schedules.
        scheduler: Address of a Dask scheduler that processes the partitions.
        **options: Reading and filtering options; see `AisOptions`.

    Returns:
        The columns `hour`, `lat`, `lon` and `heard` (1 or 0). Inferred labels also have
        `evidence`: `received`, `track` or `imputed`.
    """
    station = load_station(station)
    with open_station_feed(ais, station, reference, _expand_box(station.box), **options) as feed:
        metadata = read_store_metadata(ais, feed.station_aliases)
        if feed.has_other_stations:
            labels = _label_from_other_sources(feed, station, metadata, scheduler)
        else:
            labels = _label_from_own_log(feed, station, metadata.downtime, options)
    received_count = int(labels["heard"].cast(pl.Int64).sum())
    log.info(
        f"{received_count:,} received and {labels.height - received_count:,} missed cells "
        f"from {labels['hour'][0]:%Y-%m-%d %H:00} to {labels['hour'][-1]:%Y-%m-%d %H:59} UTC"
    )
    return labels


def write_reception_labels(
    ais: AisInput,
    station: Station | PathLike,
    reference: AisInput | None = None,
    output: PathLike | None = None,
    report: PathLike | None = None,
    *,
    scheduler: str | None = None,
    **options: Unpack[AisOptions],
) -> None:
    """Write the result of `label_reception` as a table, a figure or page, or both."""
    figure_paths = select_figure_paths(output, report, FIGURE_SUFFIXES)
    labels = label_reception(ais, station, reference, scheduler=scheduler, **options)
    if output not in figure_paths:
        write_table(labels, output)
    for figure_path in figure_paths:
        write_label_figure(labels, station, figure_path)


def _expand_box(box: Box) -> Box:
    west = box.west - MARGIN_DEG
    east = west + box.width_deg + 2 * MARGIN_DEG
    return Box(west, box.south - MARGIN_DEG, east, box.north + MARGIN_DEG)


def _label_from_other_sources(
    feed: StationFeed, station: Station, metadata: StoreMetadata, scheduler: str | None
) -> pl.DataFrame:
    collect = partial(collect_observations, station=station)
    partitions = split_large_partitions(feed.partitions)
    observations = Observations.from_partitions(map_tasks(collect, partitions, scheduler))
    counts = ", ".join(
        f"{reason} {count:,}" for reason, count in observations.report_counts.most_common() if count
    )
    log.info(f"reports for labels: {counts}")
    if metadata.is_direct_feed:
        observations.duplication = Duplication()
    labels = build_hourly_labels(observations, station, metadata.downtime)
    _check_labels(labels, observations)
    return labels


def _label_from_own_log(
    feed: StationFeed, station: Station, downtime: pl.DataFrame | None, options: AisOptions
) -> pl.DataFrame:
    from seaken.reception.calibration.fit import TooFewReportsError, fit_station_calibration
    from seaken.reception.labeling.inferred_labels import infer_hourly_labels, list_received_cells
    from seaken.reception.labeling.transmissions import count_transmissions, exclude_outages
    from seaken.reception.models.calibrated import CalibratedModel

    cells, partitions = [], []
    for reports in StationLog(feed, station):
        cells.append(list_received_cells(reports, station))
        partitions.append(count_transmissions(reports, station))
    received, windows = pl.concat(cells), merge_windows(partitions, options)
    if received.is_empty():
        raise SeakenError(_NO_REPORT_IN_AREA)
    try:
        model = fit_station_calibration(windows, station, downtime=downtime)
    except TooFewReportsError:
        log.warning("the log is too short to calibrate: the station file's settings stand in")
        model = CalibratedModel.from_physics(station)
    windows = exclude_outages(windows, downtime)
    labels = infer_hourly_labels(received, windows, station, model.predict_probability)
    tracked, imputed = (labels.filter(evidence=name).height for name in ("track", "imputed"))
    log.info(
        f"with no reference, {tracked:,} missed cells are inferred from tracks, and {imputed:,} "
        "are imputed for ships that were never received"
    )
    return labels


def _check_labels(labels: pl.DataFrame, observations: Observations) -> None:
    if not observations.report_counts["used"]:
        raise SeakenError(_NO_REPORT_IN_AREA)
    referenced = observations.cells.filter(pl.col("reference_minutes") > 0)
    if referenced.is_empty():
        raise SeakenError(
            "missed vessels cannot be identified: the other stations and the reference "
            "have no Class A report in its area"
        )
    if labels.is_empty() or referenced.join(observations.activity, on="hour").is_empty():
        spans = [
            " to ".join(f"{hour:%Y-%m-%d %H:%M}" for hour in table["hour"].sort()[[0, -1]])
            for table in (observations.activity, referenced)
            if table.height
        ]
        raise SeakenError(
            "missed vessels cannot be identified: the station was not receiving when the other "
            f"reports were made ({' against '.join(spans)} UTC). Check the dates and --timezone"
        )
