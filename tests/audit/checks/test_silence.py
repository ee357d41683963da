import polars as pl
import pytest

from seaken.geo.geodesy import compute_distance_km
from tests.audit.scenes import (
    STATION,
    get_timestamp,
    make_anchored_track,
    make_track,
    make_traffic,
    select_minutes,
)


@pytest.mark.parametrize("station", [None, STATION])
@pytest.mark.parametrize("minutes", [30, 90])
def test_a_switch_off_among_other_ships_is_found(audit, station, minutes):
    ship = make_track(1, -30, 5).filter(~select_minutes(60, 60 + minutes))
    (finding,) = audit(make_traffic(), ship, station=station).to_dicts()
    assert (finding["kind"], finding["mmsi"]) == ("silence", 1)
    assert (finding["end"] - finding["start"]).total_seconds() == 60 * (minutes + 1)
    assert "after reporting every 60 s while moving at 10 kn" in finding["reason"]


def test_open_gap_is_found(audit):
    (finding,) = audit(make_traffic(), make_track(1, -30, 5, minutes=(0, 60))).to_dicts()
    assert "not received since" in finding["reason"]


def test_gap_that_is_mostly_a_hole_in_the_log_is_not_found(audit):
    ship = make_track(1, -30, 5, minutes=(0, 420)).filter(~select_minutes(60, 336))
    assert audit(
        pl.concat([make_traffic((0, 420)), ship]).filter(~select_minutes(80, 320))
    ).is_empty()


def test_gap_that_includes_a_hole_says_so(audit):
    ship = make_track(1, -30, 5, minutes=(0, 300)).filter(~select_minutes(60, 240))
    reports = pl.concat([make_traffic((0, 300)), ship]).filter(~select_minutes(120, 180))
    assert "3.0 h (no vessel was received for 60 min of that)" in audit(reports)["reason"].item()


def test_gap_alongside_a_ship_ranks_high_and_that_of_its_boat_low(audit):
    def make_stationary_track(mmsi, east, silent_from):
        track = make_track(mmsi, east, 0, knots=0, minutes=(0, 600), interval_min=3)
        return track.filter(~select_minutes(silent_from, silent_from + 90))

    ships = [(1, 0, 60), (2, 0.066, 999), (3, 3, 240), (982090001, 6, 420), (5, 6.03, 999)]
    anchorage = [make_stationary_track(10 + i, -1 - i / 2, 999) for i in range(10)]
    found = audit(make_traffic((0, 600)), *anchorage, *(make_stationary_track(*s) for s in ships))
    assert found["mmsi"].to_list() == [1, 3, 982090001]
    assert "67 m from 2;" in found["reason"][0]
    assert " m from " not in found["reason"][1]
    assert "own boat" in found["reason"][2]


def test_switch_off_just_after_departure_is_found(audit):
    leaving = make_track(1, -10, 5, knots=lambda minute: 10.0 * (minute > 90), status=None)
    slowly_at_rest = (pl.col("sog") > 0) | (pl.int_range(pl.len()) % 3 == 0)
    found = audit(make_traffic(), leaving.filter(slowly_at_rest, ~select_minutes(96, 160)))
    assert found.select("kind", "mmsi").rows() == [("silence", 1)]


def test_gap_at_anchor_is_found_but_a_low_reporting_rate_is_not(audit):
    slow = make_anchored_track(2, 5, 5, (0, 240)).gather_every(12)
    found = audit(
        make_traffic(),
        make_anchored_track(1, minutes=(0, 240)).filter(~select_minutes(60, 150)),
        slow,
    )
    assert found.select("kind", "mmsi").rows() == [("silence", 1)]


@pytest.mark.parametrize("station", [None, STATION])
def test_leaving_coverage_and_end_of_input_give_no_finding(audit, station):
    leaving = make_track(1, 0, 0, knots=15, minutes=(0, 130))
    almost_last = make_track(2, -30, 5, minutes=(0, 225))
    assert audit(make_traffic(), leaving, almost_last, station=station).is_empty()


def test_bounding_box_crop_gives_no_finding(audit):
    assert audit(make_traffic((0, 600)).filter(pl.col("lat") < -40.9)).is_empty()


def test_dead_zone_gives_no_finding(audit):
    lane = pl.concat(make_track(i, -40, i / 3, minutes=(40 * i, 40 * i + 260)) for i in range(1, 5))
    shadowed = compute_distance_km(*lane.select("lat", "lon").to_numpy().T, -41, 180) < 7
    assert audit(make_traffic((0, 420)), lane.filter(~shadowed)).is_empty()


def test_outages_and_satellite_passes_give_no_finding(audit):
    assert audit(make_traffic().filter(~select_minutes(60, 150))).is_empty()
    passes = (pl.col("time") - get_timestamp(0)).dt.total_minutes() % 95 < 12
    assert audit(make_traffic((0, 600)).filter(passes)).is_empty()


def test_gap_threshold_scales_with_the_downsampling_interval(audit):
    downsampled = make_traffic((0, 900), interval_min=20)
    lost = (pl.col("mmsi") == 105) & select_minutes(300, 340)
    off = (pl.col("mmsi") == 107) & select_minutes(300, 600)
    assert audit(downsampled.filter(~lost, ~off))["mmsi"].to_list() == [107]


def test_switch_off_at_a_berth_is_found_only_for_merchant_vessels(audit):
    arriving = make_track(1, knots=lambda minute: 6.0 * (minute < 45), status=None).filter(
        ~select_minutes(60, 200)
    )
    ashore = pl.concat([make_traffic(), arriving]).with_columns(
        pl.col("lat") + 90, pl.col("lon") % 360 - 178
    )
    assert audit(ashore).is_empty()
    assert audit(ashore, ship_types={1: 80})["kind"].to_list() == ["silence"]
    assert audit(make_traffic(), arriving)["kind"].to_list() == ["silence"]


def test_simultaneous_gaps_of_distant_vessels_give_no_finding(audit):
    ducted = [make_track(i, 40 * i - 80, 200, knots=0) for i in range(1, 4)]
    away = select_minutes(60, 130)
    together = audit(make_traffic(), pl.concat(ducted).filter(~away), station=STATION)
    assert "silence" not in together["kind"]
