"""The grammar of textual dates and times."""

import polars as pl

MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
ZONE_OFFSET_HOURS = {
    "z": 0, "utc": 0, "gmt": 0, "wet": 0, "west": 1, "cet": 1, "cest": 2, "eet": 2, "eest": 3,
    "edt": -4, "est": -5, "mdt": -6, "mst": -7, "pdt": -7, "pst": -8, "jst": 9,
    "kst": 9, "hkt": 8, "sgt": 8,
}  # fmt: skip
"""UTC offsets of unambiguous zone abbreviations. CST, IST and BST are ambiguous."""

_GRAMMAR = r"""(?x)^
(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,?\s+)?
(?:
    (?<year>\d{4}) [-/._\ ] (?<month>\d\d?|[a-z]{3,9}) [-/._\ ] (?<day>\d\d?)
  | (?<year2>\d{4}) (?<month2>\d\d) (?<day2>\d\d)
  | (?<day3>\d\d?) (?:st|nd|rd|th|\.)? [-/\ ]? (?<month3>[a-z]{3,9}) \.?,? [-/\ ]?
    (?<year3>\d{4}|\d\d)
  | (?<month4>[a-z]{3,9}) \.? [-/\ ]+ (?<day4>\d\d?) (?:st|nd|rd|th)? ,? [-/\ ] (?<year4>\d{4})
  | (?<first>\d\d?) (?<separator>[-/.]) \ ? (?<second>\d\d?) [-/.] \ ? (?<year5>\d{4}|\d\d)
)
(?:
    (?:t|[\s,;_:-]+(?:at\s)?)
    (?:
        (?<hour>\d\d?) [:.h_-] (?<minute>\d\d) (?:[:._-](?<sec>\d\d))?
      | (?<hour2>\d\d) (?<minute2>\d\d) (?<sec2>\d\d)?
      | (?<hour3>\d\d?)
    )
    (?:[.,](?<fraction>\d+))?
    \s* (?:(?<meridiem>[ap])\.?m\.?)?
)?
\s* \(? (?<zone>[a-z]{1,4})? \)?
\s* (?:(?<sign>[-+]) (?<offset_hours>[01]?\d) (?::?(?<offset_minutes>[0-5]\d))?
(?:\s?\(?[a-z\ ]+\)?|\[.+\])?)?
$"""
_YEAR_AFTER_TIME = r"^([a-z ]+ \d\d?) (\d\d?:[\d:.]+(?: [-+\w]+)?) (\d{4})$"
"""The output format of the `date` command: Tue Nov 14 22:13:20 UTC 2023."""


def parse_datetime_fields(text: pl.Series) -> pl.DataFrame:
    """Parse each timestamp into fields. In 01/02/2024, `first` is 1 and `second` is 2."""
    lower = text.str.to_lowercase().str.replace_all(r"[年月년월] ?", "-")
    lower = lower.str.replace(r"[日일]", " ").str.replace(
        r"^(\d{4})\. (\d+)\. (\d+)\.?", "$1-$2-$3"
    )
    lower = lower.str.replace(r"(?:오전|上午) ?([\d:]+)", "$1 am")
    lower = lower.str.replace(r"(?:오후|下午) ?([\d:]+)", "$1 pm")
    lower = lower.str.replace_all(r"\s+", " ")
    groups = (
        lower.str.replace(_YEAR_AFTER_TIME, "$1 $3 $2").str.extract_groups(_GRAMMAR).struct.unnest()
    )

    def get_group(name: str) -> pl.Expr:
        return pl.coalesce(pl.col(rf"^{name}\d?$"))

    def parse_group(name: str) -> pl.Expr:
        return get_group(name).cast(pl.Int64, strict=False)

    year, hour, meridiem = parse_group("year"), parse_group("hour").fill_null(0), pl.col("meridiem")
    # 24-05-01 is rejected, since its year may be first or last.
    is_year_last = (pl.col("separator") != "-") | (pl.col("year5").str.len_bytes() == 4)
    month_name = get_group("month").str.head(3).replace_strict(MONTHS, range(1, 13), default=None)
    hour = pl.when(meridiem.is_null()).then(hour).otherwise(hour % 12 + 12 * (meridiem == "p"))
    minute, second = parse_group("minute").fill_null(0), parse_group("sec").fill_null(0)
    seconds = (hour * 60 + minute) * 60 + second
    micros = pl.col("fraction").str.head(6).str.pad_end(6, "0").cast(pl.Int64, strict=False)
    offset_min = parse_group("offset_hours") * 60 + parse_group("offset_minutes").fill_null(0)
    zone_offset_min = (
        pl.col("zone").replace_strict(ZONE_OFFSET_HOURS, default=None, return_dtype=pl.Int64) * 60
    )
    is_valid = pl.all_horizontal(
        hour <= 24,
        minute < 60,
        second <= 60,
        pl.col("fraction").is_null() | get_group("sec").is_not_null(),
        pl.col("zone").is_null() | zone_offset_min.is_not_null(),
    )
    return groups.select(
        text=text,
        year=pl.when(year >= 100).then(year).otherwise((year + 30) % 100 + 1970),
        month=pl.coalesce(parse_group("month"), month_name),
        day=parse_group("day"),
        first=pl.when(is_year_last).then(parse_group("first")),
        second=pl.when(is_year_last).then(parse_group("second")),
        short_year=pl.col("year5").str.len_bytes() == 2,
        has_dots=pl.col("separator") == ".",
        micros=pl.when(is_valid).then(seconds * 1_000_000 + micros.fill_null(0)),
        offset_min=pl.coalesce(
            pl.when(pl.col("sign") == "-").then(-offset_min).otherwise(offset_min), zone_offset_min
        ),
    )


def build_local_time(day_first: bool) -> pl.Expr:
    """Build a naive datetime from `parse_datetime_fields` columns; null for an invalid date."""
    day, month = ("first", "second") if day_first else ("second", "first")
    date = pl.format("{}-{}-{}", "year", pl.coalesce("month", month), pl.coalesce("day", day))
    midnight = date.str.to_datetime("%Y-%m-%d", time_unit="us", strict=False)
    return midnight + pl.col("micros").cast(pl.Duration("us"))
