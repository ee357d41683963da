import numpy as np
import polars as pl
import pytest

from seaken.behavior.activity.labels import ACTIVITY_RUNS, find_activity_runs
from seaken.behavior.classify import classify_tracks
from seaken.behavior.registry import load_model
from tests.behavior.sketches import make_course, make_port_call


def classify_vessel(tracks, ship_type=70):
    vessels = tracks.head(1).select("mmsi", ship_type=ship_type, length_m=None)
    return classify_tracks(tracks, load_model(), vessels)


def get_activities(tracks, ship_type=70):
    return classify_vessel(tracks, ship_type)["activity"].unique().to_list()


def test_activity_is_null_at_rest():
    pairs = classify_vessel(make_port_call()).select("behavior", "activity").unique().rows()
    assert set(pairs) == {("underway", "transit"), ("anchored", None), ("moored", None)}


@pytest.mark.parametrize(("knots", "heading"), [(0.8, 170), (0.8, None), (2.8, 135), (2.5, None)])
def test_unsteered_motion_is_drifting(knots, heading):
    tracks = make_course(knots, 90).with_columns(heading=pl.lit(heading, pl.Int16))
    assert get_activities(tracks) == ["drifting"]


def test_steered_motion_and_tows_are_transit():
    assert get_activities(make_course(1.5, 90)) == ["transit"]
    assert get_activities(make_course(2.8, 90).with_columns(heading=135), 52) == ["transit"]


def test_faulty_heading_is_not_drifting():
    tracks = make_course(np.repeat([10, 3.3], 120), 90).with_columns(heading=0)
    assert get_activities(tracks) == ["transit"]


def test_slow_circles_are_loitering_only_in_open_water():
    course = 4 * np.arange(240)
    assert get_activities(make_course(2.2, course)) == ["loitering"]
    assert get_activities(make_course(2.2, course, lat=48.35, lon=-4.47)) == ["transit"]


def test_activity_runs_summarize_the_motion():
    runs = find_activity_runs(classify_vessel(make_course(0.8, 90).with_columns(heading=170)))
    assert runs.schema == ACTIVITY_RUNS
    (run,) = runs.to_dicts()
    assert (run["activity"], run["speed_kn"], run["drift_angle_deg"]) == ("drifting", 0.8, 80)
    assert run["extent_km"] == pytest.approx(0.8 * 1.852 * run["duration_h"], rel=0.01)
    assert find_activity_runs(classify_vessel(make_course(12, 90))).schema == ACTIVITY_RUNS


def make_trawler():
    """Steam for 2 h, then make three tows of 2.5 h, each followed by a haul and a turn."""
    knots = np.concatenate([np.full(120, 9.0), *3 * [np.repeat([3.0, 1.0, 5.0], [150, 20, 10])]])
    rng = np.random.default_rng(0)
    course = np.concatenate([np.full(120, 270), np.repeat([10, 200, 30], 180)])
    course = course + rng.normal(0, 2, len(knots)).cumsum()
    return make_course(knots + rng.normal(0, 0.25, len(knots)).round(1), course, len(knots))


@pytest.mark.parametrize("ship_type", [30, None])
@pytest.mark.parametrize("missing", [(), ("sog", "cog", "heading")])
def test_trawling_is_fishing_and_steaming_is_not(ship_type, missing):
    tracks = make_trawler().with_columns(pl.lit(None, pl.Float64).alias(name) for name in missing)
    classified = classify_vessel(tracks, ship_type)
    assert (classified["activity"][:90] == "transit").all()
    assert (classified["activity"][150:] == "fishing").mean() > 0.8


def test_other_types_fish_only_if_their_status_says_so():
    assert classify_vessel(make_trawler())["fishing_probability"].max() == 0
    assert "fishing" in get_activities(make_trawler().with_columns(status=7))
