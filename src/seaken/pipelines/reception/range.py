"""Observed reception range, from a station's log only."""

from typing import Unpack

import polars as pl

from seaken.files import PathLike
from seaken.geo.station import Station, load_station
from seaken.pipelines.io.ais_options import AisInput, AisOptions
from seaken.pipelines.io.output_validation import select_figure_paths
from seaken.pipelines.io.station_feed import open_station_feed
from seaken.pipelines.reception.station_log import read_store_metadata
from seaken.reception.labeling.observations import compute_activity
from seaken.reception.labeling.outages import list_outages, merge_activity
from seaken.reception.output.observed_range import (
    Ranges,
    collect_range_statistics,
    merge_range_statistics,
    summarize_ranges,
)
from seaken.tabular.write import write_table


def reception_range(
    ais: AisInput, station: Station | PathLike, **options: Unpack[AisOptions]
) -> Ranges:
    """Measure a station's reception range from its log.

    Args:
        ais: The station's log, or a feed that includes the station.
        station: The station or its settings file.
        **options: Reading and filtering options; see `AisOptions`.

    Returns:
        Range and message counts by bearing and by hour, and the furthest vessels.
    """
    return _measure_ranges(ais, load_station(station), options)[0]


def _measure_ranges(
    ais: AisInput, station: Station, options: AisOptions
) -> tuple[Ranges, pl.DataFrame]:
    """Return the range tables and the outages."""
    with open_station_feed(ais, station, **options) as feed:
        statistics = merge_range_statistics(
            collect_range_statistics(reports, station) for reports in feed.partitions
        )
    activity = merge_activity([statistics.activity, compute_activity(feed.other_minutes)])
    outages = list_outages(activity, read_store_metadata(ais, feed.station_aliases).downtime)
    return summarize_ranges(statistics, feed.vessels, outages), outages


def write_reception_range(
    ais: AisInput,
    station: Station | PathLike,
    output: PathLike | None = None,
    report: PathLike | None = None,
    by: str | None = None,
    **options: Unpack[AisOptions],
) -> None:
    """Write `reception_range` as a table (all three, or the one named by `by`), a page, or both."""
    pages = select_figure_paths(output, report, (".html",))
    station = load_station(station)
    ranges, outages = _measure_ranges(ais, station, options)
    if output not in pages:
        write_table(ranges.stacked() if by is None else ranges.table(by), output)
    for page in pages:
        from seaken.report.reception_range import write_range_page

        write_range_page(page, station, *ranges, outages)
