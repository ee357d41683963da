"""The fold of files that start in the hour that repeats when daylight saving time (DST) ends.

Row order resolves the hour within a file. A file that starts in it may belong to either
occurrence, so it is assigned where its vessels' tracks join those of the other files.
"""

import datetime as dt
import logging
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

import polars as pl

from seaken.ais.read import read_members
from seaken.ais.schema import REPORTS
from seaken.ais.tables.columns import AisColumnMatcher
from seaken.ais.tables.motion import compute_displacement_nm
from seaken.ais.tables.reader import TableReader
from seaken.errors import SeakenError
from seaken.tabular.datetime_grammar import MONTHS
from seaken.tabular.decompression import Member, open_members
from seaken.tabular.read import is_binary_table
from seaken.tabular.text_decoding import DEFAULT_ENCODING, parse_encoding
from seaken.tabular.timezones import is_repeated_time, list_repeated_hours, parse_timezone

type AnchorSource = Callable[[dt.datetime, dt.datetime], pl.DataFrame]
type _MemberReader = Callable[[Iterable[Member], int], Iterator[pl.DataFrame]]

_WINDOW = dt.timedelta(hours=3)
_TOLERANCE = dt.timedelta(minutes=5)
"""Overlap between consecutive files that does not imply a change of the clocks."""
_MIN_ERROR_DIFFERENCE_NM = 0.3
_TRACK_COLUMNS = ("mmsi", "time", "lat", "lon", "sog")
_NO_TRACKS = REPORTS.to_frame().select(_TRACK_COLUMNS)
_PEEK_BYTES = 2048


class _Candidate(NamedTuple):
    """A file that starts in the repeated hour, with its reports for each fold."""

    name: str
    readings: tuple[pl.DataFrame, pl.DataFrame]
    start: dt.datetime
    end: dt.datetime
    """`start` and `end` are those of fold 0."""


def find_folds(
    sources: Iterable[object],
    timezone: str,
    columns: Mapping[str, str] | None = None,
    encoding: str = DEFAULT_ENCODING,
    anchors: AnchorSource | None = None,
) -> dict[str, int]:
    """Return, for each file that starts in the repeated hour, its occurrence: 0 or 1.

    The result does not depend on the order of `sources`. If no file starts in the hour, only the
    first lines of the files are read.

    Args:
        sources: Files and directories. Frames and pipes are ignored.
        anchors: Returns reports from elsewhere, such as a store, between two times.
    """
    hours = list_repeated_hours(timezone)
    paths = [s for s in sources if isinstance(s, str | os.PathLike) and hours]
    paths = [path for path in paths if Path(path).is_file() or Path(path).is_dir()]
    if not paths:
        return {}
    matcher, encoding = AisColumnMatcher.from_columns(columns), parse_encoding(encoding)

    def iter_members() -> Iterator[Member]:
        for path in paths:
            with suppress(SeakenError):
                yield from open_members(path)

    def read_tracks(
        members: Iterable[Member], fold: int | dict[str, int]
    ) -> Iterator[pl.DataFrame]:
        with suppress(SeakenError):  # the caller's own reading reports it
            for batch in read_members(
                members, TableReader(matcher, timezone, False), encoding, fold
            ):
                yield batch.reports.select(_TRACK_COLUMNS).drop_nulls("time")

    with _suppress_logging():
        likely = (m for m in iter_members() if _may_start_in(m[1].peek(), hours, encoding))
        starting = dict(_read_candidates(likely, read_tracks, timezone))
        first_readings = {
            n: rows for n, rows in starting.items() if not _has_both_folds(rows, timezone)
        }
        folds = dict.fromkeys(starting, 0)
        if not first_readings:
            return folds
        candidates = []
        for member in (m for m in iter_members() if m[0] in first_readings):
            rows = first_readings.pop(member[0])
            start, end = rows.select(start=pl.min("time"), end=pl.max("time")).row(0)
            second = _select_window(read_tracks([member], 1), [start])
            candidates.append(_Candidate(member[0], (rows, second), start, end))
        starts = sorted({candidate.start.replace(minute=0, second=0) for candidate in candidates})
        names = {candidate.name for candidate in candidates}
        others = read_tracks((m for m in iter_members() if m[0] not in names), folds)
        resolved = _select_window(others, starts)
    if anchors:
        stored = (
            anchors(start - _WINDOW, start + _WINDOW).select(_TRACK_COLUMNS) for start in starts
        )
        resolved = pl.concat([resolved, _select_window(stored, starts)])
    return folds | _assign_folds(candidates, resolved)


@contextmanager
def _suppress_logging() -> Iterator[None]:
    logger = logging.getLogger("seaken")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)


@cache
def _compile_patterns(hours: tuple[dt.datetime, ...]) -> tuple[re.Pattern[str], re.Pattern[str]]:
    """Return patterns for the date and for the time of day of any of `hours`, in any format."""

    def join_numbers(numbers: Iterable[int]) -> str:
        return f"0?(?:{'|'.join(map(str, sorted(set(numbers))))})"

    month, day = join_numbers(h.month for h in hours), join_numbers(h.day for h in hours)
    hour = join_numbers(number for h in hours for number in (h.hour, h.hour % 12 or 12))
    month_name, mark = "|".join({MONTHS[h.month - 1] for h in hours}), "[-/._年月년월] ?"
    dates = (
        rf"20\d\d(?:{mark}{month}{mark}|{month}){day}",
        rf"\b(?:{day}{mark}{month}|{month}{mark}{day}){mark}\d\d",
        rf"(?i:{month_name})",
    )
    times = (rf"(?<![\d:.]){hour}(?:[:h]\d\d|[-._]\d\d[-._]\d\d)", rf"20\d{{6}}\D?{hour}\d\d")
    return re.compile("|".join(dates)), re.compile("|".join(times))


def _may_start_in(head: bytes, hours: tuple[dt.datetime, ...], encoding: str) -> bool:
    text = head[:_PEEK_BYTES].decode(encoding, errors="replace")
    return is_binary_table(head) or all(p.search(text) for p in _compile_patterns(hours))


def _read_candidates(
    members: Iterable[Member], read_tracks: _MemberReader, timezone: str
) -> Iterator[tuple[str, pl.DataFrame]]:
    """Yield the name and first reports of each member whose earliest time is repeated."""
    for member in members:
        rows = next((rows for rows in read_tracks([member], 0) if rows.height), _NO_TRACKS)
        earliest = rows["time"].bottom_k(1)
        if is_repeated_time(earliest, timezone).any():
            yield member[0], _select_window([rows], earliest.to_list())


def _has_both_folds(rows: pl.DataFrame, timezone: str) -> bool:
    """Return whether row order has already put `rows` in both occurrences of the hour."""
    times = rows["time"].filter(is_repeated_time(rows["time"], timezone))
    return times.dt.convert_time_zone(str(parse_timezone(timezone))).dt.dst_offset().n_unique() > 1


def _select_window(frames: Iterable[pl.DataFrame], centers: list[dt.datetime]) -> pl.DataFrame:
    """Return one report per vessel and minute, of those within `_WINDOW` of any of `centers`."""
    time = pl.col("time")
    is_near = pl.any_horizontal(time.is_between(c - _WINDOW, c + _WINDOW) for c in centers)
    is_first = pl.struct("mmsi", time.dt.truncate("1m")).is_first_distinct()
    return pl.concat([_NO_TRACKS, *(rows.filter(is_near).filter(is_first) for rows in frames)])


def _assign_folds(candidates: list[_Candidate], resolved: pl.DataFrame) -> dict[str, int]:
    """Give each file, in order of local time, the fold with the least dead-reckoning error."""
    folds: dict[str, int] = {}
    defaults, anchors = _infer_folds_from_names(candidates, resolved), resolved
    for candidate in sorted(candidates, key=lambda c: (c.start, c.name)):
        errors = [_compute_track_error_nm(resolved, rows) for rows in candidate.readings]
        is_decisive = abs(errors[0] - errors[1]) > _MIN_ERROR_DIFFERENCE_NM
        fold = int(errors[1] < errors[0]) if is_decisive else defaults[candidate.name]
        folds[candidate.name] = fold
        resolved = pl.concat([resolved, candidate.readings[fold]])
    # Without anchors the first choice is a guess, on which all the others depend.
    errors = [
        _compute_track_error_nm(
            anchors, pl.concat(c.readings[folds[c.name] ^ flip] for c in candidates)
        )
        for flip in (0, 1)
    ]
    flip = int(errors[1] < errors[0] - _MIN_ERROR_DIFFERENCE_NM)
    return {name: fold ^ flip for name, fold in folds.items()}


def _infer_folds_from_names(candidates: list[_Candidate], resolved: pl.DataFrame) -> dict[str, int]:
    """Return folds for when motion does not decide, as in a port where nothing moves.

    A file is in the second occurrence if it overlaps the file before it by name, or if it runs
    on into later reports while none precede it.
    """
    folds: dict[str, int] = {}
    previous = None
    for candidate in sorted(candidates, key=lambda candidate: candidate.name):
        start = candidate.start
        is_sibling = previous and Path(previous.name).parent == Path(candidate.name).parent
        if previous and is_sibling and abs(previous.start - start) < _WINDOW:
            fold = folds[previous.name] or start < previous.end - _TOLERANCE
        else:
            nearby = resolved["time"].filter((resolved["time"] - start).abs() < _WINDOW)
            has_later = (nearby > start).any() or candidate.end > start + _WINDOW / 2
            is_alone = sum(abs(other.start - start) < _TOLERANCE for other in candidates) == 1
            covers_start = nearby.is_between(start + _TOLERANCE, start + 2 * _TOLERANCE).any()
            fold = is_alone and has_later and (covers_start or not (nearby < start).any())
        folds[candidate.name], previous = int(fold), candidate
    return folds


def _compute_track_error_nm(resolved: pl.DataFrame, added: pl.DataFrame) -> float:
    """Return how far the distances between reports differ from what the speeds imply."""
    rows = pl.concat([resolved.filter(pl.col("mmsi").is_in(added["mmsi"].implode())), added])
    north, east = compute_displacement_nm()
    hours = -pl.col("time").dt.epoch("s").diff(-1) / 3600
    speed_kn = ((pl.col("sog") + pl.col("sog").shift(-1)) / 2).fill_null(0)
    error_nm = ((north**2 + east**2).sqrt() - speed_kn * hours).abs()
    is_moving_pair = (pl.col("mmsi") == pl.col("mmsi").shift(-1)) & (error_nm > 0.05)
    rows = rows.sort("mmsi", "time", "lat", "lon")
    rows = rows.with_columns(pl.col("lat", "lon").shift(-1).name.prefix("next_"))
    return rows.select(error_nm.filter(is_moving_pair).sum()).item()
