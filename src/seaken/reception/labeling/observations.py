"""Per-cell reception counts from one partition of AIS data. Partitions merge in any order."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date
from typing import Self

import polars as pl

from seaken.ais.schema import TIME
from seaken.geo.grid import Grid
from seaken.geo.station import Station
from seaken.reception.labeling.outages import merge_activity
from seaken.reception.labeling.plausibility import (
    CELL,
    IS_DIRECT,
    filter_plausible_reports,
    is_class_b,
    is_far_inland,
    is_inside,
)

REFERENCE = "(reference)"
"""The `station` of reports that come from a reference feed."""

MOVING_KN = 2.0
SHARED_PERIOD = "10m"
MIN_SHARED_REPORTS = 30
MIN_DUPLICATE_FRACTION = 0.05
MERGE_ABOVE_ROWS = 2_000_000

HOUR = pl.col("time").dt.truncate("1h").alias("hour")
MINUTE_BIT = pl.lit(2, pl.UInt64).pow(pl.col("time").dt.minute().cast(pl.UInt32))
_CELL_TOTALS = (
    pl.sum("received", "tracked", "confirmed", "in_network"),
    pl.col("reference_minutes").bitwise_or(),
)

CELL_SCHEMA = pl.Schema(
    {
        "hour": TIME,
        "row": pl.Int32(),
        "column": pl.Int32(),
        "received": pl.UInt32(),
        "tracked": pl.UInt32(),
        "confirmed": pl.UInt32(),
        "in_network": pl.UInt32(),
        "reference_minutes": pl.UInt64(),
    }
)
"""`received`: vessels that the station received. `tracked`: those with a non-isolated report.
`confirmed`: those that another source also reported in the cell. `in_network`: vessels that another
station of the station's own feed reported. `reference_minutes`: one bit per minute in which another
source reported any vessel in the cell.
"""

ACTIVITY_SCHEMA = pl.Schema({"hour": TIME, "minutes": pl.UInt64()})
"""One bit per minute in which the station received any report."""


@dataclass(frozen=True)
class Duplication:
    """Evidence of whether a feed keeps every station's copy of a message."""

    shared_counts: Counter[date] = field(default_factory=Counter)
    """By day, reports of moving vessels that two named stations received in a `SHARED_PERIOD`."""
    duplicate_counts: Counter[date] = field(default_factory=Counter)
    """The subset of those that the feed also has from another station."""

    def __add__(self, other: Duplication) -> Duplication:
        return Duplication(
            self.shared_counts + other.shared_counts, self.duplicate_counts + other.duplicate_counts
        )

    def is_deduplicated(self, time: pl.Expr) -> pl.Expr:
        """Return whether the feed lacks the copies on the day of `time`, or as a whole."""

        def lacks_duplicates(shared: int, duplicates: int) -> bool:
            return shared >= MIN_SHARED_REPORTS and duplicates < MIN_DUPLICATE_FRACTION * shared

        shared, duplicates = self.shared_counts, self.duplicate_counts
        days = pl.Series(
            [d for d in shared if lacks_duplicates(shared[d], duplicates[d])], dtype=pl.Date
        )
        return time.dt.date().is_in(days.implode()) | lacks_duplicates(
            shared.total(), duplicates.total()
        )


@dataclass
class Observations:
    cells: pl.DataFrame = field(default_factory=CELL_SCHEMA.to_frame)
    activity: pl.DataFrame = field(default_factory=ACTIVITY_SCHEMA.to_frame)
    report_counts: Counter[str] = field(default_factory=Counter)
    """Counts of the reports used, and of those excluded by reason."""
    duplication: Duplication = field(default_factory=Duplication)

    @classmethod
    def from_partitions(cls, partitions: Iterable[Observations]) -> Self:
        """Merge `partitions`, in memory proportional to the label count, not the report count."""
        merged, limit = cls(), MERGE_ABOVE_ROWS
        for partition in partitions:
            merged.cells.vstack(partition.cells, in_place=True)
            merged.activity.vstack(partition.activity, in_place=True)
            merged.report_counts += partition.report_counts
            merged.duplication += partition.duplication
            if merged.cells.height > limit:
                merged._merge_rows()
                limit = max(limit, 2 * merged.cells.height)
        merged._merge_rows()
        return merged

    def _merge_rows(self) -> None:
        self.cells = self.cells.group_by("hour", *CELL).agg(*_CELL_TOTALS)
        self.activity = merge_activity([self.activity])


def collect_observations(reports: pl.DataFrame, station: Station) -> Observations:
    """Aggregate one partition of reports (by vessel, by time, or both).

    Rows whose `station` is `station.id` are the station's own; all others are reference positions.
    """
    reports = reports.with_columns(own=pl.col("station").eq_missing(station.id))
    activity = compute_activity(reports["time"].filter(reports["own"] & ~reports["own_ship"]))
    usable, counts = _filter_usable_reports(reports, station.grid)
    own = pl.col("own")
    cells = (
        usable.with_columns(
            HOUR,
            tracked=own & ~pl.col("isolated"),
            in_network=~own & pl.col("station").ne_missing(REFERENCE),
            reference_minutes=MINUTE_BIT * (~own).cast(pl.UInt64),
        )
        .group_by("hour", *CELL, "mmsi")
        .agg(
            pl.any("tracked", "in_network"),
            pl.col("reference_minutes").bitwise_or(),
            received=own.any(),
        )
        .with_columns(confirmed=pl.col("received") & (pl.col("reference_minutes") > 0))
        .group_by("hour", *CELL)
        .agg(_CELL_TOTALS)
    )
    return Observations(cells.cast(CELL_SCHEMA), activity, counts, count_duplicates(usable))


def _filter_usable_reports(reports: pl.DataFrame, grid: Grid) -> tuple[pl.DataFrame, Counter[str]]:
    """Return the plausible, direct Class A reports in the area, and counts by exclusion reason."""
    usable = filter_plausible_reports(reports)
    counts = Counter({"impossible jump": reports.height - usable.height})
    for reason, keep in {
        "repeated, own ship or long range": IS_DIRECT,
        "Class B": ~is_class_b(usable),
        "outside the area": is_inside(grid, pl.col("row"), pl.col("column")),
        "alone and far inland": ~pl.struct("lat", "lon", "isolated").map_batches(
            _is_isolated_inland, pl.Boolean
        ),
    }.items():
        row_count, usable = usable.height, usable.filter(keep)
        counts[reason] = row_count - usable.height
    counts["used"] = usable.height
    return usable, counts


def _is_isolated_inland(positions: pl.Series) -> pl.Series:
    """Flag isolated positions far inland. River vessels pass, because they have tracks."""
    lat, lon, isolated = (column.to_numpy() for column in positions.struct.unnest())
    return pl.Series(is_far_inland(lat, lon, isolated))


def count_duplicates(reports: pl.DataFrame) -> Duplication:
    """Compare the copies of moving vessels' `reports` from different named stations."""
    is_named = pl.col("station") != REFERENCE
    if reports.select(pl.col("station").filter(is_named).n_unique()).item() < 2:
        return Duplication()
    moving = reports.select("mmsi", "time", "lat", "lon", "sog", "station")
    moving = moving.filter(pl.col("sog") >= MOVING_KN, is_named)
    is_shared = pl.col("station").n_unique() > 1
    shared = moving.filter(is_shared.over("mmsi", pl.col("time").dt.truncate(SHARED_PERIOD)))
    duplicates = shared.filter(is_shared.over("mmsi", "lat", "lon", pl.col("time").dt.date()))
    days = (rows["time"].dt.date().value_counts() for rows in (shared, duplicates))
    return Duplication(*(Counter(dict(counts.iter_rows())) for counts in days))


def compute_activity(times: pl.Series) -> pl.DataFrame:
    """Return the minutes of `times`, as `ACTIVITY_SCHEMA`."""
    minutes = times.dt.truncate("1m").unique().to_frame("time")
    return minutes.group_by(HOUR).agg(minutes=MINUTE_BIT.bitwise_or()).cast(ACTIVITY_SCHEMA)
