"""Deterministic decoding of a segment, from bronze alone."""

import copy
import tempfile
from collections import deque
from collections.abc import Generator, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from seaken.ais.counts import NOT_SHIPS, SHIP_REPORTS
from seaken.ais.schema import REJECTED, Batch
from seaken.errors import SeakenError, prefix_errors
from seaken.store.bronze.segments import Bronze, ReadOptions, Segment
from seaken.store.silver.tables import UNDATED, Query

if TYPE_CHECKING:
    from seaken.ais.nmea.decoder import NmeaDecoder

WARM_UP_LINES = 6000
"""Lines re-decoded before a segment, for its partial line, fragments and last timestamp."""
WARM_UP_LINES_IN_LOCAL_TIME = 500_000
"""Enough to cover the hour that repeats when daylight saving time ends."""
WARM_UP_BYTES_PER_LINE = 1000

COUNT_KEYS = {"reports": SHIP_REPORTS, "others": NOT_SHIPS}
NO_TIME = "no time"
FILTERED = "outside the filters"


class UnreadableInputError(SeakenError):
    """A permanent decoding error: a retry fails at the same point."""


class SegmentDecoder:
    """Decodes one segment.

    The last line of an input may be truncated, and its last messages may lack fragments. Rows that
    depend on the input ending there are therefore separate (`decode_provisional`), and a segment
    that continues the input retracts them (`get_retracted_rows`).
    """

    def __init__(self, bronze: Bronze, segment: Segment) -> None:
        self._bronze, self._segment = bronze, segment
        self._retracted, self._lines_before = Batch(), 0

    def decode_body(self, data: bytes | memoryview | None = None) -> Iterator[Batch]:
        """Yield the rows that more input cannot change. `data` overrides the stored bytes."""
        if self._segment.is_table:
            yield Batch()
            return
        context, had_ended = self._read_context()
        data = self._bronze.read_segment(self._segment.name) if data is None else data
        self._lines_before = self._segment.lines_before - context.count(b"\n")
        self._decoder = create_decoder(self._segment.reading)
        with prefix_errors(self._segment.source, UnreadableInputError):
            if context:
                self._decoder.feed(context)
            if had_ended:
                self._retracted = self._finish_batch(copy.deepcopy(self._decoder).finish())
            yield from map(self._finish_batch, self._decoder.iter_batches(data))

    def decode_provisional(self) -> Iterator[Batch]:
        """Yield the rows that remain after `decode_body`: for a table, all of them."""
        if self._segment.is_table:
            yield from self._decode_table(self._segment)
        else:
            with prefix_errors(self._segment.source, UnreadableInputError):
                yield self._finish_batch(self._decoder.finish())

    def get_retracted_rows(self, is_final: bool) -> Batch:
        """Return an ancestor's provisional rows; for a table, only if this segment `is_final`.

        Valid once `decode_body` has yielded its first batch.
        """
        if self._segment.is_table and is_final:
            ancestor = next(
                (s for s in self._bronze.iter_ancestors(self._segment) if s.is_last), None
            )
            if ancestor and self._bronze.read_segment(ancestor.name)[-1:] != b"\n":
                return self._decode_last_row(ancestor)
        return self._retracted

    def _read_context(self) -> tuple[bytes, bool]:
        """Return the lines before the segment, and whether the input once ended there."""
        import numpy as np

        is_local = self._segment.reading.timezone != "UTC"
        line_limit = WARM_UP_LINES_IN_LOCAL_TIME if is_local else WARM_UP_LINES
        byte_limit = line_limit * WARM_UP_BYTES_PER_LINE
        chunks: deque[memoryview] = deque()
        had_ended = False
        for ancestor in self._bronze.iter_ancestors(self._segment):
            had_ended |= ancestor.is_last and not chunks
            data = self._bronze.read_segment(ancestor.name)[-byte_limit:]
            newlines = np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n"))
            chunks.appendleft(
                data[newlines[-line_limit] + 1 :] if len(newlines) >= line_limit else data
            )
            line_limit, byte_limit = line_limit - len(newlines), byte_limit - len(data)
            if line_limit <= 0 or byte_limit <= 0:
                break
        return b"".join(chunks), had_ended

    def _decode_table(self, last: Segment) -> Iterator[Batch]:
        with tempfile.TemporaryDirectory(prefix="seaken-") as directory:
            path = Path(directory, "table")
            with path.open("wb") as file:
                self._bronze.copy_log(last, file)
            yield from map(self._finish_batch, read_table_copy(path, last.source, last.reading))

    def _decode_last_row(self, ancestor: Segment) -> Batch:
        """Return the rows from the possibly truncated last line of a table."""
        try:
            tail = Batch.join(deque(self._decode_table(ancestor), maxlen=2))
        except UnreadableInputError:
            return Batch()
        report = tail.reports.tail(1)
        vessels = tail.vessels.join(report, on=["mmsi", "time"], how="semi")
        return Batch(report, vessels, tail.others.tail(1), tail.rejected.sort("line").tail(1))

    def _finish_batch(self, batch: Batch) -> Batch:
        if self._lines_before:
            batch.rejected = batch.rejected.with_columns(pl.col("line") + self._lines_before)
        return filter_batch(batch, self._segment.reading)


def create_decoder(options: ReadOptions, keep_rejected: bool = True) -> NmeaDecoder:
    from seaken.ais.nmea.decoder import NmeaDecoder
    from seaken.ais.tables.columns import AisColumnMatcher

    day_first = AisColumnMatcher.from_columns(options.columns).day_first
    return NmeaDecoder(options.timezone, keep_rejected, day_first, fold=options.fold)


def read_table_copy(path: Path, source: str, options: ReadOptions) -> Generator[Batch]:
    """Read a temporary copy of a table, using the name `source` in messages."""
    from seaken.ais.read import read_source

    try:
        yield from read_source(
            path,
            options.timezone,
            options.columns,
            True,
            source,
            encoding=options.encoding,
            fold=options.fold,
        )
    except SeakenError as error:
        raise UnreadableInputError(str(error)) from error


def filter_batch(batch: Batch, read_options: ReadOptions) -> Batch:
    """Return `batch` without positions that lack a time or fail the filters, and count those."""
    batch, query = replace(batch, counts=copy.deepcopy(batch.counts)), read_options.to_query()
    if batch.vessels["time"].has_nulls():
        batch.vessels = batch.vessels.with_columns(pl.col("time").fill_null(UNDATED))
    for name, kind in COUNT_KEYS.items():
        rows = getattr(batch, name)
        if untimed := rows["time"].null_count():
            batch.counts.set_aside(NO_TIME, untimed, kind)
            batch.rejected = pl.concat([batch.rejected, _to_rejected_rows(rows)])
            rows = rows.drop_nulls("time")
        if query != Query():
            passed = rows.filter(query.to_predicate())
            batch.counts.filter_out(FILTERED, rows.height - passed.height, kind)
            rows = passed
        setattr(batch, name, rows)
    return batch


def _to_rejected_rows(rows: pl.DataFrame) -> pl.DataFrame:
    """Return the rows without a time as JSON text, with `line` 0 for unknown."""
    text = pl.struct(pl.exclude("time")).struct.json_encode()
    untimed = rows.filter(pl.col("time").is_null())
    return untimed.select(line=0, reason=pl.lit(NO_TIME), text=text).cast(REJECTED)
