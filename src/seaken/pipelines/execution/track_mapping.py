"""Applying a function to each partition of cleaned tracks, in this process or on Dask workers."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, Unpack

import polars as pl

from seaken.ais.identity import DISTRESS_BEACON
from seaken.ais.schema import OTHERS
from seaken.pipelines.execution.cluster import map_tasks
from seaken.pipelines.execution.mmsi_partitioning import partition_by_mmsi
from seaken.pipelines.execution.prefetch import prefetch_items
from seaken.pipelines.io.ais_options import AisInput, AisOptions
from seaken.pipelines.io.ais_reader import AisReader
from seaken.pipelines.io.vessel_tracks import VesselTracks, count_rejected
from seaken.tracks.clean import Tracks, clean_tracks

log = logging.getLogger(__name__)

type PartitionMap = Callable[[Callable[[pl.DataFrame], Any]], Iterator[Any]]
"""Applies a function to each partition of reports, and yields the results in order of MMSI."""


@dataclass
class TrackMapper:
    """The tracks of an input that has been read entirely. Call `map_tracks` once."""

    reader: AisReader
    others: pl.DataFrame
    """The positions of distress beacons."""
    partitions: Iterator[pl.DataFrame] | PartitionMap
    """The partitions themselves, if they are processed in this process."""

    @property
    def vessels(self) -> pl.DataFrame:
        return self.reader.vessels

    @property
    def voyage_history(self) -> pl.DataFrame:
        return self.reader.voyage_history

    def map_tracks[Result](self, function: Callable[[Tracks], Result]) -> Iterator[Result]:
        """Yield the result of `function` for each partition, and then log the counts."""
        if not callable(self.partitions):
            yield from map(function, prefetch_items(VesselTracks(self.reader, self.partitions)))
            return
        has_reports = False
        for rejected, results in self.partitions(partial(_clean_and_apply, function)):
            for reason, row_count in rejected.items():
                self.reader.counts.set_aside(reason, row_count)
            has_reports |= bool(results)
            yield from results
        if not has_reports:
            raise self.reader.nothing_usable()
        log.info("%s", self.reader.counts)


@contextmanager
def open_track_mapper(
    ais: AisInput,
    scheduler: str | None = None,
    *,
    keep_columns: bool = False,
    **options: Unpack[AisOptions],
) -> Iterator[TrackMapper]:
    """Read and partition the entire input. The partitions do not depend on `scheduler`.

    With `scheduler`, the workers read files or a store and exchange the rows among themselves.
    This process reads any other input, and sends the partitions to them.

    Args:
        keep_columns: Whether the reports keep the input's columns that are not AIS fields.
    """
    reader = AisReader(ais, keep_columns=keep_columns, **options)
    if scheduler and not keep_columns:
        from seaken.pipelines.execution.shuffle import plan_reads, shuffle_reports

        if reads := plan_reads(ais, options):
            with shuffle_reports(reader, reads, scheduler) as (beacons, map_partitions):
                yield TrackMapper(reader, beacons, map_partitions)
            return
    beacon_frames = [OTHERS.to_frame()]

    def iter_reports() -> Iterator[pl.DataFrame]:
        for batch in reader.batches():
            beacon_frames.append(batch.others.filter(kind=DISTRESS_BEACON))
            yield reader.keep(batch.reports, pl.col("time").is_not_null(), "no time")

    with partition_by_mmsi(iter_reports()) as partitions:
        send = partial(map_tasks, items=partitions, scheduler=scheduler)
        yield TrackMapper(reader, pl.concat(beacon_frames), send if scheduler else partitions)


def _clean_and_apply[Result](
    function: Callable[[Tracks], Result], reports: pl.DataFrame
) -> tuple[dict[str, int], list[Result]]:
    """Return the counts of rejected reports, and the result if any report remains."""
    tracks = clean_tracks(reports)
    return count_rejected(tracks), [function(tracks)] if len(tracks.reports) else []
