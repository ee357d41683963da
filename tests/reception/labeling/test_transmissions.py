from datetime import timedelta

import numpy as np
import polars as pl
import pytest

from seaken.geo.station import Station
from seaken.reception.labeling.transmissions import (
    count_transmissions,
    exclude_outages,
    select_station_reports,
)
from tests.reception.station_logs import START, STATION, make_track

MINUTE = (pl.col("time") - START).dt.total_minutes()


def count_windows(reports, station=STATION):
    return count_transmissions(select_station_reports(reports, station), station)


@pytest.mark.parametrize(
    ("status", "sog", "interval_s"),
    [(0, 12, 10), (0, 18, 6), (0, 28, 2), (5, 0, 180), (1, 18, 10), (None, 0, 180), (0, 12, 60)],
)
def test_a_complete_track_has_no_missed_transmission(status, sog, interval_s):
    track = make_track(1, 0, 40.1, -40, 0, 3600, interval_s, sog)
    windows = count_windows(track.with_columns(status=pl.lit(status, pl.Int8)))
    counts = windows.filter(MINUTE.is_between(0, 59)).select("sent", "received").rows()
    assert counts == [(360 // interval_s, 360 // interval_s)] * 10


def test_reports_ahead_of_schedule_do_not_hide_missed_ones():
    turning = make_track(1, 0, 40.1, -40, 0, 3600, interval_s=3).filter(MINUTE % 6 < 3)
    received = count_windows(turning).filter(pl.col("received") > 0)["received"]
    assert received.to_list() == pytest.approx([18] * 10, abs=1)


def test_a_gap_is_interpolated_and_the_ends_are_dead_reckoned():
    track = make_track(1, -3600, 40.1, -40, 0, 4 * 3600)
    windows = count_windows(track.filter(MINUTE.is_between(1, 29) | MINUTE.is_between(90, 119)))
    assert windows["time"].diff().drop_nulls().unique().to_list() == [timedelta(minutes=6)]
    assert windows.filter(received=0, dead_reckoned_s=0).height == 10
    truth = track.group_by(pl.col("time").dt.truncate("6m")).agg(true_lat=pl.mean("lat"))
    joined = windows.join(truth, on="time")
    np.testing.assert_allclose(joined["lat"], joined["true_lat"], atol=0.003)


def test_dead_reckoning_stops_at_land():
    station = Station(id="a", lat=48.36, lon=-4.57, antenna_height_m=70)
    windows = count_windows(make_track(1, 0, 48.45, -4.94, 90, 720), station)
    assert 0 < windows.filter(MINUTE > 11).height < 5


def test_a_well_received_moored_ship_that_stops_was_not_missed():
    moored = make_track(1, 0, 40.1, -40, 0, 3600, 180, sog=0).with_columns(
        status=pl.lit(5, pl.Int8)
    )
    assert count_windows(moored)["received"].min() == 2


def test_announced_slots_reveal_misses_that_the_schedule_hides():
    turning = make_track(1, 0, 40.1, -40, 0, 3600, interval_s=3)
    turning = turning.filter(np.random.default_rng(0).random(turning.height) < 0.6)
    scheduled, announced = (
        count_windows(turning.with_columns(slot_timeout=pl.lit(timeout, pl.Int8)))
        .filter(MINUTE.is_between(0, 50))["received"]
        .mean()
        for timeout in (None, 3)
    )
    assert scheduled > 0.9 * 36
    assert announced == pytest.approx(0.6 * 36, abs=2)


def test_windows_during_an_outage_or_outside_the_log_are_excluded():
    track = make_track(1, 0, 40.1, -40, 0, 7200).filter(~MINUTE.is_between(30, 59))
    windows = exclude_outages(count_windows(track))
    assert windows["received"].to_list() == [36] * 15
