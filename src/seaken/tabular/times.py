"""Parsing of timestamps in all common formats to UTC."""

import datetime as dt
import logging
import re
from dataclasses import dataclass

import polars as pl

from seaken.errors import SeakenError
from seaken.tabular.cells import (
    ROUNDED_NUMBER_PATTERN,
    is_blank,
    strip_thousands_separators,
    to_numbers,
)
from seaken.tabular.datetime_grammar import build_local_time, parse_datetime_fields
from seaken.tabular.timezones import UTC_TIME, localize_times, parse_timezone

log = logging.getLogger(__name__)

DATE_ORDER_HINT = "Say which with --column date_order=dmy or --column date_order=mdy"

_NAIVE_TIME = pl.Datetime("us")
_SPREADSHEET_EPOCH_DAY = 25_569
_SPREADSHEET_DAYS = (32_874, 73_051)  # 1990 to 2100
_VALID_RANGE = (dt.datetime(1900, 1, 1), dt.datetime(2200, 1, 1))
_FIRST_AIS_YEAR = 2004
"""The year in which AIS became mandatory."""
_ISO = re.compile(
    r"\d{4}-\d\d-\d\d(?P<between>[T ])\d\d:\d\d:\d\d(?P<fraction>\.\d+)?"
    r"(?P<zone>Z| ?UTC| GMT| ?(?P<hours>[-+][01]\d)(?::?(?P<minutes>[0-5]\d))?(?: UTC)?|)",
    re.ASCII,
)
_NUMBER = r"^\d+(?:[.,]\d*)?$|^\d[.,]\d{8,}[eE]\+?\d+$"


class AmbiguousDateError(SeakenError):
    """Nothing shows whether a date such as 01/02/2024 has the day or the month first."""


def parse_times(cells: pl.Series, timezone: str = "UTC") -> pl.Series:
    """Parse text, epochs or datetimes to UTC. Blank cells are null; invalid cells raise."""
    times = TimeParser(timezone, f"column {cells.name}").parse_column(cells)
    unparsed = cells.filter(times.is_null() & ~is_blank(cells))
    if unparsed.len():
        raise SeakenError(
            f"column {cells.name}: {unparsed[0]!r} is not a time. Write it as 2024-05-01T06:00:00Z"
        )
    return times


def parse_timestamp(timestamp: str | dt.date, timezone: str = "UTC") -> dt.datetime:
    """Parse one timestamp, such as the value of `--start`, to UTC."""
    if isinstance(timestamp, dt.datetime):
        zone = timestamp.tzinfo or parse_timezone(timezone)
        return timestamp.replace(tzinfo=zone).astimezone(dt.UTC)
    parser = TimeParser(timezone, "time")
    time: dt.datetime | None = parser.parse_column(pl.Series([str(timestamp)]))[0]
    if time is None:
        raise SeakenError(
            f"{timestamp!r} is not a time. Write it as 2024-05-01 or 2024-05-01T06:00"
        )
    return time.astimezone(dt.UTC)


@dataclass
class TimeParser:
    """Parses a time column chunk by chunk, keeping the date order and last time between chunks."""

    timezone: str
    source_name: str
    """The file or column, for error messages."""
    day_first: bool | None = None
    """The order of day and month, once it is given or inferred from a value over 12."""
    default_day_first: bool | None = None
    """The provider's order, used unless the first dates contradict it."""
    date_order_hint: str = "Write dates as 2024-05-01"
    last_time: dt.datetime | None = None
    fold: int = 0
    """1 if the input starts in the second occurrence of the hour that repeats when DST ends."""
    _second_fold_date: dt.date | None = None

    def parse_column(self, cells: pl.Series, vessel_ids: pl.Series | None = None) -> pl.Series:
        """Return UTC times, null for invalid cells. See `localize_times` for `vessel_ids`."""
        if isinstance(cells.dtype, pl.Datetime) and cells.dtype.time_zone:
            return cells.dt.convert_time_zone("UTC").cast(UTC_TIME)
        if cells.dtype in (pl.Datetime, pl.Date):
            timestamps = _attach_offset(cells.cast(_NAIVE_TIME), None)
        elif cells.dtype.is_numeric():
            timestamps = _parse_numbers(cells)
        else:
            timestamps = self._parse_text(cells.cast(pl.String))
        local, offset = timestamps["local"], timestamps["offset_min"]
        local = local.set(~local.is_between(*_VALID_RANGE), None)
        if self.fold and not self._second_fold_date:
            self._second_fold_date = local.drop_nulls().head(1).dt.date().first()  # type: ignore[assignment]
        context = (self.timezone, self.last_time, vessel_ids, self._second_fold_date)
        if offset.null_count() == offset.len():
            times = localize_times(local, *context)
        else:
            times = (local - (offset * 60_000_000).cast(pl.Duration("us"))).cast(UTC_TIME)
            if offset.has_nulls():
                naive = pl.select(pl.when(offset.is_null()).then(local)).to_series()
                times = times.fill_null(localize_times(naive, *context))
        self.last_time = times.drop_nulls().last() or self.last_time  # type: ignore[assignment]
        return times.alias(cells.name)

    def _parse_text(self, text: pl.Series) -> pl.DataFrame:
        """Parse epochs or one ISO format directly, then each remaining unique value by grammar."""
        sample = str(text.drop_nulls().first())
        if re.fullmatch(r"\d{9,}(?:\.\d+)?", sample):
            timestamps = _parse_numbers(text.set(text.str.contains(ROUNDED_NUMBER_PATTERN), None))
        else:
            timestamps = _parse_iso(text, sample)
        is_unparsed = timestamps["local"].is_null() & text.is_not_null()
        if not is_unparsed.any():
            return timestamps
        unique_text = text.filter(is_unparsed).unique(maintain_order=True)
        trimmed = strip_thousands_separators(unique_text.str.strip_chars(" \t\xa0'\"="))
        is_numeric = trimmed.str.contains(_NUMBER)
        numbers = _parse_numbers(trimmed.filter(is_numeric))
        textual = self._parse_with_grammar(trimmed.filter(~is_numeric))
        parsed = pl.concat([numbers, textual]).with_columns(
            text=pl.concat([unique_text.filter(is_numeric), unique_text.filter(~is_numeric)])
        )
        joined = text.to_frame("text").join(parsed, "text", "left", maintain_order="left")
        timestamps = pl.DataFrame(
            joined[name].zip_with(is_unparsed, timestamps[name]) for name in timestamps.columns
        )
        self._reject_partly_swapped(text, timestamps["local"])
        return timestamps

    def _reject_partly_swapped(self, text: pl.Series, local: pl.Series) -> None:
        """Raise if a spreadsheet in another locale swapped day and month where both are <= 12."""
        is_year_last = text.str.contains(r"^\s*\d\d?[-/.]\d\d?[-/.]")
        unconverted = local.filter(is_year_last).drop_nulls()
        converted = local.filter(~is_year_last).drop_nulls()
        if not (len(unconverted) and len(converted)):
            return
        if (unconverted.dt.day() > 12).all() and (converted.dt.day() <= 12).all():
            swapped = converted.dt.replace(month=converted.dt.day(), day=converted.dt.month())
            median = unconverted.median()
            if ((swapped - median).abs() - (converted - median).abs()).dt.total_hours().sum() < 0:
                raise SeakenError(
                    f"{self.source_name}: a spreadsheet seems to have swapped day and month in "
                    f"{converted[0]:%Y-%m-%d}, and not in {text.filter(is_year_last)[0]}. "
                    "Use the file as it was before it was saved"
                )

    def _parse_with_grammar(self, text: pl.Series) -> pl.DataFrame:
        if text.is_empty():
            return _attach_offset(pl.Series(dtype=_NAIVE_TIME), None)
        fields = parse_datetime_fields(text)
        day_before_month = fields.filter(pl.col("month").is_between(13, 31), pl.col("day") <= 12)
        if day_before_month["month"].n_unique() > 1:
            raise SeakenError(
                f"{self.source_name}: {day_before_month['text'][0]} has the day before the month. "
                "Write dates as 2024-05-31"
            )
        if self.day_first is None:
            self._reject_year_first(fields.filter("short_year", pl.col("second") <= 12))
        return fields.select(
            local=build_local_time(self._infer_day_first(fields)), offset_min="offset_min"
        )

    def _reject_year_first(self, short_years: pl.DataFrame) -> None:
        """Raise for YY/MM/DD. As DD/MM/YY, 24/05/01 predates AIS and 24/05/17 to 19 span years."""
        years = range(_FIRST_AIS_YEAR, dt.date.today().year + 1)
        if short_years["first"].n_unique() != 1 or 2000 + short_years["first"][0] not in years:
            return
        if short_years["year"].n_unique() > 1 or short_years["year"][0] not in years:
            raise SeakenError(
                f"{self.source_name}: {short_years['text'][0]} seems to have the year first. "
                "Write dates as 2024-05-01"
            )

    def _infer_day_first(self, fields: pl.DataFrame) -> bool:
        """Return whether dates such as 01/02/2024 have the day first."""
        first, second = pl.col("first"), pl.col("second")
        ambiguous = fields.filter(first != second, pl.min_horizontal(first, second) <= 12)
        if ambiguous.is_empty():
            return True
        day_first_dates = ambiguous.filter(first.is_between(13, 31))["text"]
        month_first_dates = ambiguous.filter(second.is_between(13, 31))["text"]
        if self.day_first is None and (day_first_dates.len() or month_first_dates.len()):
            self.day_first = day_first_dates.len() >= month_first_dates.len()
        if self.day_first is not None:
            conflicting = month_first_dates if self.day_first else day_first_dates
            if conflicting.len():
                order = "day" if self.day_first else "month"
                raise SeakenError(
                    f"{self.source_name}: {conflicting[0]} does not have the {order} first, "
                    "as the other dates do. Write dates as 2024-05-01"
                )
            return self.day_first
        example = ambiguous["text"][0]
        self.day_first = self.default_day_first
        if self.day_first is None and ambiguous["has_dots"].all():
            log.info("%s: dates with dots, as in %s, are read day first", self.source_name, example)
            self.day_first = True
        if self.day_first is None:
            raise AmbiguousDateError(
                f"{self.source_name}: {example} could be day/month or month/day. "
                f"{self.date_order_hint}"
            )
        return self.day_first


def _attach_offset(local: pl.Series, offset_min: int | None) -> pl.DataFrame:
    """Return a frame of naive `local` times and their UTC `offset_min`, null if unknown."""
    return local.to_frame("local").with_columns(offset_min=pl.lit(offset_min, pl.Int64))


def _parse_iso(text: pl.Series, sample: str) -> pl.DataFrame:
    """Parse the cells that have the format of `sample`, if that is ISO 8601."""
    if not (iso := _ISO.fullmatch(sample)):
        return _attach_offset(pl.Series(dtype=_NAIVE_TIME).extend_constant(None, text.len()), None)
    digits = len(iso["fraction"] or ".") - 1
    fixed_width = {0: "", 3: ".%3f", 6: ".%6f", 9: ".%9f"}.get(digits, "%.f")  # faster than %.f
    for decimals in dict.fromkeys([fixed_width, "%.f"]):
        time_format = f"%Y-%m-%d{iso['between']}%H:%M:%S{decimals}{iso['zone']}"
        local = text.str.to_datetime(time_format, time_unit="us", strict=False, cache=False)
        if local.null_count() - text.null_count() <= text.len() // 100:
            break
    hours = iso["hours"] or "+0"
    offset_min = int(hours) * 60 + int(hours[0] + (iso["minutes"] or "0"))
    return _attach_offset(local.dt.replace_time_zone(None), offset_min if iso["zone"] else None)


def _parse_numbers(cells: pl.Series) -> pl.DataFrame:
    """Parse epochs from 1973 on (unit inferred by magnitude), YYYYMMDDhhmmss and serial days."""
    number, integer = pl.col("number"), pl.col("integer")
    numbers = pl.DataFrame(
        {"number": to_numbers(cells).fill_nan(None), "integer": cells.cast(pl.Int64, strict=False)}
    )
    epoch_us = (
        pl.when(number.is_between(1e8, 5e9))
        .then((number * 1e6).round().cast(pl.Int64, strict=False))
        .when(number.is_between(3e11, 5e12))
        .then((number * 1e3).round().cast(pl.Int64, strict=False))
        .when(number.is_between(3e14, 5e15))
        .then(number.cast(pl.Int64, strict=False))
        .when(number.is_between(3e17, 5e18))
        .then(pl.coalesce(integer, number.cast(pl.Int64, strict=False)) // 1000)
    )
    numbers = numbers.with_columns(epoch=epoch_us.cast(_NAIVE_TIME))
    if numbers["epoch"].null_count() == numbers["number"].null_count():
        return _attach_offset(numbers["epoch"], 0)
    padded = pl.coalesce(
        pl.when((number * scale).is_between(1.97e13, 2.11e13)).then(number * scale)
        for scale in (1, 100, 1_000_000)
    )
    digits = padded.cast(pl.Int64).cast(pl.String)
    compact = digits.str.to_datetime("%Y%m%d%H%M%S", time_unit="us", strict=False)
    days = pl.when(number.is_between(*_SPREADSHEET_DAYS).all()).then(
        number - _SPREADSHEET_EPOCH_DAY
    )
    serial = ((days * 86_400).round() * 1e6).cast(pl.Int64).cast(_NAIVE_TIME)
    return numbers.select(
        local=pl.coalesce("epoch", compact, serial),
        offset_min=pl.when(pl.col("epoch").is_not_null()).then(pl.lit(0, pl.Int64)),
    )
