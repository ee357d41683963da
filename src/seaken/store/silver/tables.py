"""Silver's tables, and the query type that both backends accept."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from typing import Literal, NamedTuple

import polars as pl

from seaken.ais import schema
from seaken.geo.box import Box

DEFAULT_FEED = "default"
UNDATED = datetime(1970, 1, 1, tzinfo=UTC)
"""The `time` stored for static data that has no timestamp."""
CHUNK_ROWS = 1_000_000
"""The approximate maximum row count in memory, or in one file."""


class Table(NamedTuple):
    name: str
    schema: pl.Schema
    period: Literal["day", "month"] | None = None
    """The partition column. Tables with a period have `time` and `mmsi`."""

    def truncate_to_period(self, time: pl.Expr) -> pl.Expr:
        """Return the first day of each time's period."""
        return time.dt.date().dt.month_start() if self.period == "month" else time.dt.date()


def _add_feed_column(columns: Mapping[str, pl.DataType]) -> pl.Schema:
    return pl.Schema({**columns, "feed": pl.String()})


_LIVE = {"is_live": pl.Boolean()}
"""Whether the row came from `listen`. Null in rows of format 1."""
ANNOTATIONS = ("signal_dbm", "slot_timeout", "slot_offset", "vessel_id", "is_live")
"""Columns that do not identify a row: rows that differ only in these are duplicates."""

REPORTS = Table("reports", _add_feed_column({**schema.REPORTS, **_LIVE}), "day")
OTHERS = Table("others", _add_feed_column({**schema.OTHERS, **_LIVE}), "day")
VESSELS = Table("vessels", _add_feed_column(schema.VESSELS), "month")
VOYAGE_HISTORY = Table("voyage_history", _add_feed_column(schema.VOYAGE_HISTORY), "day")
REJECTED = Table("rejected", _add_feed_column({"log": pl.String(), **schema.REJECTED}))
RECEIPTS = Table("receipts", _add_feed_column({"segment": pl.String(), "receipt": pl.String()}))

DECODED_TABLES = (REPORTS, OTHERS, VESSELS, VOYAGE_HISTORY, REJECTED)
"""The tables that a `Batch` fills, named as its fields."""
ALL_TABLES = (*DECODED_TABLES, RECEIPTS)


@dataclass(frozen=True)
class Query:
    """Selects rows in [`start`, `end`), inside `box`, with `allowed_values` by column name."""

    start: datetime | None = None
    end: datetime | None = None
    box: Box | None = None
    allowed_values: Mapping[str, Sequence[int] | Sequence[str]] = field(default_factory=dict)
    line_range: tuple[int, int] | None = None
    """For rejected lines, the inclusive range of line numbers."""

    def limit_to_times(self, times: pl.Series) -> Query:
        """Return this query, limited to the interval that the non-empty `times` span."""
        start, last = (
            times.to_frame("time").select(first=pl.min("time"), last=pl.max("time")).row(0)
        )
        return replace(self, start=start, end=last + timedelta(microseconds=1))

    def get_ranges(self) -> dict[str, tuple[float, float]]:
        """Return inclusive bounds by column, for skipping files and row groups."""
        ranges: dict[str, tuple[float, float]] = (
            {"line": self.line_range} if self.line_range else {}
        )
        if self.box:
            ranges["lat"] = self.box.south, self.box.north
            west, east = self.box.west, self.box.east
            if -180 < west <= east < 180:
                ranges["lon"] = west - 1e-9, east + 1e-9
        if mmsis := [int(mmsi) for mmsi in self.allowed_values.get("mmsi", ())]:
            ranges["mmsi"] = min(mmsis), max(mmsis)
        return ranges

    def to_predicate(self) -> pl.Expr:
        terms = [pl.col(name).is_between(*bounds) for name, bounds in self.get_ranges().items()]
        terms += [pl.col(name).is_in(list(values)) for name, values in self.allowed_values.items()]
        if self.start:
            terms.append(pl.col("time") >= self.start)
        if self.end:
            terms.append(pl.col("time") < self.end)
        if self.box:
            terms.append(self.box.contains(pl.col("lat"), pl.col("lon")))
        return pl.all_horizontal(terms) if terms else pl.lit(True)
