import numpy as np
import pytest
from sklearn import metrics as reference

from seaken.learning import metrics


def test_scores_match_scikit_learn_with_abstentions_counted_as_errors():
    random = np.random.default_rng(0)
    truth, predicted = random.choice(3, 500, p=[0.7, 0.2, 0.1]), random.integers(-1, 3, 500)
    confusion = metrics.count_confusions(truth, predicted, random.integers(0, 9, 500), 3).sum(
        axis=0
    )
    precision, recall, *_ = reference.precision_recall_fscore_support(
        truth, predicted, labels=range(3)
    )
    assert metrics.compute_precision(confusion) == pytest.approx(precision)
    assert metrics.compute_recall(confusion) == pytest.approx(recall)
    assert metrics.compute_balanced_accuracy(confusion) == pytest.approx(recall.mean())
    assert metrics.compute_accuracy(confusion) == pytest.approx(
        reference.accuracy_score(truth, predicted)
    )


def test_a_class_that_never_occurs_is_left_out_of_the_balance():
    assert metrics.compute_balanced_accuracy(np.array([[3, 1, 0], [0, 0, 0]])) == 0.75


def test_errors_that_share_a_vessel_widen_the_interval():
    truth, predicted = np.zeros(1000), np.repeat([1, 0], [100, 900])

    def compute_interval(groups):
        counts = metrics.count_confusions(truth, predicted, groups, 2)
        return metrics.compute_bootstrap_interval(counts, metrics.compute_accuracy)

    assert compute_interval(np.arange(1000)) == pytest.approx((0.881, 0.919), abs=0.004)  # binomial
    assert compute_interval(np.arange(1000) // 100) == pytest.approx((0.7, 1.0))
