import polars as pl
import pytest

from seaken.audit.clock_offsets import align_clocks
from tests.audit.scenes import make_anchored_track, make_traffic

TRAFFIC = pl.concat([make_traffic((0, 60), ships=3), make_anchored_track(1, minutes=(0, 60))])


def make_feed(station, offset_s=0):
    time = pl.col("time") + pl.duration(seconds=offset_s)
    return TRAFFIC.with_columns(time, station=pl.lit(station, pl.String))


@pytest.mark.parametrize("stations", ["ab", "ba", [None, None]])
def test_late_clock_is_shifted_to_the_earlier_one(stations):
    aligned = align_clocks(pl.concat([make_feed(stations[0]), make_feed(stations[1], 60)]))
    assert aligned["time"].equals(pl.concat([TRAFFIC, TRAFFIC])["time"])


def test_early_clock_is_shifted_to_the_majority():
    aligned = align_clocks(pl.concat([make_feed("a", -45), make_feed("b"), make_feed("c")]))
    assert aligned["time"].equals(pl.concat([TRAFFIC] * 3)["time"])


def test_synchronized_clocks_are_unchanged():
    reports = pl.concat([make_feed("a"), make_feed("b", 1)])
    assert align_clocks(reports).equals(reports)
