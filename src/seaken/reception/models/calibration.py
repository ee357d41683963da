"""Platt scaling: a linear transform of a model's log odds, fitted to validation labels."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from seaken.reception.training.dataset import Examples

PRIOR_PRECISION = 10.0
"""Strength of the prior toward the identity, which dominates when labels are few."""
EFFECTIVE_LABELS_PER_HOUR = 10
"""Cap on an hour's effective sample size: its labels are correlated through the weather."""
MAX_LOG_ODDS = 12.0


class Calibration(NamedTuple):
    slope: float
    shift: float

    def to_probability(self, log_odds: NDArray[np.floating]) -> NDArray[np.float32]:
        scaled = np.clip(self.slope * log_odds + self.shift, -MAX_LOG_ODDS, MAX_LOG_ODDS)
        return (1 / (1 + np.exp(-scaled))).astype(np.float32)


IDENTITY_CALIBRATION = Calibration(1.0, 0.0)


def fit_calibration(log_odds: NDArray[np.floating], validation: Examples) -> Calibration:
    from scipy.optimize import minimize

    log_odds, sign = log_odds.astype(float), 2.0 * validation.received - 1
    weight = min(1, EFFECTIVE_LABELS_PER_HOUR * len(validation.hours) / len(validation))

    def compute_loss(parameters: NDArray[np.float64]) -> float:
        log_loss = np.logaddexp(0, -sign * (parameters[0] * log_odds + parameters[1])).sum()
        penalty = PRIOR_PRECISION * ((parameters - IDENTITY_CALIBRATION) ** 2).sum() / 2
        return weight * log_loss + penalty

    result = minimize(compute_loss, IDENTITY_CALIBRATION, bounds=[(0.1, 10), (None, None)])
    return Calibration(*result.x.tolist())
