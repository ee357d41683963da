"""Chunks of typed tables: Parquet files and data frames."""

import io
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import polars as pl

from seaken.errors import SeakenError
from seaken.tabular.chunks import CHUNK_ROWS, Chunk, ColumnMatcher, ParsedChunk
from seaken.tabular.decompression import DecompressionLimit, open_seekable
from seaken.tabular.records import flatten_columns

FRAME_NAME = "the frame"
_SMALL_FILE_BYTES = 1 << 20
_MIN_ROW_BYTES = 8


@dataclass(frozen=True)
class FrameFormat:
    schema: pl.Schema

    @property
    def names(self) -> list[str]:
        return self.schema.names()

    def parse_chunk(self, chunk: Chunk, matcher: ColumnMatcher) -> ParsedChunk:
        columns = [
            c.ext.storage() if isinstance(c.dtype, pl.BaseExtension) else c for c in chunk.body
        ]
        table = flatten_columns(pl.DataFrame(columns))
        categoricals = pl.selectors.categorical() | pl.selectors.enum()
        return ParsedChunk(table.with_columns(categoricals.cast(pl.String)), table.columns)


def read_frame_chunks(frame: Any) -> Iterator[Chunk]:
    """Return chunks of a Polars or pandas frame. A named pandas index becomes a column."""
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(frame, pandas.DataFrame):
        frame = _from_pandas(frame)
    if isinstance(frame, pl.DataFrame):
        batches = frame.iter_slices(CHUNK_ROWS)
    elif isinstance(frame, pl.LazyFrame):
        batches = frame.collect_batches(chunk_size=CHUNK_ROWS)
    else:
        raise SeakenError(
            f"expected a path or a Polars or pandas frame, not {type(frame).__name__}"
        )
    return make_frame_chunks(FRAME_NAME, batches, frame.collect_schema())


def _from_pandas(frame: Any) -> pl.DataFrame:
    index_names = [n for n in frame.index.names if n is not None and n not in frame.columns]
    if frame.index.name is None and frame.index.dtype.kind == "M" and "time" not in frame.columns:
        frame, index_names = frame.rename_axis("time"), ["time"]
    if getattr(frame, "crs", None) and not frame.crs.is_geographic:  # GeoPandas
        frame = frame.to_crs(4326)
    columns = {}
    for name, cells in (frame.reset_index(index_names) if index_names else frame).items():
        is_object = cells.dtype == object or cells.dtype.name == "geometry"
        if is_object and not isinstance(next(iter(cells.dropna()), None), bytes):
            cells = cells.astype(object).astype("string")
        columns[str(name)] = _from_pandas_series(cells)
    return pl.DataFrame(columns)


def _from_pandas_series(cells: Any) -> pl.Series:
    """Convert through NumPy: `pl.from_pandas` needs PyArrow, which is 190 MB to install."""
    if getattr(cells.dtype, "tz", None):
        return _from_pandas_series(cells.dt.tz_convert(None)).dt.replace_time_zone("UTC")
    if cells.dtype.kind in "mM":
        return pl.Series(cells.dt.as_unit("us").to_numpy())
    if cells.dtype.kind in "biuf" and not hasattr(cells.dtype, "na_value"):
        return pl.Series(cells.to_numpy(), nan_to_null=True)
    values = cells.astype(object).where(cells.notna(), None).tolist()
    return pl.Series(values, dtype=pl.String if cells.dtype.name in ("str", "string") else None)


def read_parquet_chunks(name: str, stream: io.BufferedReader) -> Iterator[Chunk]:
    with open_seekable(stream) as file:
        try:
            size = file.seek(0, io.SEEK_END)
            file.seek(0)
            scan = pl.scan_parquet(
                file.read() if size < _SMALL_FILE_BYTES else file.name, glob=False
            )
            first_batch = scan.head(CHUNK_ROWS).collect()
            if first_batch.height == CHUNK_ROWS:
                DecompressionLimit(name, size).consume_bytes(
                    _MIN_ROW_BYTES * scan.select(pl.len()).collect().item()
                )
            batches = _iter_slices(scan, first_batch)
            yield from make_frame_chunks(name, batches, first_batch.schema)
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
            cause = str(error).partition("\n")[0]
            raise SeakenError(
                f"{name}: the Parquet file is truncated or corrupt ({cause})"
            ) from None


def _iter_slices(scan: pl.LazyFrame, batch: pl.DataFrame) -> Iterator[pl.DataFrame]:
    start = 0
    while batch.height == CHUNK_ROWS:
        yield batch
        start += CHUNK_ROWS
        batch = scan.slice(start, CHUNK_ROWS).collect()
    yield batch


def make_frame_chunks(
    name: str, batches: Iterator[pl.DataFrame], schema: pl.Schema
) -> Iterator[Chunk]:
    frame_format, first_row = FrameFormat(schema), 1
    for batch in batches:
        if batch.height:
            yield Chunk(
                name, frame_format, batch, batch.height, first_row, is_continuation=first_row > 1
            )
            first_row += batch.height
    if first_row == 1:
        yield Chunk(name, frame_format, schema.to_frame(), 0)
