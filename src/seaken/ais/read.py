"""Streaming of any AIS input as batches, in bounded memory."""

import codecs
import io
import logging
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

from seaken.ais.counts import Counts
from seaken.ais.log_series import LogSeries
from seaken.ais.nmea.sniff import contains_nmea
from seaken.ais.schema import Batch
from seaken.ais.tables.columns import AisColumnMatcher
from seaken.ais.tables.reader import TableReader
from seaken.errors import prefix_errors
from seaken.tabular.chunks import Chunk, UnsupportedFileError, merge_small_chunks
from seaken.tabular.decompression import Member, open_members
from seaken.tabular.delimited import starts_with_header
from seaken.tabular.frames import read_frame_chunks
from seaken.tabular.read import is_binary_table, read_table_chunks
from seaken.tabular.text_decoding import DEFAULT_ENCODING, decode_stream, parse_encoding
from seaken.tabular.timezones import parse_timezone

log = logging.getLogger(__name__)

_LOG_CHUNK_BYTES = 8 << 20
_MAX_LOGGED_ERRORS = 10


def read_source(
    source: Any,
    timezone: str = "UTC",
    columns: Mapping[str, str] | None = None,
    keep_rejected: bool = False,
    name: str | None = None,
    *,
    encoding: str = DEFAULT_ENCODING,
    fold: int | Mapping[str, int] = 0,
    keep_columns: bool = False,
) -> Iterator[Batch]:
    """Yield the batches of a file, a directory, standard input (`-`) or a Polars or pandas frame.

    A file without AIS data is logged and counted, or raises if no other file has any.

    Args:
        columns: Maps canonical field names to source column names.
        keep_rejected: Whether to fill `Batch.rejected`.
        name: The name to use in messages when `source` is a temporary copy.
        fold: 1 if the source starts in the second occurrence of the hour that repeats when DST
            ends; or that number for each file that starts in the hour, as from `find_folds`.
        keep_columns: Whether the reports keep the user's own columns.
    """
    parse_timezone(timezone)
    matcher = AisColumnMatcher.from_columns(columns, keep_columns)
    reader = TableReader(matcher, timezone, keep_rejected)
    if isinstance(source, str | os.PathLike):
        yield from read_members(open_members(source, name), reader, parse_encoding(encoding), fold)
    else:
        yield from map(reader.read_chunk, read_frame_chunks(source))
    reader.log_empty_columns()


def read_members(
    members: Iterable[Member], reader: TableReader, encoding: str, fold: int | Mapping[str, int]
) -> Iterator[Batch]:
    """Yield the batches of `members`. See `read_source`."""
    skipped = _SkippedFiles()
    chunks = _split_files(members, reader.matcher, encoding, fold, skipped)
    has_batches = False
    if not reader.keep_rejected:  # merging files discards their line numbers
        chunks = merge_small_chunks(chunks)
    for is_nmea, run in groupby(chunks, _is_nmea_chunk):
        batches = _decode_logs(run, reader) if is_nmea else _read_tables(run, reader, skipped)  # noqa: B031
        for batch in batches:
            has_batches = True
            yield batch
    if skipped.errors and not has_batches:
        raise skipped.errors[0]
    for error in skipped.errors:
        log.warning("skipped %s", error)
    if skipped.file_count:
        yield _build_rejected_batch("files that hold no AIS", skipped.file_count)


def is_nmea_log(
    head: bytes, columns: Mapping[str, str] | None = None, encoding: str = DEFAULT_ENCODING
) -> bool:
    """Return whether `head` starts an NMEA log rather than a table or tar that embeds NMEA."""
    if not contains_nmea(head) or head[257:262] == b"ustar" or is_binary_table(head):
        return False
    if contains_nmea(first_line := head.partition(b"\n")[0]):
        return True
    first_line = first_line.decode(encoding, errors="replace").encode()
    return not starts_with_header(first_line, AisColumnMatcher.from_columns(columns))


@dataclass
class _SkippedFiles:
    file_count: int = 0
    errors: list[UnsupportedFileError] = field(default_factory=list)

    def record_error(self, error: UnsupportedFileError, file_count: int = 1) -> None:
        self.file_count += file_count
        if len(self.errors) < _MAX_LOGGED_ERRORS:
            self.errors.append(error)


@dataclass(frozen=True)
class _NmeaFormat:
    """Chunk format of NMEA logs. Small logs have equal formats, so their chunks are merged."""

    unmergeable_file: str | None
    series: int = 0
    """Merged logs share their order of day and month, so only those of one series are merged."""


def _build_rejected_batch(reason: str, count: int) -> Batch:
    return Batch(counts=Counts(count, rejected=Counter({reason: count})))


def _is_nmea_chunk(chunk: Chunk) -> bool:
    return isinstance(chunk.format, _NmeaFormat)


def _split_files(
    members: Iterable[Member],
    matcher: AisColumnMatcher,
    encoding: str,
    fold: int | Mapping[str, int],
    skipped: _SkippedFiles,
) -> Iterator[Chunk]:
    series = LogSeries()
    for name, stream in members:
        file_fold = (fold or None) if isinstance(fold, int) else fold.get(name)
        try:
            for chunk in _split_file(name, stream, matcher, encoding, series):
                chunk.fold = file_fold
                yield chunk
        except UnsupportedFileError as error:
            skipped.record_error(error)


def _split_file(
    name: str,
    stream: io.BufferedReader,
    matcher: AisColumnMatcher,
    encoding: str,
    series: LogSeries,
) -> Iterable[Chunk]:
    if encoding != DEFAULT_ENCODING and not is_binary_table(stream.peek()):
        stream, encoding = decode_stream(name, stream, encoding), DEFAULT_ENCODING
    if is_nmea_log(head := stream.peek(), dict(matcher.overrides)):
        return _split_log(name, stream, series.assign_series(head))
    return read_table_chunks(name, stream, matcher, encoding) if head else ()


def _split_log(name: str, stream: io.BufferedReader, series: int) -> Iterator[Chunk]:
    is_continuation = False
    while body := stream.read(_LOG_CHUNK_BYTES):
        if is_continuation or len(body) == _LOG_CHUNK_BYTES:
            yield Chunk(name, _NmeaFormat(name), body, 0, is_continuation=is_continuation)
        else:  # the byte-order mark resets the GPS time of the previous log
            yield Chunk(name, _NmeaFormat(None, series), codecs.BOM_UTF8 + body, 0)
        is_continuation = True


def _read_tables(
    chunks: Iterator[Chunk], reader: TableReader, skipped: _SkippedFiles
) -> Iterator[Batch]:
    for chunk in chunks:
        try:
            yield reader.read_chunk(chunk)
        except UnsupportedFileError as error:
            if not chunk.is_continuation:
                skipped.record_error(error, len(chunk.files))
            else:
                yield _build_rejected_batch("no AIS columns", chunk.row_count)


def _decode_logs(chunks: Iterator[Chunk], reader: TableReader) -> Iterator[Batch]:
    from seaken.ais.nmea.decoder import NmeaDecoder

    decoder = None
    for chunk in chunks:
        if decoder is None or not chunk.is_continuation:
            if decoder:
                yield decoder.finish()
            day_first, fold = reader.matcher.day_first, chunk.fold or 0
            decoder = NmeaDecoder(reader.timezone, reader.keep_rejected, day_first, fold=fold)
        with prefix_errors(chunk.name):
            batch = decoder.feed(chunk.body)
        yield batch
    if decoder:
        yield decoder.finish()
