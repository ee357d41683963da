"""Adding any number of rows to silver, in any order, in bounded memory and linear time."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import polars as pl

from seaken.ais.schema import Batch
from seaken.store.bronze.feeds import FeedSettings
from seaken.store.silver.base import Silver, add_rows, deduplicate_rows, remove_rows
from seaken.store.silver.tables import (
    CHUNK_ROWS,
    DECODED_TABLES,
    REJECTED,
    REPORTS,
    UNDATED,
    VESSELS,
    VOYAGE_HISTORY,
    Table,
)
from seaken.tabular.external_sort import ExternalSorter

_FREE_TEXT_COLUMNS = ("text", "name", "call_sign", "destination", "station", "vessel_id")


def to_silver_rows(batch: Batch, table: Table, feed: str, log: str, is_live: bool) -> pl.DataFrame:
    """Return the rows of `batch` for `table`, with NUL replaced: PostgreSQL cannot store it."""
    rows: pl.DataFrame = batch.vessels if table is VOYAGE_HISTORY else getattr(batch, table.name)
    if rows.is_empty():
        return rows
    if table is VOYAGE_HISTORY:
        has_value = pl.col("draught_m").is_not_null() | pl.col("destination").is_not_null()
        rows = rows.filter(has_value, pl.col("time") != UNDATED)
    rows = rows.with_columns(feed=pl.lit(feed), log=pl.lit(log), is_live=is_live)
    rows = rows.select(table.schema.names())
    if names := [n for n in _FREE_TEXT_COLUMNS if n in table.schema and _has_nul(rows[n])]:
        rows = rows.with_columns(pl.col(names).str.replace_all("\0", "\ufffd", literal=True))
    return rows


def _has_nul(text: pl.Series) -> bool:
    return text.null_count() < len(text) and text.str.contains("\0", literal=True).any()


class Loader:
    """Buffers one feed's rows, then writes them partitioned by time.

    Each file then covers a short time range, so a query or a duplicate search opens few files.
    """

    def __init__(self, silver: Silver, settings: FeedSettings) -> None:
        self._silver, self._feed, self._settings = silver, settings.feed, settings
        self._sorters = {table.name: _create_sorter(table, settings) for table in DECODED_TABLES}
        self._retracted = {table.name: table.schema.to_frame() for table in DECODED_TABLES}
        self.input_counts = dict.fromkeys(self._sorters, 0)
        self.added_counts = dict.fromkeys(self._sorters, 0)

    def retract_batch(self, batch: Batch, log: str) -> None:
        """Schedule rows for removal, unless a later `add_batch` contains them again."""
        for table in DECODED_TABLES:
            if (rows := to_silver_rows(batch, table, self._feed, log, False)).height:
                self._retracted[table.name] = pl.concat([self._retracted[table.name], rows])

    def add_batch(self, batch: Batch, log: str, is_live: bool = False) -> None:
        for table in DECODED_TABLES:
            if (rows := to_silver_rows(batch, table, self._feed, log, is_live)).is_empty():
                continue
            self.input_counts[table.name] += rows.height
            if (retracted := self._retracted[table.name]).height:
                self._retracted[table.name] = _subtract_rows(retracted, rows)
            self._sorters[table.name].add_rows(rows)

    def flush(self) -> None:
        """Write the reports, and meanwhile the smaller tables on a second thread."""
        with ThreadPoolExecutor(1) as pool:
            others = pool.map(self._flush_table, (t for t in DECODED_TABLES if t is not REPORTS))
            self._flush_table(REPORTS)
            list(others)

    def _flush_table(self, table: Table) -> None:
        remove_rows(self._silver, table, self._retracted[table.name])
        partitions = self._sorters[table.name].iter_partitions(CHUNK_ROWS)
        if table is REJECTED:  # line 0 means unknown, and would widen the conflict scope
            is_unknown = pl.col("line") == 0
            partitions = (group for p in partitions for _, group in p.group_by(is_unknown))
        for rows in partitions:
            self.added_counts[table.name] += add_rows(self._silver, table, rows, self._settings)

    def close(self) -> None:
        for sorter in self._sorters.values():
            sorter.close()


def _create_sorter(table: Table, settings: FeedSettings) -> ExternalSorter:
    """Return a sorter by minute, or by 1,000 lines: coarse keys keep its row counts small."""
    key = pl.col("time").dt.epoch() // 60_000_000 if table.period else pl.col("line") // 1000
    deduplicate = partial(deduplicate_rows, table, feed=settings)
    return ExternalSorter(
        key.fill_null(0),
        max_buffer_rows=CHUNK_ROWS if table is REPORTS else CHUNK_ROWS // 2,
        reduce_run=deduplicate if settings.thin_s or table in (VESSELS, VOYAGE_HISTORY) else None,
    )


def _subtract_rows(small: pl.DataFrame, large: pl.DataFrame) -> pl.DataFrame:
    """Return the rows of `small` that are not in `large`."""
    key_column = "mmsi" if "mmsi" in small.columns else "line"
    candidates = large.filter(pl.col(key_column).is_in(small[key_column].implode()))
    return small.join(candidates, on=small.columns, how="anti", nulls_equal=True)
