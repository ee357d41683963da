import numpy as np
import polars as pl
import pytest

from seaken.events.crossings import CROSSINGS, find_crossings
from seaken.events.zones import read_zones
from tests.events.scenes import classify_scene, get_time, make_box, make_track, remove_hours


def make_cable(lon):
    return read_zones({"type": "LineString", "coordinates": [[lon, -1], [lon, 1]]})


@pytest.mark.parametrize("lon", [0, 180, -179.99])
def test_line_between_two_reports_is_crossed(lon):
    legs = (2, (0, lon + 0.1)), (2, (0, lon + 0.5))
    tracks = classify_scene(make_track(1, (0, lon - 0.1), *legs, interval_min=17))
    (crossing,) = find_crossings(tracks, make_cable(lon)).iter_rows(named=True)
    assert crossing["start"] < get_time(1) < crossing["end"]
    assert (crossing["sog"], crossing["cruising_sog"], crossing["line_crossed"]) == (6, 12, True)
    assert (crossing["lon"] - lon + 180) % 360 == pytest.approx(180, abs=1e-4)


def test_ferry_crossings_stay_separate():
    legs = [(0.2, (0, 0.02)), (0.1, "moored"), (0.2, (0, -0.02)), (0.1, "moored")] * 4
    tracks = classify_scene(make_track(1, (0, -0.02), *legs, interval_min=1))
    crossings = find_crossings(tracks, read_zones(make_box("box", (0, 0), 0.01)))
    assert crossings["duration_h"].to_list() == [0.1] * 8


def test_position_noise_on_a_boundary_is_one_crossing():
    track = make_track(1, (0, 0.01), (5, "moored"))
    noisy = track.with_columns(pl.col("lon") + np.random.default_rng(0).normal(0, 3e-5, len(track)))
    assert (
        len(find_crossings(classify_scene(noisy), read_zones(make_box("box", (0, 0), 0.01)))) == 1
    )


def test_silent_crossing_has_a_gap_and_a_cut_one_is_flagged():
    silent = remove_hours(make_track(1, (0, -0.3), (4, (0, 0.3))), 1, 3)
    tracks = classify_scene(silent, make_track(2, (0, 0), (2, (0, 0.3))))
    crossings = find_crossings(tracks, read_zones(make_box("box", (0, 0), 0.075)))
    assert crossings.select("gap_h", "start_observed").rows() == [(1, True), (0, False)]


def test_no_crossing_gives_the_schema():
    tracks = classify_scene(make_track(1, (0, 5), (1, (0, 5.1))))
    assert find_crossings(tracks, make_cable(0)).schema == CROSSINGS
