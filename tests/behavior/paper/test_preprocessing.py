import numpy as np
import pytest

from seaken.behavior.paper.preprocessing import (
    balance_classes,
    clean_reports,
    compute_paper_features,
)
from seaken.behavior.windows import to_report_arrays
from tests.behavior.fleet import make_track


def test_missing_speed_and_course_are_interpolated():
    track = make_track("underway", count=3, sog=[8.0, None, 10.0], cog=[350.0, None, 20.0])
    assert clean_reports(track).select("sog", "cog").row(1) == pytest.approx((9, 5), abs=0.01)


def test_missing_headings_and_duplicate_positions_are_dropped():
    track = make_track(
        "moored",
        count=6,
        lat=[1.0, 2.0, 1.0, 3.0, 4.0, 5.0],
        lon=0.0,
        heading=[0, 0, 0, None, 0, 0],
        sog=[0, 0, 0, 0, None, 0],
    )
    assert clean_reports(track)["lat"].to_list() == [1, 2, 4, 5]


def test_value_beyond_three_sigma_is_interpolated():
    speeds = np.linspace(8, 10, 100)
    track = make_track("underway", sog=np.where(np.arange(100) == 40, 60, speeds))
    assert clean_reports(track)["sog"].to_numpy() == pytest.approx(speeds)


def test_antimeridian_crossing_is_not_an_outlier():
    lon = (179.015 + np.arange(100) / 100 + 180) % 360 - 180
    assert clean_reports(make_track("underway", lon=lon))["lon"].to_numpy() == pytest.approx(lon)


def test_classes_are_limited_to_smallest_and_to_5000():
    for sizes, expected in [([9, 3, 5], 3), ([6000, 7000, 8000], 5000)]:
        labels = np.repeat([0, 1, 2], sizes)
        assert np.bincount(labels[balance_classes(labels, seed=0)]).tolist() == [expected] * 3


def test_paper_features_are_unscaled():
    track = make_track("underway", interval_s=70)
    features = compute_paper_features(to_report_arrays(track).take_rows(np.arange(50)[None]))
    assert (features.pop("interval_s") == 70).all()
    assert list(features) == ["lat", "lon", "sog", "cog", "heading"]
    for name, values in features.items():
        assert values[0] == pytest.approx(track[name][:50].to_numpy())
