import numpy as np
import polars as pl
import pytest

from tests.audit.scenes import STATION, make_track, make_traffic


def make_distant_track(mmsi, km, bearing, minutes=(60, 100), **columns):
    east, north = km * np.sin(np.radians(bearing)), km * np.cos(np.radians(bearing))
    return make_track(mmsi, east, north, bearing + 90, minutes=minutes, **columns)


def test_isolated_distant_vessel_is_found_with_its_evidence(audit):
    (finding,) = audit(
        make_traffic(),
        make_distant_track(1, 180, 40),
        make_distant_track(2, 41, 35, (0, 240), knots=0),
        station=STATION,
    ).to_dicts()
    assert (finding["kind"], finding["mmsi"]) == ("out_of_range", 1)
    assert finding["reason"].startswith(
        "station rock received about 98% of its reports for 39 min from 180 km; reception"
    )
    assert "the farthest other vessel on that bearing was at 41 km" in finding["reason"]


@pytest.mark.parametrize("bearings", [range(30, 70, 8), range(0, 360, 72)])
def test_duct_explains_its_vessels_but_not_one_far_beyond_them(audit, bearings):
    ducted = [
        make_distant_track(10 + i, 250 + 25 * i, bearing) for i, bearing in enumerate(bearings)
    ]
    assert audit(make_traffic(), *ducted, station=STATION).is_empty()
    assert audit(make_traffic(), *ducted, make_distant_track(1, 700, 45), station=STATION)[
        "mmsi"
    ].to_list() == [1]


def test_spoofer_is_not_a_reference_for_another_spoofer(audit):
    found = audit(
        make_traffic(),
        make_distant_track(1, 400, 40),
        make_distant_track(2, 180, 42),
        station=STATION,
    )
    assert set(found["mmsi"]) == {1, 2}


def test_a_single_report_or_a_long_range_message_is_not_out_of_range(audit):
    relayed = make_distant_track(2, 400, 200).with_columns(message_type=27)
    near = pl.concat([make_traffic(), make_distant_track(1, 400, 40, (60, 61))]).with_columns(
        message_type=1
    )
    assert audit(near, relayed, station=STATION).is_empty()


def test_position_reachable_from_coverage_scores_lower(audit):
    def compute_score(near):
        found = audit(
            make_traffic((0, 480)),
            near,
            make_distant_track(1, 120, 40, (420, 460)),
            station=STATION,
        )
        return found.filter(kind="out_of_range")["score"].sum()

    reachable, unreachable = make_track(1, minutes=(0, 30)), make_track(1, minutes=(380, 395))
    other_mmsi = make_track(2, minutes=(0, 30))
    assert compute_score(reachable) < min(compute_score(unreachable), compute_score(other_mmsi))


def test_signal_level_separates_a_spoofer_from_a_ducted_vessel(audit):
    traffic = make_traffic().with_columns(signal_dbm=-60.0 - 3 * (pl.col("mmsi") - 100))
    ducted = [
        make_distant_track(10 + i, 170 + 10 * i, 30 + 5 * i, signal_dbm=-104.0 + i)
        for i in range(6)
    ]
    strong = make_distant_track(1, 200, 42, signal_dbm=-65.0)
    assert audit(
        traffic, *ducted, strong.with_columns(signal_dbm=-103.0), station=STATION
    ).is_empty()
    (finding,) = audit(traffic, *ducted, strong, station=STATION).to_dicts()
    assert finding["mmsi"] == 1
    assert "its signal was 34 dB above other distant vessels'" in finding["reason"]


def test_sporadic_distant_reception_is_not_out_of_range(audit):
    far = make_distant_track(1, 160, 40, (60, 160))
    assert audit(make_traffic(), far, station=STATION)["kind"].to_list() == ["out_of_range"]
    assert audit(make_traffic(), far.gather_every(10), station=STATION).is_empty()
