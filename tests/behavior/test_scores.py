import numpy as np
import polars as pl
import pytest

from seaken.behavior.evaluation import Predictions
from seaken.behavior.labels import label_tracks
from seaken.behavior.scores import compute_scores, format_scores
from tests.behavior.fleet import make_fleet, make_track


class BySpeed:
    """Predicts underway above 5 kn, moored at 0 kn, and NaN in between."""

    def probabilities(self, tracks):
        assert not {"label", "raw_label"} & set(tracks.columns)
        max_sog = tracks.select(pl.col("sog").max().over("track")).to_numpy()
        return np.select([max_sog > 5, max_sog > 0], [[0.9, 0.1, 0], np.nan], [0, 0.1, 0.9])


@pytest.mark.parametrize(("unit", "per_vessel"), [("windows", 2), ("reports", 100)])
def test_missing_prediction_is_an_error_and_excluded_labels_count_only_unfiltered(unit, per_vessel):
    predictions = Predictions("by speed", "default", "test", unit)
    mislabelled = label_tracks(make_track("moored", 227_000_099, status=0))
    for seed in (0, 1):
        predictions.add_run(BySpeed(), None, pl.concat([make_fleet(1), mislabelled]), seed)
    result = compute_scores(predictions)
    assert (result["scored"], result["set_aside"], result["vessels"]) == (
        3 * per_vessel,
        per_vessel,
        3,
    )
    assert result["confusion"] == (2 * per_vessel * np.eye(4)[[0, 3, 2]]).tolist()
    assert result["balanced_accuracy"] == pytest.approx(2 / 3, abs=1e-5)
    assert "summed over 2 seeds" in format_scores(result)
    assert result["unfiltered_balanced_accuracy"] == 0.5
    assert (result["recall_anchored"], result["precision_anchored"]) == (0, None)
    assert result["calibration_error"] == pytest.approx(0.1)
