from datetime import timedelta

import polars as pl
import pytest

from seaken.behavior.labels import label_tracks
from tests.behavior.fleet import START, make_track


def test_only_four_status_codes_give_labels():
    tracks = label_tracks(make_track("moored", count=6, status=[0, 8, 1, 5, 7, None]))
    assert tracks["raw_label"].to_list() == [0, 0, 1, 2, None, None]


@pytest.mark.parametrize(
    ("status", "sog", "kept"), [(0, 0.4, False), (0, 0.5, True), (1, 1.9, True), (5, 2.0, False)]
)
def test_contradicting_speed_excludes_label(status, sog, kept):
    labels = label_tracks(make_track("moored", status=status, sog=sog))["label"]
    assert labels.count() == (100 if kept else 0)


def test_filter_applies_to_each_downsampled_window():
    tracks = label_tracks(
        make_track("moored", count=240, interval_s=30, sog=[0.0] * 110 + [8.0] * 130)
    )
    assert tracks["label"].to_list() == [2] * 100 + [None] * 140


def test_per_report_truth_tolerates_timestamp_differences():
    times = [START + timedelta(seconds=seconds) for seconds in (61, 0, 150)]
    truth = pl.DataFrame({"mmsi": 7, "time": times, "behavior": ["anchored", "underway", "moored"]})
    tracks = pl.concat([make_track("moored", 7, 4), make_track("moored", 8, 1)])
    assert label_tracks(tracks, truth)["label"].to_list() == [0, 1, None, None, None]


def test_per_episode_truth_is_not_filtered_by_speed():
    start, end = (START + timedelta(minutes=minutes) for minutes in (1, 2.5))
    truth = pl.DataFrame({"mmsi": 7, "start": start, "end": end, "behavior": "underway"})
    assert label_tracks(make_track("moored", 7, 4), truth)["label"].to_list() == [None, 0, 0, None]
