"""Checks of a log's timestamps against the content of its messages, for each file of a chunk."""

import time

import numpy as np
from numpy.typing import NDArray

from seaken.ais.nmea.fields import Rows, unpack_payloads
from seaken.ais.nmea.records import NO_TIME, STARTS_FILE, Bytes, Outcome, Records, TimeSource
from seaken.ais.nmea.times import SECOND

DAY = 86_400 * SECOND
GPS_ERA = 1024 * 7 * DAY
"""The period of the GPS week number. An outdated receiver is early by a multiple of it."""
MAX_SAMPLE_ROWS = 1000
"""Messages per file and chunk that are decoded as evidence."""
MIN_COUNTER_RATE = 300
"""A number that advances this many times faster than the ships' own time is a counter."""
_AIS_MANDATORY, _MESSAGE_24_DEFINED = (
    np.datetime64(date, "us").astype(np.int64) for date in ("2002-07-01", "2007-01-01")
)
_MOTION_FIELDS = ("mmsi", "lat", "lon", "sog", "cog", "second")

type Integers = NDArray[np.int64]
type Floats = NDArray[np.float64]
type Mask = NDArray[np.bool_]


def select_messages(sentences: Records, rows: Rows, *message_types: int) -> Rows:
    """Return the `rows` that are valid single-sentence messages of these types."""
    is_selected = np.zeros(256, bool)
    is_selected[list(message_types)] = True
    rows = rows[is_selected[sentences["message_type"][rows]]]
    return rows[sentences["outcome"][rows] == Outcome.FRAGMENT.value]


def read_base_station_times(text: Bytes, sentences: Records) -> Integers:
    """Return the UTC time in each message 4 or 11, or NO_TIME. `sentences` must be a copy."""
    payloads = unpack_payloads(text, sentences)
    names = ("year", "month", "day", "hour", "minute", "second")
    fields = payloads.read_numbers(np.arange(len(sentences)), *names)
    is_valid = ~np.isnan(fields).any(axis=0) & (payloads.bits >= 78)
    year, month, day, hour, minute, second = np.nan_to_num(fields).astype(np.int64)
    month_start = ((year - 1970) * 12 + month - 1).astype("M8[M]").astype("M8[us]").view(np.int64)
    seconds = (((day - 1) * 24 + hour) * 60 + minute) * 60 + second
    return np.where(is_valid, month_start + seconds * SECOND, NO_TIME)


def refine_clock_times(text: Bytes, sentences: Records) -> None:
    """Advance a time from the last own message 4, up to 10 s old, to the report's UTC second."""
    rows = np.flatnonzero(sentences["time_source"] == TimeSource.BASE_STATION.value)
    rows = select_messages(sentences, rows, 1, 2, 3, 18)
    (second,) = unpack_payloads(text, sentences[rows]).read_numbers(np.arange(len(rows)), "second")
    delay_s = np.nan_to_num(second - sentences["time"][rows] // SECOND % 60).astype(np.int64) % 60
    sentences["time"][rows] += delay_s * (delay_s < 10) * SECOND


def find_file_starts(sentences: Records, all_flags: int) -> Rows:
    """Return the index of the first sentence of each file that starts in this chunk."""
    return np.flatnonzero(sentences["flags"] & STARTS_FILE if all_flags & STARTS_FILE else [])


def _sample_rows(rows: Rows, file_starts: Rows) -> tuple[Rows, Rows]:
    """Return the first rows of each file, and their file: 0 continues the previous chunk."""
    if not len(file_starts) or not file_starts[-1]:
        rows = rows[:MAX_SAMPLE_ROWS]
    files = np.searchsorted(file_starts, rows, "right")
    is_sampled = np.arange(len(rows)) - np.searchsorted(files, files) < MAX_SAMPLE_ROWS
    return rows[is_sampled], files[is_sampled]


class CounterDetector:
    """Detects a column of sample or uptime counts that lie in the range of Unix times."""

    def __init__(self) -> None:
        self._history: Floats = np.empty((2 + len(_MOTION_FIELDS), 0))
        self._is_counter = False

    def classify_files(
        self, text: Bytes, sentences: Records, rows: Rows, file_starts: Rows
    ) -> Mask:
        """Return, per file, whether the column that gives the times of `rows` is a counter."""
        sampled, files = _sample_rows(select_messages(sentences, rows, 1, 2, 3, 18), file_starts)
        fields = unpack_payloads(text, sentences[sampled]).read_numbers(
            np.arange(len(sampled)), *_MOTION_FIELDS
        )
        sample = np.vstack([files, sentences["time"][sampled] / SECOND, fields])
        sample = np.hstack([self._history, sample])
        file_count = len(file_starts) + 1
        is_counter, has_votes = _vote_by_motion(sample, file_count)
        is_counter |= ~has_votes & _vote_by_utc_second(sample, file_count)
        is_counter[0] |= self._is_counter and not has_votes[0]
        self._is_counter = is_counter[-1]
        self._history = sample[:, sample[0] == file_count - 1][:, -MAX_SAMPLE_ROWS:]
        self._history[0] = 0
        return is_counter


def _count_votes(files: Floats | Rows, votes: Mask, file_count: int) -> Integers:
    return np.bincount(files[votes].astype(np.intp), minlength=file_count)


def _vote_by_motion(sample: Floats, file_count: int) -> tuple[Mask, Mask]:
    """Return, per file, whether moving ships mostly contradict the clock, and whether any moved."""
    sample = sample[:, sample[5] >= 2]
    sample = sample[:, np.lexsort(sample[[2, 0]])]
    files, _, _, lat, _, sog, cog, _ = sample[:, 1:]
    file_step, clock_s, mmsi_step, north, east, *_ = np.diff(sample)
    east = east * np.cos(np.radians(lat))
    distance = np.hypot(north, east)
    progress = north * np.cos(np.radians(cog)) + east * np.sin(np.radians(cog))
    travel_s = distance * 60 / sog * 3600
    has_moved = (file_step == 0) & (mmsi_step == 0) & (distance > 0)
    is_next_report = (travel_s < 200) & (progress > 0.8 * distance)
    is_too_fast = has_moved & is_next_report & (np.abs(clock_s) > MIN_COUNTER_RATE * travel_s)
    is_plausible = has_moved & (np.abs(clock_s) <= MIN_COUNTER_RATE * travel_s)
    for_count, against_count = (
        _count_votes(files, v, file_count) for v in (is_too_fast, is_plausible)
    )
    return for_count > 2 * against_count, for_count + against_count > 0


def _vote_by_utc_second(sample: Floats, file_count: int) -> Mask:
    """Return, per file, whether reports that their senders timed seconds apart land far apart."""
    file_step, clock_s, *_, second_step = np.diff(sample)
    sender_s = (second_step + 30) % 60 - 30
    is_pair = (file_step == 0) & (np.abs(sender_s) > 0)
    disagrees = np.abs((clock_s - sender_s + 30) % 60 - 30) > 5
    is_too_fast = is_pair & (np.abs(sender_s) <= 10) & (np.abs(clock_s) > 600) & disagrees
    for_count, pair_count = (
        _count_votes(sample[0, 1:], v, file_count) for v in (is_too_fast, is_pair)
    )
    return (for_count >= 20) & (for_count > 0.6 * pair_count)


class RolloverCorrector:
    """Corrects times that are one GPS era early."""

    def __init__(self) -> None:
        self._has_rolled_over = False

    def correct_times(
        self, text: Bytes, sentences: Records, file_starts: Rows, earliest: int
    ) -> None:
        """Shift, in place, the times of each file whose base stations or messages are newer.

        Args:
            earliest: A lower bound of the times.
        """
        latest = time.time_ns() // 1000 - GPS_ERA + 366 * DAY
        if earliest >= latest:
            self._has_rolled_over &= not len(file_starts)
            return
        times = sentences["time"]
        rows = np.flatnonzero(times.view(np.uint64) < latest)  # NO_TIME is negative
        file_count = len(file_starts) + 1
        stations, files = _sample_rows(select_messages(sentences, rows, 4), file_starts)
        lead = read_base_station_times(text, sentences[stations]).clip(0) - times[stations]
        newer_count = _count_votes(files, np.abs(lead - GPS_ERA) < DAY, file_count)
        equal_count = _count_votes(files, np.abs(lead) < DAY, file_count)
        has_rolled_over = 2 * newer_count > equal_count  # base stations roll over too

        files = np.searchsorted(file_starts, rows, "right")
        is_modern = np.isin(sentences["message_type"][rows], (24, 27))
        is_too_early = times[rows] < np.where(is_modern, _MESSAGE_24_DEFINED, _AIS_MANDATORY)
        is_from_gps = sentences["time_source"][rows] <= TimeSource.GPS.value
        has_rolled_over[files[is_from_gps & is_too_early]] = True
        has_rolled_over[0] |= self._has_rolled_over
        self._has_rolled_over = has_rolled_over[-1]
        times[rows[has_rolled_over[files]]] += GPS_ERA
