"""The interface of silver's two backends, and the merge rule for rows.

A table is a set: adding rows is a union, and conflicts (downsampling, a vessel's latest static
data) are resolved by row values alone. Writes are therefore commutative and idempotent.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import UTC, datetime, time, timedelta
from itertools import pairwise
from typing import Protocol

import polars as pl

from seaken.errors import SeakenError
from seaken.store.bronze.feeds import FeedSettings
from seaken.store.silver.duplicates import MAX_CLOCK_OFFSET, mark_kept_rows
from seaken.store.silver.tables import (
    ANNOTATIONS,
    CHUNK_ROWS,
    REJECTED,
    VESSELS,
    VOYAGE_HISTORY,
    Query,
    Table,
)

_DEFAULT_SETTINGS = FeedSettings("")

DiffFunction = Callable[[pl.DataFrame], tuple[pl.DataFrame, pl.DataFrame]]
"""Maps the stored rows to the rows to add and the rows to remove."""


class SilverError(SeakenError):
    """Silver could not be reached, read or written."""


class Silver(Protocol):
    def read_rows(self, table: Table, query: Query) -> pl.DataFrame:
        """Return the matching rows, in arbitrary order."""

    def list_extents(self, table: Table, query: Query) -> pl.DataFrame:
        """Return `first`, `last` and `rows` of time ranges that cover the matching rows."""

    def compute_fingerprints(self, table: Table) -> pl.DataFrame:
        """Return `period`, `rows` and a `checksum` of the times, independent of file layout."""

    def apply_diff(self, table: Table, scope: Query, periods: pl.Series, diff: DiffFunction) -> int:
        """Apply `diff` to the rows in `scope` and `periods` atomically. Return the net growth."""

    def check_table(self, table: Table) -> list[str]:
        """Return a message for each damaged or missing file of the table."""

    def adopt_tables(self, staging_id: str) -> None:
        """Replace each table atomically by that of the staging area, in `ALL_TABLES` order."""

    def list_staging_ids(self) -> list[str]: ...

    def delete_staging(self, staging_id: str) -> None: ...

    def compact_table(self, table: Table, immediate: bool) -> None:
        """Merge small files and delete unused ones. `immediate` skips the grace period."""


def add_rows(
    silver: Silver, table: Table, rows: pl.DataFrame, feed: FeedSettings = _DEFAULT_SETTINGS
) -> int:
    """Add one feed's rows, and return the net change of the table's row count."""
    if rows.is_empty():
        return 0

    def compute_diff(stored: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
        if stored.is_empty():
            return deduplicate_rows(table, rows, feed), stored
        union = pl.concat([stored.with_columns(is_stored=True), rows.with_columns(is_stored=False)])
        union = mark_kept_rows(table, union, feed)
        is_kept, is_stored = pl.col("is_kept"), pl.col("is_stored")
        added, removed = (union.filter(is_kept & ~is_stored), union.filter(~is_kept & is_stored))
        return added.drop("is_kept", "is_stored"), removed.drop("is_kept", "is_stored")

    return silver.apply_diff(table, *_get_conflict_scope(table, rows, feed), compute_diff)


def remove_rows(silver: Silver, table: Table, rows: pl.DataFrame) -> None:
    """Remove one feed's `rows`, whatever their annotations. Ignore those that are not stored."""
    key = [name for name in rows.columns if name not in ANNOTATIONS]

    def compute_diff(stored: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
        return rows.clear(), stored.join(rows, on=key, how="semi", nulls_equal=True)

    if not rows.is_empty():
        silver.apply_diff(table, *_get_conflict_scope(table, rows, _DEFAULT_SETTINGS), compute_diff)


def deduplicate_rows(table: Table, rows: pl.DataFrame, feed: FeedSettings) -> pl.DataFrame:
    """Return the subset of `rows` that an empty silver table would keep."""
    return mark_kept_rows(table, rows, feed).filter("is_kept").drop("is_kept")


def _get_conflict_scope(
    table: Table, rows: pl.DataFrame, feed: FeedSettings
) -> tuple[Query, pl.Series]:
    """Return the query and periods of the stored rows that `rows` could duplicate or replace."""
    key = "mmsi" if table.period else "log" if table is REJECTED else "segment"
    allowed = {"feed": [rows.item(0, "feed")], key: rows[key].unique().to_list()}
    if not table.period:
        lines = rows.select(first=pl.min("line"), last=pl.max("line")) if key == "log" else None
        scope = Query(allowed_values=allowed, line_range=None if lines is None else lines.row(0))
        return scope, pl.Series(dtype=pl.Date)
    periods = rows.select(table.truncate_to_period(pl.col("time")).unique().sort()).to_series()
    if table is VESSELS:
        start, last = (datetime.combine(day, time(), UTC) for day in (periods[0], periods[-1]))
        return Query(start, last + timedelta(days=31), allowed_values=allowed), periods
    start, last = rows.select(first=pl.min("time"), last=pl.max("time")).row(0)
    margin = timedelta(seconds=3600 if table is VOYAGE_HISTORY else feed.thin_s or 0)
    if feed.has_live_input and "is_live" in table.schema:  # a duplicate may lie across midnight
        margin = max(margin, MAX_CLOCK_OFFSET)
        days = [(pl.col("time") + sign * MAX_CLOCK_OFFSET).dt.date() for sign in (-1, 1)]
        periods = pl.concat([rows.select(day.unique()).to_series() for day in days]).unique()
    end = last + margin + timedelta(microseconds=1)
    return Query(start - margin, end, allowed_values=allowed), periods


def split_query_by_extents(
    silver: Silver, table: Table, query: Query, chunk_rows: int
) -> Iterator[Query]:
    """Split `query` into consecutive time ranges of about `chunk_rows` rows."""
    steps = 16
    span = pl.col("last") - pl.col("first")
    weights = (
        silver.list_extents(table, query)
        .join(pl.DataFrame({"step": range(steps)}), how="cross")
        .select(time=pl.col("first") + span / steps * pl.col("step"), rows=pl.col("rows") / steps)
    )
    chunk = (pl.col("rows").cum_sum() - pl.col("rows")) // chunk_rows
    starts = weights.sort("time").filter(chunk.diff() > 0)["time"].unique(maintain_order=True)
    boundaries = [
        start
        for start in starts
        if not (query.start and start <= query.start) and not (query.end and start >= query.end)
    ]
    for start, end in pairwise([query.start, *boundaries, query.end]):
        yield replace(query, start=start, end=end)


def read_in_order(silver: Silver, table: Table, query: Query) -> Iterator[pl.DataFrame]:
    """Yield the matching rows in bounded memory, in an order determined by their values alone."""
    for subquery in split_query_by_extents(silver, table, query, CHUNK_ROWS):
        if (rows := silver.read_rows(table, subquery)).height:
            yield rows.sort(rows.columns)
