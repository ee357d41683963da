"""The times of a table's rows: their columns, date order and time zone."""

import datetime as dt
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import polars as pl

from seaken.ais.tables.columns import ColumnMapping
from seaken.errors import SeakenError
from seaken.tabular.cells import is_blank, normalize_column_name, to_numbers
from seaken.tabular.chunks import Chunk
from seaken.tabular.datetime_grammar import ZONE_OFFSET_HOURS
from seaken.tabular.times import DATE_ORDER_HINT, AmbiguousDateError, TimeParser

MAX_GAP_BETWEEN_RELATED_FILES = dt.timedelta(days=3)

_TIME_OF_DAY = re.compile(r"\s*(?:\d\d?[:h]\d\d.*|\d\d?\.\d\d\.\d\d|\d{1,6})\s*")
_OFFSET = re.compile(r"(?:utc|gmt) ?([-+]) ?((?:1[0-4]|0?\d)(?::?[0-5]\d)?)\b")
_YEAR_LAST = r"^\W*\d\d?[-/.] ?\d\d?[-/.]"


class _Span(NamedTuple):
    """The first and last time of a file, in one order of day and month."""

    start: dt.datetime
    end: dt.datetime
    day_first: bool | None

    def adjoins(self, other: _Span) -> bool:
        gap = max(self.start, other.start) - min(self.end, other.end)
        return self.day_first == other.day_first and gap <= MAX_GAP_BETWEEN_RELATED_FILES


@dataclass
class RowTimeReader:
    """Reads the times of one source's chunks, which must arrive in order.

    Attributes:
        day_first: The user's order of day and month, if given.
        parser: The parser of the current file.
    """

    timezone: str
    day_first: bool | None
    parser: TimeParser = field(default_factory=lambda: TimeParser("UTC", ""))
    _known_spans: list[_Span] = field(default_factory=list)

    def start_file(self, chunk: Chunk, mapping: ColumnMapping) -> None:
        names = [mapping.columns[f].name for f in ("time", "date") if f in mapping.columns]
        self.parser = self._create_parser(chunk.name, " ".join(names), mapping)
        self.parser.fold = chunk.fold or 0

    def parse_times(
        self, timestamps: pl.Series, chunk: Chunk, vessel_ids: pl.Series | None
    ) -> pl.Series:
        """Parse `timestamps`. Each of a chunk's merged files has its own date order."""
        is_text = timestamps.dtype == pl.String and self.day_first is None
        if chunk.merged_files and is_text and timestamps.str.contains(_YEAR_LAST).any():
            return self._parse_merged_files(timestamps, chunk)
        return self.parser.parse_column(timestamps, vessel_ids)

    def complete_times(
        self, times: pl.Series, cells: pl.DataFrame, table: pl.DataFrame, mapping: ColumnMapping
    ) -> pl.Series:
        """Fill missing `times` from the other time columns of `table`, and add milliseconds."""
        for name in mapping.other_time_columns if times.has_nulls() else ():
            parser = self._create_parser(self.parser.source_name, name, mapping)
            with suppress(SeakenError):
                filled = times.fill_null(parser.parse_column(table[name]))
                is_missing = is_blank(get_timestamp_cells(cells)) | (times.count() == 0)
                times = filled.zip_with(is_missing, times)
        if "millisecond" in cells.columns and not times.dt.microsecond().max():
            ms = pl.lit(to_numbers(cells["millisecond"]))
            us = pl.when(ms.is_between(0, 999)).then(ms * 1000).otherwise(0).cast(pl.Int64)
            times = pl.select(pl.lit(times) + us.cast(pl.Duration("us"))).to_series()
        return times

    def _create_parser(self, name: str, header: str, mapping: ColumnMapping) -> TimeParser:
        order = re.search("ddmm|mmddy", normalize_column_name(header).replace("yyyymmdd", ""))
        default = order[0] == "ddmm" if order else mapping.layout.day_first
        timezone = _infer_timezone(header.lower(), self.timezone)
        return TimeParser(timezone, name, self.day_first, default, date_order_hint=DATE_ORDER_HINT)

    def _parse_merged_files(self, timestamps: pl.Series, chunk: Chunk) -> pl.Series:
        """Parse each file alone. An ambiguous one takes the order of a file that it continues."""
        times: dict[int, pl.Series] = {}
        ambiguous: dict[int, tuple[AmbiguousDateError, dict[_Span, pl.Series]]] = {}
        offset, template = 0, replace(self.parser)
        for index, (name, row_count) in enumerate(chunk.files):
            cells, offset = timestamps.slice(offset, row_count), offset + row_count
            parser = replace(template, source_name=name)
            try:
                times[index] = parser.parse_column(cells)
            except AmbiguousDateError as error:
                ambiguous[index] = (error, dict(_parse_in_both_orders(cells, template)))
            if parser.day_first is not None and (span := _get_span(times[index], parser.day_first)):
                self._known_spans.append(span)
                self.parser.day_first = parser.day_first
        is_reversed = False
        while ambiguous:
            count_before, is_reversed = len(ambiguous), not is_reversed
            for index, (_, readings) in sorted(ambiguous.items(), reverse=is_reversed):
                spans = [s for s in readings if any(map(s.adjoins, reversed(self._known_spans)))]
                if len(spans) == 1:
                    times[index] = readings[spans[0]]
                    self._known_spans += spans
                    del ambiguous[index]
            if len(ambiguous) == count_before:
                raise next(iter(ambiguous.values()))[0]
        return pl.concat(times[index] for index in sorted(times))


def _parse_in_both_orders(
    cells: pl.Series, parser: TimeParser
) -> Iterator[tuple[_Span, pl.Series]]:
    for day_first in (True, False):
        times = replace(parser, day_first=day_first).parse_column(cells)
        if span := _get_span(times, day_first):
            yield span, times


def _get_span(times: pl.Series, day_first: bool) -> _Span | None:
    return _Span(times.min(), times.max(), day_first) if times.count() else None  # type: ignore[arg-type]


def get_timestamp_cells(cells: pl.DataFrame) -> pl.Series:
    """Return the `time` column, prefixed with `date` if it contains only the time of day."""
    if "time" not in cells.columns:
        return cells.get_column("date", default=pl.Series(dtype=pl.String).clear(cells.height))
    if "date" not in cells.columns:
        return cells["time"]
    time = cells["time"].cast(pl.String).str.strip_chars()
    if not any(_TIME_OF_DAY.fullmatch(sample) for sample in time.drop_nulls().head(20)):
        return cells["time"]
    if time.str.contains(r"^\d{5,6}$").any():
        time = time.str.zfill(6)
    date = cells["date"].cast(pl.String).str.strip_chars().str.replace(r"[T ]\d\d?:.*", "")
    return date + " " + time


def _infer_timezone(header: str, timezone: str) -> str:
    """Prefer a UTC offset in `header`, then `timezone`, then an abbreviation (CET may have DST)."""
    if offset := _OFFSET.search(header):
        return offset[1] + offset[2]
    if re.search("utc|gmt", header):
        return "UTC"
    words = re.findall("[a-z]+", header.replace("北京", " hkt "))
    zones = [word for word in words if word in ZONE_OFFSET_HOURS]
    return f"{ZONE_OFFSET_HOURS[zones[0]]:+}" if zones and timezone == "UTC" else timezone
