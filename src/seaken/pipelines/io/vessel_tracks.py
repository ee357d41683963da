"""Cleaned tracks from any AIS input, one MMSI partition at a time."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Unpack

import polars as pl

from seaken.pipelines.execution.mmsi_partitioning import partition_by_mmsi
from seaken.pipelines.io.ais_options import AisInput, AisOptions
from seaken.pipelines.io.ais_reader import AisReader
from seaken.tracks.clean import Tracks, clean_tracks

log = logging.getLogger(__name__)

_REJECTION_REASONS = {"copy": "copy of another report", "jump": "impossible jump"}


def count_rejected(tracks: Tracks) -> dict[str, int]:
    """Count the reports that track cleaning rejected, by user-facing rejection reason."""
    counts = tracks.excluded["reason"].value_counts().sort("reason")
    return {_REJECTION_REASONS[reason]: row_count for reason, row_count in counts.iter_rows()}


@dataclass
class VesselTracks:
    """Iterate once for tracks, in order of MMSI. The counts are logged at the end."""

    reader: AisReader
    partitions: Iterator[pl.DataFrame]

    @property
    def vessels(self) -> pl.DataFrame:
        return self.reader.vessels

    def __iter__(self) -> Iterator[Tracks]:
        has_reports = False
        for tracks in map(clean_tracks, self.partitions):
            for reason, row_count in count_rejected(tracks).items():
                self.reader.counts.set_aside(reason, row_count)
            if len(tracks.reports):
                has_reports = True
                yield tracks
        if not has_reports:
            raise self.reader.nothing_usable()
        log.info("%s", self.reader.counts)


@contextmanager
def open_vessel_tracks(
    ais: AisInput, *, keep_columns: bool = False, **options: Unpack[AisOptions]
) -> Iterator[VesselTracks]:
    """Read and partition the entire input, spilling to disk what does not fit in memory.

    Args:
        keep_columns: Whether the reports keep the input's columns that are not AIS fields.
    """
    reader = AisReader(ais, keep_columns=keep_columns, **options)
    has_time = pl.col("time").is_not_null()
    with partition_by_mmsi(
        reader.keep(batch.reports, has_time, "no time") for batch in reader.batches()
    ) as partitions:
        yield VesselTracks(reader, partitions)
