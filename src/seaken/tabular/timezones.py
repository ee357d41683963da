"""Time zones, and conversion of local times across daylight saving time (DST) transitions."""

import datetime as dt
import re
from functools import lru_cache
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

import polars as pl

from seaken.errors import SeakenError

UTC_TIME = pl.Datetime("us", "UTC")

_OUT_OF_ORDER_US = 300_000_000
"""A row may precede the previous row by this much without implying a DST transition."""


@lru_cache
def parse_timezone(name: str) -> dt.tzinfo:
    """Return the zone for a name such as `Europe/Paris`, `UTC` or `+02:00`, ignoring case."""
    normalized = name.strip().lower()
    if normalized in ("utc", "gmt", "z"):
        return dt.UTC
    if offset := re.fullmatch(r"(?:utc|gmt)?([+-])(1[0-4]|0?\d)(?::?([0-5]\d))?", normalized):
        shift = dt.timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
        return dt.timezone(shift if offset[1] == "+" else -shift)
    try:
        zone: ZoneInfo | None = ZoneInfo(name)
    except ZoneInfoNotFoundError, ValueError, OSError:
        zone = next((ZoneInfo(z) for z in available_timezones() if z.lower() == normalized), None)
    try:
        if zone and pl.Series(dtype=UTC_TIME).dt.convert_time_zone(zone.key).is_empty():
            return zone
    except pl.exceptions.PolarsError:  # a system file that is no zone, such as `localtime`
        pass
    raise SeakenError(f"unknown time zone {name!r}. Write it as Europe/Paris, UTC or +02:00")


def localize_times(
    local_times: pl.Series,
    timezone: str,
    previous_time: dt.datetime | None = None,
    vessel_ids: pl.Series | None = None,
    second_fold_date: dt.date | None = None,
) -> pl.Series:
    """Convert `local_times` to UTC. A time in the spring gap takes the offset before the gap.

    Args:
        local_times: Naive times in file order, which disambiguates the repeated autumn hour.
        previous_time: The last time of the previous chunk.
        vessel_ids: The vessel of each row, for files that are grouped by vessel.
        second_fold_date: The date on which every ambiguous time is in the hour's second occurrence.
    """
    zone = parse_timezone(timezone)
    local_times = local_times.dt.cast_time_unit("us")
    if not isinstance(zone, ZoneInfo):
        return (local_times - zone.utcoffset(None)).cast(UTC_TIME)
    early = _to_epoch_us(local_times, zone, "earliest")
    late = _to_epoch_us(local_times, zone, "latest")
    if early.null_count() > local_times.null_count():
        day_before = _to_epoch_us(local_times - dt.timedelta(days=1), zone, "earliest")
        with_prior_offset = day_before + 86_400_000_000
        early, late = early.fill_null(with_prior_offset), late.fill_null(with_prior_offset)
    if second_fold_date:
        early = late.zip_with((local_times.dt.date() == second_fold_date).fill_null(False), early)
    if (early != late).any():
        rows = pl.DataFrame({"early": early, "late": late, "vessel": vessel_ids}).with_row_index()
        resolved = _resolve_ambiguous_times(rows.drop_nulls("early"), previous_time)
        early = early.scatter(list(resolved), list(resolved.values()))
    return early.cast(UTC_TIME)


@lru_cache
def list_repeated_hours(timezone: str) -> tuple[dt.datetime, ...]:
    """Return a local time within each hour that has occurred twice in `timezone` since 2000."""
    zone = parse_timezone(timezone)
    if not isinstance(zone, ZoneInfo):
        return ()
    end = dt.datetime(dt.date.today().year + 1, 1, 1)
    local = pl.datetime_range(dt.datetime(2000, 1, 1, 0, 45), end, "1h", eager=True)
    is_repeated = _to_epoch_us(local, zone, "earliest") != _to_epoch_us(local, zone, "latest")
    return tuple(local.filter(is_repeated))


def is_repeated_time(times: pl.Series, timezone: str) -> pl.Series:
    """Return a mask of the UTC `times` whose local time in `timezone` occurs twice."""
    zone = parse_timezone(timezone)
    if not isinstance(zone, ZoneInfo):
        return times != times
    local = times.dt.convert_time_zone(zone.key).dt.replace_time_zone(None)
    return _to_epoch_us(local, zone, "earliest") != _to_epoch_us(local, zone, "latest")


def _to_epoch_us(local_times: pl.Series, zone: ZoneInfo, ambiguous: str) -> pl.Series:
    local = local_times.dt.replace_time_zone(
        zone.key, ambiguous=pl.Series([ambiguous]), non_existent="null"
    )
    return local.dt.epoch("us")


def _resolve_ambiguous_times(
    rows: pl.DataFrame, previous_time: dt.datetime | None
) -> dict[int, int]:
    """Map each ambiguous row index to its earliest UTC time that keeps the rows in order."""
    direction = 1
    if (rows["early"].diff().sign().sum() or 0) < -1:  # descending order: negate the times
        direction = -1
        rows = rows.with_columns(early=-pl.col("late"), late=-pl.col("early"))
    vessel = pl.col("vessel")
    is_new_vessel = vessel.ne_missing(vessel.shift()) & (pl.int_range(pl.len()) > 0)
    change_count, vessel_count = rows.select(is_new_vessel.sum(), count=vessel.n_unique()).row(0)
    is_grouped_by_vessel = change_count < vessel_count <= rows.height / 2
    ambiguous_rows = rows.with_columns(
        previous_unambiguous=pl.when(pl.col("early") == pl.col("late")).then("early").shift(),
        restart=is_new_vessel & is_grouped_by_vessel,
    ).filter(pl.col("early") != pl.col("late"))
    last = direction * round(previous_time.timestamp() * 1e6) if previous_time else None
    resolved = {}
    for row, early, late, _, previous_unambiguous, restart in ambiguous_rows.iter_rows():
        last = None if restart else previous_unambiguous or last
        is_second_occurrence = last is not None and early < last - _OUT_OF_ORDER_US <= late
        last = late if is_second_occurrence else early
        resolved[row] = direction * last
    starts_in_hour = previous_time is None and rows["index"][0] in resolved
    if direction < 0 and starts_in_hour and [*resolved.values()] == [*-ambiguous_rows["early"]]:
        return dict(zip(resolved, -ambiguous_rows["late"], strict=True))  # the hour occurs once
    return resolved
