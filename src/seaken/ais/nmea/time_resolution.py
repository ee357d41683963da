"""Resolution of the timestamps that the compiled passes defer: local times and other formats."""

import logging
import re
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl

from seaken.ais.nmea.clock_faults import (
    DAY,
    MAX_SAMPLE_ROWS,
    Integers,
    read_base_station_times,
    select_messages,
)
from seaken.ais.nmea.fields import Rows
from seaken.ais.nmea.records import NO_TIME, Bytes, Outcome, Records, TimeKind, TimeSource
from seaken.ais.nmea.times import MAX_TIMESTAMP_BYTES, SECOND
from seaken.tabular.datetime_grammar import (
    ZONE_OFFSET_HOURS,
    build_local_time,
    parse_datetime_fields,
)
from seaken.tabular.times import TimeParser
from seaken.tabular.timezones import parse_timezone

log = logging.getLogger(__name__)

MINUTE = 60 * SECOND
MAX_LIVE_DELAY = 2 * MINUTE
"""A line whose local time is this close to its arrival, in some zone, is in that zone."""
MAX_LATE_LINE_DELAY = 10 * MINUTE
_FRACTIONAL_OFFSETS_H = [-9.5, -3.5, -2.5, 3.5, 4.5, 5.5, 5.75, 6.5, 8.75, 9.5, 10.5, 12.75, 13.75]
_ZONE_OFFSETS = (np.r_[-12:15, _FRACTIONAL_OFFSETS_H] * 60 * MINUTE).astype(np.int64)
_ZONE = rb"(?: ?(?:%b)\b)?(?: ?[+-][\d:]+)?" % "|".join(ZONE_OFFSET_HOURS).upper().encode()
_DATE_AND_TIME = re.compile(
    rb"[A-Za-z]+ +\d\d? \d\d?:[\d:.]+%b \d{4}|[^:]*:[\d:.]*(?: ?[AaPp][Mm]\b)?%b|" % (_ZONE, _ZONE)
)


class TimeResolver:
    """Converts the times of one log to UTC, keeping its date order and zone between chunks."""

    def __init__(self, parser: TimeParser) -> None:
        self._parser = parser
        self._live_offset: int | None = None

    def resolve_times(self, text: Bytes, sentences: Records, max_kind: int) -> None:
        """Convert every sentence's `time` to UTC, in place. No `time_kind` exceeds `max_kind`."""
        is_utc = parse_timezone(self._parser.timezone) == UTC
        if max_kind <= (TimeKind.LOCAL if is_utc else TimeKind.EPOCH):
            return
        kinds, times = sentences["time_kind"].copy(), sentences["time"]
        kinds[sentences["outcome"] != Outcome.FRAGMENT.value] = TimeKind.UTC
        if not is_utc and len(local := np.flatnonzero(kinds == TimeKind.LOCAL.value)):
            local_times = pl.Series(times[local]).cast(pl.Datetime("us"))
            times[local] = _to_microseconds(self._parser.parse_column(local_times))
        if len(unparsed := np.flatnonzero(kinds == TimeKind.UNPARSED.value)):
            if self._parser.day_first is None:
                self._parser.day_first = _infer_order_from_base_stations(text, sentences, unparsed)
            timestamps = _extract_timestamps(text, times[unparsed])
            times[unparsed] = _to_microseconds(self._parser.parse_column(timestamps))
        is_invalid = (kinds >= TimeKind.UNPARSED.value) & (times == NO_TIME)
        sentences["outcome"][is_invalid] = Outcome.BAD_TIME

    def resolve_live_times(self, text: Bytes, sentences: Records, arrival: Integers) -> None:
        """Settle the date order and zone by the arrival time, which replaces an unusable time."""
        kinds, times = sentences["time_kind"], sentences["time"]
        is_live = (arrival != NO_TIME) & (sentences["outcome"] == Outcome.FRAGMENT.value)
        if len(rows := np.flatnonzero(is_live & (kinds == TimeKind.UNPARSED.value))):
            self._parse_live_dates(text, sentences, rows, arrival[rows])
        rows = np.flatnonzero(is_live & (kinds == TimeKind.LOCAL.value) & (times != NO_TIME))
        if len(rows):
            self._correct_zone(sentences, rows, arrival[rows])
        is_live &= (times == NO_TIME) | (sentences["time_source"] <= TimeSource.GPS.value)
        kinds[is_live] = TimeKind.UTC
        # Later fragments inherit the first one's time, whose clock may differ from this one.
        np.copyto(times, arrival, where=is_live & (sentences["number"] == 1))

    def _parse_live_dates(
        self, text: Bytes, sentences: Records, rows: Rows, arrival: Integers
    ) -> None:
        dates = _parse_both_orders(text, sentences["time"][rows])
        day_first, month_first = (_to_microseconds(dates[name]) for name in dates.columns[:2])
        day_error, month_error = (np.abs(t.clip(0) - arrival) for t in (day_first, month_first))
        is_day_first = day_error < month_error
        is_settled = (np.minimum(day_error, month_error) < 2 * DAY) | (day_first == month_first)
        is_settled |= (day_first == NO_TIME) | (month_first == NO_TIME)
        known_order = self._parser.day_first
        has_dots = dates["has_dots"].fill_null(False).to_numpy()
        is_day_first = np.where(is_settled, is_day_first, known_order is not False)
        local = np.where(is_day_first, day_first, month_first)
        local[~is_settled & ~has_dots & (known_order is None)] = NO_TIME
        is_zoned = dates["offset_min"].is_not_null().to_numpy() & (local != NO_TIME)
        offset = dates["offset_min"].fill_null(0).to_numpy() * MINUTE * is_zoned
        sentences["time"][rows] = local - offset
        sentences["time_kind"][rows] = np.where(is_zoned, TimeKind.UTC, TimeKind.LOCAL)

    def _correct_zone(self, sentences: Records, rows: Rows, arrival: Integers) -> None:
        """Convert the local times that keep pace with `arrival`, unlike those of a replayed log."""
        lead = sentences["time"][rows] - arrival
        leads, inverse = np.unique((lead + MINUTE // 2) // MINUTE * MINUTE, return_inverse=True)
        offset = _ZONE_OFFSETS[np.abs(leads[:, None] - _ZONE_OFFSETS).argmin(axis=1)][inverse]
        is_resolved = np.abs(lead - offset) <= MAX_LIVE_DELAY
        if is_resolved.mean() >= 0.8:
            self._set_live_offset(int(offset[is_resolved][-1]), int(arrival[-1]))
        else:
            is_resolved[:] = False
        if self._live_offset is not None:
            offset[~is_resolved] = self._live_offset
            is_resolved |= np.abs(lead - offset) <= MAX_LATE_LINE_DELAY
        sentences["time"][rows[is_resolved]] -= offset[is_resolved]
        sentences["time_kind"][rows[is_resolved]] = TimeKind.UTC
        future_lead = lead - self._get_declared_offset(int(arrival[-1]))
        is_future = ~is_resolved & (future_lead > MAX_LATE_LINE_DELAY) & (future_lead < 2 * DAY)
        sentences["time"][rows[is_future]] = NO_TIME

    def _set_live_offset(self, offset: int, arrival: int) -> None:
        if offset not in (self._live_offset, self._get_declared_offset(arrival)):
            log.warning(
                "the feed's timestamps are read as UTC%+g, not %s, to match their arrival times",
                offset / (60 * MINUTE),
                self._parser.timezone,
            )
        self._live_offset = offset

    def _get_declared_offset(self, time: int) -> int:
        local = datetime.fromtimestamp(time / SECOND, parse_timezone(self._parser.timezone))
        return (local.utcoffset() or timedelta()) // timedelta(microseconds=1)


def _extract_timestamps(text: Bytes, offsets: Integers) -> pl.Series:
    spans = (text[i : i + MAX_TIMESTAMP_BYTES].tobytes() for i in offsets.tolist())
    matches = map(_DATE_AND_TIME.match, spans)
    return pl.Series([match[0].decode(errors="replace") for match in matches if match])


def _parse_both_orders(text: Bytes, offsets: Integers) -> pl.DataFrame:
    """Return the local time with the day first and with the month first, and the zone offset."""
    return parse_datetime_fields(_extract_timestamps(text, offsets).str.strip_chars()).select(
        build_local_time(True).alias("day_first"),
        build_local_time(False).alias("month_first"),
        "offset_min",
        "has_dots",
    )


def _infer_order_from_base_stations(text: Bytes, sentences: Records, rows: Rows) -> bool | None:
    """Return whether the day is first, if the dates in messages 4 agree with only one order."""
    stations = sentences[select_messages(sentences, rows, 4)[:MAX_SAMPLE_ROWS]]
    if not len(stations):
        return None
    dates = _parse_both_orders(text, stations["time"])
    reference = read_base_station_times(text, stations)
    day_count, month_count = (
        ((np.abs(_to_microseconds(dates[name]).clip(0) - reference) < DAY) & (reference > 0)).sum()
        for name in dates.columns[:2]
    )
    return bool(day_count > month_count) if day_count != month_count else None


def _to_microseconds(times: pl.Series) -> Integers:
    return times.to_physical().fill_null(NO_TIME).to_numpy()
