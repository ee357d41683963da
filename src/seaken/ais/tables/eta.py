"""Parsing of estimated times of arrival to `MM-DD HH:MM`."""

from contextlib import suppress

import polars as pl

from seaken.errors import SeakenError
from seaken.tabular.cells import to_numbers, to_text
from seaken.tabular.times import TimeParser

ETA_FIELDS = ("eta_month", "eta_day", "eta_hour", "eta_minute")

_ETA = r"""(?xi)^ (?:
    (?:\d{4}[-/.])? (?<month>\d\d?) [-/] (?<day>\d\d?) (?:[T\ ]+|$)
  | \d{4} \. (?<month2>\d\d?) \. (?<day2>\d\d?) (?:[T\ ]+|$)
  | (?<first>\d\d?) [-/.] (?<second>\d\d?) [-/.] (?:\d{4}|\d\d) (?:[T\ ,]+|$)
) (?: (?<hour>\d\d?) : (?<minute>\d\d?) [:.\d]* \ ? (?<meridiem>[ap]m)? | $ )"""
_OTHER_TIMESTAMP = r"\pL{3}|[月월]|^\d{5}[.,]|^\d{10}"
"""Month names, spreadsheet days and epochs."""
_MAX_PACKED = 13 << 16
"""AIS packs the month, day, hour and minute into 4, 5, 5 and 6 bits."""


def parse_etas(rows: pl.DataFrame, day_first: bool | None) -> pl.Series:
    """Parse the column `eta` of `rows`, or else the columns `ETA_FIELDS`.

    Args:
        day_first: The order of the table's other dates. It applies to a date such as 01/02/2024
            unless another ETA shows the order. If neither does, that ETA is null.
    """
    if "eta" not in rows.columns:
        numbers = (to_numbers(rows[name]).alias(name[4:]) for name in ETA_FIELDS if name in rows)
        return _format_fields(pl.DataFrame(numbers))
    text = to_text(rows["eta"])
    groups = text.str.extract_groups(_ETA).struct.unnest()
    groups = groups.with_columns(
        pl.exclude("meridiem").cast(pl.Int32, strict=False),
        number=text.str.extract(r"^(\d{5,8})(?:\.0+)?$").cast(pl.Int32, strict=False),
    )
    first, second, number = pl.col("first"), pl.col("second"), pl.col("number")
    day_first_count, month_first_count = (groups["first"] > 12).sum(), (groups["second"] > 12).sum()
    if day_first_count != month_first_count:
        day_first = day_first_count > month_first_count
    is_day_first = (
        pl.when((first > 12) | (first == second)).then(True).when(second > 12).then(False)
    )
    is_swapped = is_day_first.otherwise(pl.lit(day_first, pl.Boolean))
    hour, meridiem = pl.col("hour"), pl.col("meridiem").str.to_lowercase()

    def extract_digits(power: int, shift: int, bit_count: int) -> pl.Expr:
        """Return a field of MMDDhhmm, or of the packed form."""
        packed = number // 2**shift % 2**bit_count
        return pl.when(number < _MAX_PACKED).then(packed).otherwise(number // 10**power % 100)

    def select_by_order(if_day_first: pl.Expr, if_month_first: pl.Expr) -> pl.Expr:
        return pl.when(is_swapped).then(if_day_first).when(~is_swapped).then(if_month_first)

    fields = groups.select(
        month=pl.coalesce(
            "month", "month2", select_by_order(second, first), extract_digits(6, 16, 4)
        ),
        day=pl.coalesce("day", "day2", select_by_order(first, second), extract_digits(4, 11, 5)),
        hour=pl.coalesce(hour % 12 + 12 * (meridiem == "pm"), hour, extract_digits(2, 6, 5)),
        minute=pl.coalesce("minute", extract_digits(0, 0, 6)),
    )
    if (fields["month"] > 12).sum() > (groups["day"] > 12).sum():  # 16/05 08:00
        month, day, has_no_year = pl.col("month"), pl.col("day"), groups["month"].is_not_null()
        fields = fields.with_columns(
            month=pl.when(has_no_year).then(day).otherwise(month),
            day=pl.when(has_no_year).then(month).otherwise(day),
        )
    etas = _format_fields(fields)
    timestamps = text.set(etas.is_not_null() | ~text.str.contains(_OTHER_TIMESTAMP), None)
    if timestamps.count():
        with suppress(SeakenError):
            times = TimeParser("UTC", "eta", day_first).parse_column(timestamps)
            return etas.fill_null(times.dt.strftime("%m-%d %H:%M"))
    return etas


def _format_fields(fields: pl.DataFrame) -> pl.Series:
    def format_field(name: str, low: int, high: int) -> pl.Expr:
        number = (pl.col(name) if name in fields else pl.lit(None)).cast(pl.Int8, strict=False)
        return pl.when(number.is_between(low, high)).then(number.cast(pl.String).str.zfill(2))

    time = " " + format_field("hour", 0, 23) + ":" + format_field("minute", 0, 59)
    date = format_field("month", 1, 12) + "-" + format_field("day", 1, 31)
    return fields.with_columns(eta=date + time.fill_null(""))["eta"]
