import polars as pl
import pytest

from tests.audit.scenes import (
    displace_reports,
    get_timestamp,
    make_track,
    make_traffic,
    select_minutes,
)


@pytest.mark.parametrize("last_minute", [101, 130, 220, 999])
def test_displacement_of_any_duration_is_one_jump_finding(audit, last_minute):
    (finding,) = audit(
        make_traffic(), displace_reports(make_track(1, -30), select_minutes(100, last_minute), 1.5)
    ).to_dicts()
    assert (finding["kind"], finding["mmsi"]) == ("jump", 1)
    assert get_timestamp(99) <= finding["start"] <= get_timestamp(100)
    assert finding["reason"].startswith("position jumped 167 km in 60 s")


def test_crossing_the_180th_meridian_is_no_jump(audit):
    ship = make_track(1, -30)
    assert ship["lon"].min() < -179 < 179 < ship["lon"].max()
    assert audit(ship).is_empty()


@pytest.mark.parametrize("late_minutes", [-10, 20, 100])
@pytest.mark.parametrize("reports", [1, 12])
def test_late_and_reordered_reports_are_no_jump(audit, late_minutes, reports):
    delay = pl.duration(seconds=(60 * late_minutes + 20) * select_minutes(60, 60 + reports))
    ship = make_track(1, knots=18).with_columns(pl.col("time") + delay)
    assert audit(ship.sample(fraction=1, shuffle=True, seed=0)).is_empty()


def test_two_tracks_with_one_mmsi_are_one_finding(audit):
    (finding,) = audit(
        make_track(1), make_track(1, 0, 40, minutes=(60.5, 180), interval_min=3)
    ).to_dicts()
    assert finding["kind"] == "shared_mmsi"
    assert get_timestamp(59) < finding["start"] < finding["end"] < get_timestamp(181)


def test_mmsis_shared_from_the_first_report_are_not_interference(audit):
    ships = [make_track(i, 0, i / 2) for i in range(1, 7)]
    second_tracks = [make_track(i, 0, 40 + i / 2, minutes=(0.5, 240)) for i in range(1, 7)]
    assert audit(*ships, *second_tracks)["kind"].to_list() == ["shared_mmsi"] * 6


def test_simultaneous_displacements_are_one_interference_finding(audit):
    (finding,) = audit(displace_reports(make_traffic(), select_minutes(100, 140), 2.0)).to_dicts()
    assert (finding["kind"], finding["mmsi"]) == ("interference", None)
    assert finding["reason"].startswith("positions of 12 vessels jumped")


def test_jumps_at_different_times_are_separate_findings(audit):
    own_minute = (pl.col("time") - get_timestamp(0)).dt.total_minutes() == 15 * (
        pl.col("mmsi") - 99
    )
    assert (
        audit(displace_reports(make_traffic(), own_minute, 2.0))["kind"].to_list() == ["jump"] * 12
    )
