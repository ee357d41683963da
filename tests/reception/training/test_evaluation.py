import numpy as np
import pytest
from scipy import ndimage
from scipy.special import expit
from sklearn.metrics import brier_score_loss, precision_recall_fscore_support

from seaken.geo.grid import Grid
from seaken.learning.run import History
from seaken.reception.models.calibration import fit_calibration
from seaken.reception.training.dataset import Examples, split_examples
from seaken.reception.training.evaluation import Predictions, TestSet, score_predictions
from seaken.reception.training.feature_cache import FeatureCache
from seaken.reception.training.job import Job
from seaken.reception.training.regions import find_regions
from seaken.reception.training.trainer import build_training_metadata, is_in_training_hours
from tests.environment.made_up import make_hours


def build_examples(received):
    """Convert labels shaped (hour, cell)."""
    hour, cell = np.indices(received.shape).reshape(2, -1)
    return Examples(make_hours(hour), cell, received.ravel().astype(np.int8))


def test_paper_table_4_reproduces_table_5():
    received, predicted = (
        np.repeat(row, [1006, 87, 25, 1484]) for row in ([0, 0, 1, 1], [0, 1, 0, 1])
    )
    examples, probability = build_examples(received[None]), 0.2 + 0.7 * predicted
    result = score_predictions(
        TestSet.from_examples(examples, examples),
        Predictions(probability, 1, 1),
        np.zeros(len(received), int),
    )
    assert result["confusion"] == [[1006, 87], [25, 1484]]
    scores = [result[name] for name in ("accuracy", "recall", "precision", "f1")]
    assert scores == pytest.approx([0.957, 0.957, 0.958, 0.957], abs=5e-4)
    assert result["brier"] == pytest.approx(brier_score_loss(received, probability))
    assert result["contested_error"] is None
    by_class = [
        result["regions"][0][f"{n}_{c}"] for n in ("precision", "recall", "f1") for c in "01"
    ]
    assert by_class == pytest.approx(
        np.ravel(precision_recall_fscore_support(received, predicted)[:3])
    )


def test_contested_cells_and_samples():
    examples = build_examples(np.arange(100)[:, None] < [0, 4, 5, 50, 95, 96, 100])
    test_set = TestSet.from_examples(examples, examples)
    assert set(test_set.examples.cell[test_set.contested]) == {2, 3, 4}
    sampled = TestSet.from_examples(examples, examples, sample=10)
    assert (sampled.overall.sum(), sampled.contested.sum()) == (10, 200)


def test_default_split_is_by_day_and_paper_split_is_by_hour():
    examples = build_examples(np.zeros((2400, 2)))
    days = [
        set(split.hour.astype("M8[D]"))
        for split in split_examples(examples, "default", 0, test=True)
    ]
    assert sum(map(len, days)) == len(set.union(*days)) == 100
    training, validation, test = (
        split.hours for split in split_examples(examples, "paper", 0, test=True)
    )
    assert (len(training), len(validation), len(test)) == (2052, 108, 240)
    assert set(np.diff(test)) == {np.timedelta64(10, "h")}


def test_metadata_records_training_hours_and_loss_plateau():
    examples = build_examples(np.zeros((10, 1)))
    for losses, has_plateaued in (([4, 3, 2, 1], False), ([4, 1, 1, 0.999], True)):
        history = History([{"validation_loss": loss} for loss in losses])
        metadata = build_training_metadata(Job(), history, examples[[1, 2, 3]], examples[[7]])
        assert metadata["flattened"] is has_plateaued
    assert np.flatnonzero(is_in_training_hours(examples, metadata)).tolist() == [1, 2, 3, 7]


def test_regions_are_connected_even_where_far_cells_agree():
    grid, series = Grid(0, 0, 3, 9), np.random.default_rng(0).random(50) < 0.5
    middle = np.arange(27) % 9 // 3 == 1
    examples = build_examples(series[:, None] | middle)
    regions = find_regions(examples[examples.cell != 9], grid, 3).reshape(grid.shape)
    assert (regions[:, 3:6] == 0).all()
    assert [ndimage.label(regions == k)[0].sum() for k in range(3)] == [9, 9, 9]


def test_calibration_corrects_overconfidence_unless_labels_are_few():
    rng = np.random.default_rng(0)
    truth = rng.normal(0, 2, (2000, 5))
    examples, log_odds = (
        build_examples(rng.random(truth.shape) < expit(truth)),
        2 * truth.ravel() + 1,
    )
    assert fit_calibration(log_odds, examples) == pytest.approx((0.5, -0.5), abs=0.06)
    assert fit_calibration(log_odds[:3], examples[:3]) == pytest.approx((1, 0), abs=0.3)


def test_feature_cache_round_trips_to_16_bits():
    block = np.random.default_rng(0).normal([[1e5], [0], [7]], [[500], [1e-3], [0]], (5, 3, 20))
    block = block.astype(np.float32)
    cache = FeatureCache([(make_hours([0, 1]), block[:2]), (make_hours([2, 5, 6]), block[2:])])
    cells = np.array([17, 3, 4])
    assert (
        np.abs(cache.read_hour(make_hours(5), cells) - block[3].T[cells]) <= [0.05, 1e-7, 0]
    ).all()
    assert np.array_equal(
        cache.get_extremes(make_hours([0, 1])), [block[:2].min((0, 2)), block[:2].max((0, 2))]
    )
