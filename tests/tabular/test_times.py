import datetime as dt

import polars as pl
import pytest

from seaken.errors import SeakenError
from seaken.tabular.times import TimeParser, parse_times, parse_timestamp

TIMESTAMP = dt.datetime(2024, 5, 13, 18, 4, 5, tzinfo=dt.UTC)


@pytest.mark.parametrize(
    "text",
    [
        "2024-05-13T18:04:05Z",
        "2024-05-13 18:04:05 UTC",
        "2024-05-13 18:04:05 GMT",
        "2024-05-13 18:04:05.000000000 +0000 UTC",
        "2024-05-13T20:04:05+02:00",
        "2024-05-13 14:34:05-0330",
        "2024-05-13 13:04:05-05",
        "2024-05-13 20:04:05 CEST",
        "Mon, 13 May 2024 18:04:05 +0000",
        "Mon May 13 20:04:05 CEST 2024",
        "20240513T180405Z",
        "1,715,623,445",
        "1715623445",
        "1715623445.0",
        "1715623445000",
        "1715623445000000",
        "1715623445000000000",
        "1.715623445e+09",
    ],
)
def test_timestamp_with_zone_ignores_timezone_argument(text):
    assert parse_timestamp(text, "Asia/Tokyo") == TIMESTAMP


@pytest.mark.parametrize(
    "text",
    [
        "2024-05-13T20:04:05",
        " 2024/5/13 20:04:05 ",
        "13/05/2024 20:04:05",
        "5/13/24 8:04:05 PM",
        "13.05.2024, 20.04.05",
        "13-May-2024 20:04:05",
        "May 13th, 2024 at 8:04:05 p.m.",
        "20240513_200405",
        "2024年5月13日 20:04:05",
        "20240513200405",
        "45425.83616898",
    ],
)
def test_naive_timestamp_uses_timezone_argument(text):
    assert parse_timestamp(text, "Europe/Paris") == TIMESTAMP


def test_mixed_formats_keep_fractional_seconds():
    cells = ["2024-05-13T18:04:05Z", "2024-05-13T18:04:05.25Z", "NA", None, "1715623445.5"]
    expected = [TIMESTAMP + dt.timedelta(seconds=s) for s in (0, 0.25, 0.5)]
    assert parse_times(pl.Series(cells)).to_list() == [*expected[:2], None, None, expected[2]]


@pytest.mark.parametrize(
    "text",
    ["2024-02-30", "2024-05-13 25:00", "24-05-13", "0000-01-01T00:00:00", "1.71562E+09", "59", "x"],
)
def test_invalid_timestamp_raises(text):
    with pytest.raises(SeakenError, match="is not a time"):
        parse_times(pl.Series("seen", [text]))


def test_ambiguous_date_order_raises():
    with pytest.raises(SeakenError, match="01/02/2024 could be day/month or month/day"):
        parse_times(pl.Series(["01/01/2024", "01/02/2024"]))


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["2024-01-05", "2024-12-05", "13/05/2024"], "swapped day and month in 2024-01-05"),
        (["45296.25", "13/05/2024"], "swapped day and month in 2024-01-05"),
        (["2024-12-05", "2024-13-05", "2024-14-05"], "2024-13-05 has the day before the month"),
    ],
)
def test_swapped_day_and_month_raise(cells, message):
    with pytest.raises(SeakenError, match=message):
        parse_times(pl.Series(cells))


def test_consistent_mixed_formats_are_not_reported_as_swapped():
    assert parse_times(pl.Series(["2024-05-01", "13/05/2024"])).dt.day().to_list() == [1, 13]


def test_value_over_12_sets_date_order_for_later_chunks():
    parser = TimeParser("UTC", "file")
    assert parser.parse_column(pl.Series(["01/02/2024", "01/13/2024"])).dt.day().to_list() == [
        2,
        13,
    ]
    assert parser.parse_column(pl.Series(["03/04/2024"])).dt.month().to_list() == [3]
    with pytest.raises(SeakenError, match="14/01/2024 does not have the month first"):
        parser.parse_column(pl.Series(["14/01/2024"]))


@pytest.mark.parametrize(
    "dates", [["24/05/01"], ["24.05.17", "24.05.18"], ["24/05/02", "24/06/03"]]
)
def test_leading_two_digit_year_raises(dates):
    with pytest.raises(SeakenError, match="year first"):
        parse_times(pl.Series([f"{date} 06:00" for date in dates]))


def test_trailing_two_digit_years_parse_across_year_boundary():
    times = parse_times(pl.Series(["31/12/23 06:00", "01/01/24 06:00"]))
    assert times.dt.strftime("%F").to_list() == ["2023-12-31", "2024-01-01"]
