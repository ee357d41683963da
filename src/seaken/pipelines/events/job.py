"""What every events command shares: its input, zones, partitions, page and output."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import polars as pl

from seaken.ais.identifiers import add_vessel_ids
from seaken.events.zones import Zone, ZoneSource, read_zones
from seaken.files import PathLike
from seaken.pipelines.behavior.classified_tracks import Model, open_classified_tracks
from seaken.pipelines.execution.track_mapping import open_track_mapper
from seaken.pipelines.io.ais_options import AisInput, AisOptions
from seaken.pipelines.io.ais_reader import AisReader
from seaken.pipelines.io.input_names import format_input_names
from seaken.report.page import Section, check_page_path, write_page
from seaken.report.tracks import POINT_SCHEMA, TrackSample
from seaken.tabular.geometry_column import GEOMETRY, add_point_geometry
from seaken.tabular.write import SPATIAL_SUFFIXES, write_table
from seaken.tracks.clean import Tracks

log = logging.getLogger(__name__)

type PartitionFunction[Result] = Callable[[pl.DataFrame], Result]


@dataclass
class EventJob:
    """An input that has been read and partitioned by vessel. Call `map_partitions` once."""

    reader: AisReader
    map_source: Callable[[PartitionFunction], Iterator]
    zones: Sequence[Zone]
    report: PathLike | None
    input_names: str
    tracks: TrackSample
    """The tracks for the page, which `map_partitions` fills."""

    @property
    def vessels(self) -> pl.DataFrame:
        return self.reader.vessels

    @property
    def voyage_history(self) -> pl.DataFrame:
        return self.reader.voyage_history

    def map_partitions[Result](
        self, function: PartitionFunction[Result], keep_tracks: bool = False
    ) -> Iterator[Result]:
        """Yield `function` of each partition's reports. `keep_tracks` samples them for a page."""
        task = partial(_apply_function, function, keep_tracks and self.report is not None)
        for result, points in self.map_source(task):
            if points is not None:
                self.tracks.add(points)
            yield result

    def finish_table(
        self,
        table: pl.DataFrame,
        title: str,
        build_sections: Callable[[pl.DataFrame], list[Section]],
    ) -> pl.DataFrame:
        """Log the row count, write the page if one was requested, and return the final table."""
        table = add_vessel_ids(table, self.vessels)
        log.info("%s: %s", title.lower(), f"{table.height:,}")
        if self.report is not None:
            write_page(self.report, title, build_sections(table), subtitle=self.input_names)
        return table


@contextmanager
def open_event_job(
    ais: AisInput,
    zones: ZoneSource | None,
    model: Model | None,
    report: PathLike | None,
    scheduler: str | None,
    options: AisOptions,
    buffer_m: float | None = None,
) -> Iterator[EventJob]:
    """Check the arguments and read the input. Its reports are classified unless `model` is None."""
    if report is not None:
        check_page_path(report)
    job = partial(
        EventJob,
        zones=() if zones is None else read_zones(zones, buffer_m),
        report=report,
        input_names=format_input_names(ais, max_count=3),
        tracks=TrackSample(),
    )
    if model is None:
        with open_track_mapper(ais, scheduler, **options) as mapper:
            yield job(mapper.reader, lambda task: mapper.map_tracks(partial(_pass_reports, task)))
    else:
        with open_classified_tracks(ais, model, scheduler, **options) as classified:
            yield job(classified.source.reader, classified.map_partitions)


def write_events(table: pl.DataFrame, output: PathLike | None) -> None:
    """Write events with their geometry in a spatial format, and without it in any other."""
    if output is not None and Path(output).suffix.lower() in SPATIAL_SUFFIXES:
        write_table(add_point_geometry(table), output)
    else:
        write_table(table.drop(GEOMETRY, strict=False), output)


def _apply_function[Result](
    function: PartitionFunction[Result], keep_tracks: bool, reports: pl.DataFrame
) -> tuple[Result, pl.DataFrame | None]:
    points = (
        reports.with_columns(behavior=pl.lit("unknown")).select(POINT_SCHEMA.names())
        if keep_tracks
        else None
    )
    return function(reports), points


def _pass_reports[Result](function: PartitionFunction[Result], tracks: Tracks) -> Result:
    return function(tracks.reports)
