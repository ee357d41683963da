import numpy as np
import polars as pl
import pytest

from seaken.behavior.classify import classify_tracks
from seaken.behavior.episodes import find_episodes
from seaken.behavior.registry import SHIPPED_MODEL_PATH, find_model_file, load_model
from seaken.geo.geodesy import wrap_degrees
from tests.behavior.sketches import make_port_call, make_voyage


def classify_with_default(tracks):
    return classify_tracks(tracks, load_model())


def compute_accuracy(tracks):
    return (classify_with_default(tracks)["behavior"] == tracks["truth"]).mean()


@pytest.mark.parametrize("interval_s", [2, 60, 360, 1200])
@pytest.mark.parametrize("missing", [(), ("heading",), ("sog",), ("sog", "heading")])
def test_port_call_is_classified_at_any_interval_with_missing_sensors(interval_s, missing):
    tracks = make_port_call(interval_s=interval_s).with_columns(
        pl.lit(None).alias(name) for name in missing
    )
    assert compute_accuracy(tracks) > (0.97 if interval_s <= 60 else 0.85)


@pytest.mark.parametrize(("lat", "lon"), [(78.0, 15.0), (-41.0, 174.0), (0.0, 179.85)])
def test_port_call_is_classified_at_any_position(lat, lon):
    assert compute_accuracy(make_port_call(lat=lat, lon=lon)) > 0.98


def test_drifting_vessel_is_underway():
    assert compute_accuracy(make_voyage(("drifting", 300))) == 1


def test_network_is_invariant_to_status_translation_and_reflection():
    tracks = make_port_call()
    changed = tracks.with_columns(
        status=5,
        lat=-pl.col("lat"),
        lon=wrap_degrees(pl.col("lon") + 184.77),
        heading=(180 - pl.col("heading")) % 360,
    )
    network = load_model().network
    expected, actual = classify_tracks(tracks, network), classify_tracks(changed, network)
    assert expected["behavior"].equals(actual["behavior"])
    assert np.allclose(expected["confidence"], actual["confidence"], atol=0.002)


def test_position_and_speed_outliers_do_not_split_episode():
    row = pl.int_range(pl.len())
    tracks = make_voyage(("moored", 300)).with_columns(
        lat=pl.col("lat") + 0.003 * (row == 100), sog=pl.col("sog") + 8 * (row == 200)
    )
    assert find_episodes(classify_with_default(tracks))["behavior"].to_list() == ["moored"]


def test_insufficient_evidence_is_unknown():
    stationary, moving = make_voyage(("moored", 3)), make_voyage(("underway", 1))
    assert (
        classify_with_default(stationary).select("behavior", "confidence").rows()
        == [("unknown", 0)] * 3
    )
    assert classify_with_default(moving)["behavior"].item() == "underway"
    assert classify_with_default(moving.with_columns(sog=None))["behavior"].item() == "unknown"


def test_confidence_below_threshold_is_unknown():
    class FixedModel:
        def probabilities(self, tracks):
            return np.array([[0.4, 0.35, 0.25], [0.1, 0.6, 0.3]])

    predictions = classify_tracks(make_voyage(("moored", 2)), FixedModel()).select(
        "behavior", "confidence"
    )
    assert predictions.rows() == [("unknown", 0.4), ("anchored", 0.6)]


def test_empty_input_gives_same_schema():
    assert (
        classify_with_default(make_port_call().clear()).schema
        == classify_with_default(make_port_call()).schema
    )


def test_shipped_model_is_small_and_records_training_data():
    metadata = find_model_file("default").note
    assert SHIPPED_MODEL_PATH.stat().st_size < 2_000_000
    assert all("galveston" not in source["file"] for source in metadata["sources"])
    assert metadata["left_out"] == [-95.9, 28.2, -93.7, 30.3]


@pytest.mark.parametrize("first_row", [0, 1])
def test_long_range_reports_do_not_make_moored_vessel_anchored(first_row):
    is_coarse = pl.int_range(pl.len()) % 2 == first_row
    position = pl.col("lat", "lon")
    tracks = make_voyage(("moored", 360), interval_s=90, lat=48.0007, lon=-5.0007).with_columns(
        pl.when(is_coarse).then((position * 600).round() / 600).otherwise(position),
        heading=pl.when(~is_coarse).then("heading"),
        message_type=pl.when(is_coarse).then(27).otherwise(3),
    )
    classified = classify_with_default(tracks)
    assert classified["lat"].equals(tracks["lat"])
    assert find_episodes(classified).select("behavior", "lat").rows() == [
        ("moored", pytest.approx(48.0007, abs=1e-4))
    ]
