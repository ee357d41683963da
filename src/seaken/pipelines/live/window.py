"""A bounded buffer of reports, downsampled only as far as its row limit requires."""

from collections.abc import Iterator
from datetime import datetime

import polars as pl

from seaken.ais.identity import DISTRESS_BEACON
from seaken.ais.schema import OTHERS, REPORTS, VESSELS, Batch, merge_vessels

MAX_REPORTS = 1_000_000
INTERVALS_S = (0, 10, 30, 60, 120, 180, 300)
"""The downsampling levels. 0 removes duplicates only."""
CELLS_PER_DEGREE = 20
"""Downsampling keeps one report per interval and cell, so that it retains a jump."""
PARTITION_ROWS = 150_000
MAX_CHUNKS = 64
MAX_VESSELS, MAX_BEACON_ROWS = 200_000, 50_000


class ReportWindow:
    """Reports, their vessels' static data and distress beacons.

    One thread adds to the window. Its tables are replaced, never mutated, so others may read them.

    Attributes:
        interval_s: The current level of `INTERVALS_S`.
    """

    def __init__(self) -> None:
        self._compacted, self._recent = REPORTS.to_frame(), REPORTS.to_frame()
        self._vessels, self.beacons = VESSELS.to_frame(), OTHERS.to_frame()
        self._unmerged: list[pl.DataFrame] = []
        self._level = 0

    @property
    def interval_s(self) -> int:
        return INTERVALS_S[self._level]

    @property
    def reports(self) -> pl.DataFrame:
        return pl.concat([self._compacted, self._recent])

    @property
    def vessels(self) -> pl.DataFrame:
        unmerged = list(self._unmerged)
        return merge_vessels([self._vessels, *unmerged]) if unmerged else self._vessels

    def add_batch(self, batch: Batch) -> None:
        if len(batch.vessels):
            self._unmerged.append(batch.vessels)
        if len(batch.others) and len(beacons := batch.others.filter(kind=DISTRESS_BEACON)):
            self.beacons = pl.concat([self.beacons, beacons], rechunk=True).tail(MAX_BEACON_ROWS)
        if len(batch.reports):
            rechunk = self._recent.n_chunks() >= MAX_CHUNKS
            self._recent = pl.concat([self._recent, batch.reports], rechunk=rechunk)
        if len(self._recent) > MAX_REPORTS // 2 or len(self._unmerged) > 100 * MAX_CHUNKS:
            self.compact_tables()

    def compact_tables(self, since: datetime | None = None) -> None:
        """Drop the rows up to `since`, and downsample uniformly to at most `MAX_REPORTS`."""
        is_recent = pl.lit(True) if since is None else pl.col("time") > since
        if len(self._compacted) < MAX_REPORTS // 5:
            self._level = max(self._level - 1, 0)
        reports = _downsample_reports(self.reports, self.interval_s, is_recent)
        while len(reports) > MAX_REPORTS and self._level < len(INTERVALS_S) - 1:
            self._level += 1
            reports = _downsample_reports(reports, self.interval_s, is_recent)
        self._compacted, self._recent = reports.tail(MAX_REPORTS).rechunk(), reports.clear()
        is_received = pl.col("mmsi").is_in(reports["mmsi"].unique().implode())
        self._vessels = self.vessels.filter(is_received | is_recent).tail(MAX_VESSELS)
        self._unmerged = []
        self.beacons = self.beacons.filter(is_recent)


def iter_partitions(reports: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """Yield all reports of some MMSIs at a time, about `PARTITION_ROWS` rows in each."""
    partition_count = -(-len(reports) // PARTITION_ROWS)
    indices = reports["mmsi"].hash() % max(partition_count, 1)
    for index in range(partition_count):
        if len(partition := reports.filter(indices == index)):
            yield partition


def _downsample_reports(reports: pl.DataFrame, interval_s: int, condition: pl.Expr) -> pl.DataFrame:
    slot = pl.col("time").dt.epoch("s") // interval_s if interval_s else pl.col("time")
    position = (pl.col("lat", "lon") * CELLS_PER_DEGREE).floor() if interval_s else ["lat", "lon"]
    keys = reports.select("mmsi", "station", slot).hstack(reports.select(position)).hash_rows()
    return reports.filter(keys.is_first_distinct(), condition)
