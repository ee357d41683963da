import numpy as np
import pytest
from scipy.special import expit

from seaken.learning.calibration import (
    compute_calibration_error,
    compute_reliability,
    fit_temperature,
)


def test_reliability_by_bin():
    stated, happened = np.array([0.2, 0.2, 1.0, 0.9]), np.array([0, 1, 1, 1])
    assert compute_reliability(stated, happened).rows() == [(0.2, 0.5, 2), (0.95, 1.0, 2)]
    assert compute_calibration_error(stated, happened) == pytest.approx(0.175)


def test_the_temperature_undoes_overconfidence():
    random = np.random.default_rng(0)
    logits = random.normal(0, 2, 20_000)
    happened = random.random(20_000) < expit(logits)
    assert fit_temperature(3 * logits, happened) == pytest.approx(3, rel=0.05)
