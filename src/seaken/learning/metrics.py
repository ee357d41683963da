"""Classification metrics, with bootstrap intervals over groups (vessels, days)."""

from collections.abc import Callable

import numpy as np


def count_confusions(
    truth: np.ndarray, predicted: np.ndarray, groups: np.ndarray, class_count: int
) -> np.ndarray:
    """Return counts shaped (group, true class, predicted class).

    An out-of-range prediction, such as -1, is counted in an extra last column, as an error.
    """
    names, group = np.unique(groups, return_inverse=True)
    predicted_class = np.where((predicted >= 0) & (predicted < class_count), predicted, class_count)
    shape = (len(names), class_count, class_count + 1)
    cells = np.ravel_multi_index((group, truth.astype(int), predicted_class.astype(int)), shape)
    return np.bincount(cells, minlength=np.prod(shape)).reshape(shape)


def compute_recall(confusion: np.ndarray) -> np.ndarray:
    """Return each class's recall, NaN if it has no examples. Leading axes are kept."""
    return _divide_or_nan(_count_correct(confusion), confusion.sum(axis=-1))


def compute_precision(confusion: np.ndarray) -> np.ndarray:
    """Return each class's precision, NaN if it is never predicted."""
    return _divide_or_nan(_count_correct(confusion), confusion.sum(axis=-2)[..., :-1])


def compute_accuracy(confusion: np.ndarray) -> np.ndarray:
    return _divide_or_nan(_count_correct(confusion).sum(axis=-1), confusion.sum(axis=(-2, -1)))


def compute_balanced_accuracy(confusion: np.ndarray) -> np.ndarray:
    """Return the mean recall of the classes that occur."""
    recalls = compute_recall(confusion)
    return _divide_or_nan(np.nansum(recalls, axis=-1), np.isfinite(recalls).sum(axis=-1))


def compute_bootstrap_interval(
    totals: np.ndarray,
    score: Callable[[np.ndarray], np.ndarray],
    seed: int = 0,
    resamples: int = 1000,
) -> tuple[float, float]:
    """Return the 95% interval of a score, by resampling groups with replacement.

    Args:
        totals: One row of sums per group.
        score: Maps the summed rows of all resamples, stacked on axis 0, to one score each.
    """
    count = len(totals)
    draws = np.random.default_rng(seed).multinomial(count, np.full(count, 1 / count), resamples)
    scores = score(np.tensordot(draws.astype(float), totals, axes=1))
    if not np.isfinite(scores).any():
        return np.nan, np.nan
    low, high = np.percentile(scores[np.isfinite(scores)], [2.5, 97.5])
    return float(low), float(high)


def _count_correct(confusion: np.ndarray) -> np.ndarray:
    return np.diagonal(confusion, axis1=-2, axis2=-1)


def _divide_or_nan(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    return numerator / np.where(denominator > 0, denominator, np.nan)
