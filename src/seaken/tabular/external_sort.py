"""An external distribution sort: any number of rows, partitioned by key in bounded memory."""

import io
import os
import tempfile
from collections.abc import Callable, Iterator
from typing import NamedTuple

import polars as pl

BLOCK_ROWS = 32_768


class _Block(NamedTuple):
    """A slice of a sorted run, stored as Parquet in the temporary file."""

    min_key: int
    max_key: int
    offset: int
    size: int


class ExternalSorter:
    """Buffers rows, and spills the excess as sorted runs to one temporary file.

    The file has no name, so a killed process leaves nothing behind. Call `close` to release it.

    Args:
        key: An integer expression without nulls. One row count per distinct key stays in memory.
        max_buffer_rows: The buffer size at which rows are spilled.
        reduce_run: Applied to each run before it is spilled, for example to drop duplicates.
    """

    def __init__(
        self,
        key: pl.Expr,
        max_buffer_rows: int,
        reduce_run: Callable[[pl.DataFrame], pl.DataFrame] | None = None,
    ) -> None:
        self._key = key.cast(pl.Int64).alias("key")
        self._max_buffer_rows, self._reduce_run = max_buffer_rows, reduce_run
        self._buffer: list[pl.DataFrame] = []
        self._buffer_rows = 0
        self._all_columns = pl.DataFrame()
        self._blocks: list[_Block] = []
        self._spilled_counts = pl.DataFrame(schema={"key": pl.Int64, "count": pl.Int64})
        self._file = tempfile.SpooledTemporaryFile(max_size=1)  # noqa: SIM115

    def add_rows(self, rows: pl.DataFrame) -> None:
        """Add `rows`. Every partition has the columns of all the frames that were added."""
        if rows.schema != self._all_columns.schema:
            self._all_columns = self._concat_rows([rows.clear()])
        if self._buffer_rows >= self._max_buffer_rows:
            frame_count = len(self._buffer) // 2 + 1  # only half: sorting copies the rows
            self._spill_run(self._concat_rows(self._buffer[:frame_count]))
            del self._buffer[:frame_count]
            self._buffer_rows = sum(map(len, self._buffer))
        self._buffer.append(rows)
        self._buffer_rows += rows.height

    def iter_partitions(self, partition_rows: int) -> Iterator[pl.DataFrame]:
        """Yield disjoint key ranges of about `partition_rows` rows, in ascending order.

        A partition is not sorted internally, but rows with equal keys keep their input order.
        """
        if not self._buffer:
            return
        buffered = self._concat_rows(self._buffer)
        keys = buffered.select(self._key).to_series()
        partition = (pl.col("count").cum_sum() // partition_rows).alias("partition")
        counts = self._merge_counts(keys).group_by(partition, maintain_order=True)
        for _, low, high in counts.agg(low=pl.min("key"), high=pl.max("key")).iter_rows():
            spilled = self._read_spilled(low, high)
            yield self._concat_rows([*spilled, buffered.filter(keys.is_between(low, high))])

    def close(self) -> None:
        self._file.close()

    def _concat_rows(self, frames: list[pl.DataFrame]) -> pl.DataFrame:
        if all(frame.schema == self._all_columns.schema for frame in frames):
            return pl.concat(frames)
        return pl.concat([self._all_columns, *frames], how="diagonal_relaxed")

    def _merge_counts(self, keys: pl.Series) -> pl.DataFrame:
        """Return the row count per key of the spilled runs plus `keys`, sorted by key."""
        counts = pl.concat([self._spilled_counts, keys.value_counts().cast(pl.Int64)])
        return counts.group_by("key").sum().sort("key")

    def _spill_run(self, rows: pl.DataFrame) -> None:
        rows = self._reduce_run(rows) if self._reduce_run else rows
        keys = rows.select(self._key).to_series()
        if not keys.is_sorted():
            rows, keys = rows.sort(self._key, maintain_order=True), keys.sort()
        self._spilled_counts = self._merge_counts(keys)
        for start in range(0, rows.height, BLOCK_ROWS):
            block = rows.slice(start, BLOCK_ROWS)
            data = io.BytesIO()  # so that a full disk raises OSError, not a Polars error
            block.write_parquet(data, compression="lz4", statistics=False)
            offset = self._file.seek(0, os.SEEK_END)
            size = self._file.write(data.getbuffer())
            self._blocks.append(_Block(keys[start], keys[start + len(block) - 1], offset, size))

    def _read_spilled(self, low: int, high: int) -> Iterator[pl.DataFrame]:
        for block in self._blocks:
            if block.min_key <= high and low <= block.max_key:
                self._file.seek(block.offset)
                rows = pl.read_parquet(self._file.read(block.size))
                yield rows.filter(self._key.is_between(low, high))
