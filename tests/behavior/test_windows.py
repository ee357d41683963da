import numpy as np
import polars as pl
import pytest

from seaken.behavior.baselines.rule import Rule
from seaken.behavior.labels import label_tracks
from seaken.behavior.windows import (
    WindowSampler,
    downsample_tracks,
    find_labelled_windows,
    to_report_arrays,
)
from tests.behavior.fleet import make_fleet, make_track


def find_window_starts(tracks):
    return find_labelled_windows(label_tracks(tracks))[:, 0].tolist()


def test_downsampling_keeps_first_report_per_minute_and_track():
    tracks = pl.concat([make_track("moored", 1, 13, interval_s=10), make_track("moored", 2, 1)])
    assert downsample_tracks(tracks)["time"].dt.minute().to_list() == [0, 1, 2, 0]


def test_window_has_one_status():
    assert find_window_starts(make_track("moored", count=170, status=[5] * 70 + [1] * 100)) == [
        0,
        70,
        120,
    ]


def test_window_allows_gaps_up_to_ten_minutes():
    assert find_window_starts(make_track("moored", interval_s=600)) == [0, 50]
    assert find_window_starts(make_track("moored", interval_s=601)) == []


def test_window_has_one_vessel():
    assert find_window_starts(
        pl.concat([make_track("moored", 1, 30), make_track("moored", 2, 50)])
    ) == [30]


def test_missing_speed_is_speed_made_good():
    tracks = pl.concat([make_track("underway", 1), make_track("moored", 2, position=(10.0, 10.0))])
    assert to_report_arrays(tracks.with_columns(sog=None)).sog == pytest.approx(
        tracks["sog"], abs=0.15
    )


def test_sampler_balances_classes():
    labelled = label_tracks(
        pl.concat([make_track("underway", 1, 1000), make_track("moored", 2, 50)])
    )
    windows, labels = WindowSampler(labelled).sample_windows(2000, np.random.default_rng(0))
    assert (labels == 0).mean() == pytest.approx(0.5, abs=0.04)
    assert ((windows.sog.min(axis=1) > 5) == (labels == 0)).all()


@pytest.mark.parametrize(("count", "interval_s"), [(20, 60), (49, 60), (51, 180), (1000, 2)])
def test_every_report_is_predicted_for_any_track_length(count, interval_s):
    tracks = make_fleet(1, count=count, interval_s=interval_s)
    assert Rule().probabilities(tracks).argmax(axis=1).tolist() == tracks["label"].to_list()


def test_isolated_report_is_predicted_only_if_moving():
    predictions = Rule().probabilities(make_fleet(1, count=1))
    assert predictions[0].tolist() == [1, 0, 0]
    assert np.isnan(predictions[1:]).all()


def test_prediction_changes_at_behavior_change():
    track = make_track("moored", count=200, sog=[0.0] * 100 + [9.0] * 100)
    predictions = Rule().probabilities(track).argmax(axis=1)
    assert predictions.tolist() == [2] * 100 + [0] * 100


def test_empty_input_gives_no_predictions():
    assert Rule().probabilities(make_fleet(1).clear()).shape == (0, 3)
