import numpy as np
import pytest

from seaken.behavior.window_features import (
    compute_report_features,
    compute_window_statistics,
    to_body_frame,
)
from seaken.behavior.windows import find_labelled_windows, to_report_arrays
from tests.behavior.fleet import make_fleet, make_track

FIRST_WINDOW = np.arange(50)[None]


@pytest.mark.parametrize("features", [compute_report_features, compute_window_statistics])
@pytest.mark.parametrize("position", [(-33.0, 180.0), (78.0, 15.0)])
def test_features_are_translation_invariant(features, position):
    expected, actual = (
        features(to_report_arrays(tracks).take_rows(find_labelled_windows(tracks)[2:]))
        for tracks in (make_fleet(1), make_fleet(1, position=position))
    )
    for name, values in expected.items():
        assert np.allclose(actual[name], values, rtol=0.02, atol=0.02), name


def test_straight_track_moves_along_longitudinal_axis():
    windows = to_report_arrays(make_track("underway")).take_rows(FIRST_WINDOW)
    frame, metres_per_minute = to_body_frame(windows), windows.sog[0, 0] * 1852 / 60
    assert np.diff(frame.ahead_m).mean() == pytest.approx(metres_per_minute, rel=0.01)
    assert frame.step_m.mean() == pytest.approx(metres_per_minute, rel=0.01)


def test_heading_differences_wrap_at_north():
    frame = to_body_frame(
        to_report_arrays(make_track("moored", heading=[359, 1] * 50)).take_rows(FIRST_WINDOW)
    )
    assert np.abs(frame.swing_deg) == pytest.approx(1, abs=1e-3)
    assert frame.turn_deg == pytest.approx(2)


def test_missing_angles_give_finite_features():
    windows = to_report_arrays(make_track("anchored", heading=None, cog=None)).take_rows(
        FIRST_WINDOW
    )
    assert all(np.isfinite(values).all() for values in compute_report_features(windows).values())
    assert np.isnan(compute_window_statistics(windows)["swing_high"])
