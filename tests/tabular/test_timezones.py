import datetime as dt

import polars as pl
import pytest

from seaken.errors import SeakenError
from seaken.tabular.times import TimeParser
from seaken.tabular.timezones import localize_times, parse_timezone


def make_dst_end_times(zone="Europe/Paris", day=dt.datetime(2024, 10, 26, 23)):
    """Return UTC times across the end of daylight saving time, and their naive local times."""
    utc = pl.datetime_range(day, day + dt.timedelta(hours=4), "7m", time_zone="UTC", eager=True)
    return utc, utc.dt.convert_time_zone(zone).dt.replace_time_zone(None)


def test_row_order_disambiguates_the_repeated_hour():
    utc, local = make_dst_end_times()
    assert localize_times(local, "Europe/Paris").equals(utc)
    assert localize_times(local.reverse(), "Europe/Paris").equals(utc.reverse())


def test_southern_hemisphere_dst_ends_in_april():
    utc, local = make_dst_end_times("Australia/Sydney", dt.datetime(2024, 4, 6, 14))
    assert localize_times(local, "australia/sydney").equals(utc)


def test_times_do_not_depend_on_chunk_boundaries():
    utc, local = make_dst_end_times()
    for split_index in range(0, len(local), 3):
        parser = TimeParser("Europe/Paris", "file")
        assert pl.concat(
            [parser.parse_column(local[:split_index]), parser.parse_column(local[split_index:])]
        ).equals(utc)


def test_rows_grouped_by_vessel_are_disambiguated_per_vessel():
    utc, local = make_dst_end_times()
    first, second = slice(0, 20), slice(15, None)
    vessel_ids = pl.Series([1] * 20 + [2] * (len(local) - 15))
    times = localize_times(
        pl.concat([local[first], local[second]]), "Europe/Paris", vessel_ids=vessel_ids
    )
    assert times.equals(pl.concat([utc[first], utc[second]]))


def test_slightly_unordered_timestamps_do_not_imply_dst_transition():
    local = pl.Series([dt.datetime(2024, 10, 27, 2, 10, s) for s in (5, 3, 6)])
    assert localize_times(local, "Europe/Paris").dt.hour().to_list() == [0, 0, 0]


def test_nonexistent_local_time_uses_prior_offset():
    local = pl.Series([dt.datetime(2024, 3, 31, 2, 30), None])
    expected = [dt.datetime(2024, 3, 31, 1, 30, tzinfo=dt.UTC), None]
    assert localize_times(local, "Europe/Paris").to_list() == expected


def test_utc_offset_is_parsed_as_timezone():
    assert parse_timezone("UTC-03:30").utcoffset(None) == -dt.timedelta(hours=3.5)


@pytest.mark.parametrize("name", ["Paris", "", "../etc", "Europe"])
def test_unknown_timezone_raises(name):
    with pytest.raises(SeakenError, match="unknown time zone"):
        parse_timezone(name)
