"""The distribution of received transmissions at a given link margin.

A transmission is received with probability

    p = max_message_rate * logistic((margin + block offset + window offset) / scale)

The block offset holds for hours, and combines the ship's transmitter with slow fading. The window
offset is redrawn every 6 minutes, and is occasionally a burst of much wider spread.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, gammaln

from seaken.reception.calibration.polar import Floats

STEP_DB = 0.5
MARGINS_DB = np.arange(-80, 60 + STEP_DB, STEP_DB)
BURST_SPREAD_DB = 12.0
WIDE_BLOCK_FRACTION, WIDE_BLOCK_FACTOR = 0.03, 2.0
"""This fraction of block offsets has this multiple of the spread."""
IRREGULAR_FRACTION = 0.02
"""The fraction of windows whose count is arbitrary, as when a ship changes its schedule."""
TRANSIT_WINDOWS = 6
"""The time that a ship spends in one cell in one hour."""

_LOGISTIC_STD = np.pi / np.sqrt(3)
_DIFFERENCES_DB = MARGINS_DB[:, None] - MARGINS_DB


@dataclass(frozen=True)
class Fading:
    """Standard deviations in dB, and probabilities."""

    message_spread_db: float = 3.0
    window_spread_db: float = 2.5
    burst_probability: float = 0.02
    max_message_rate: float = 0.95
    block_spread_db: float = 5.0

    @cached_property
    def _window_kernel(self) -> Floats:
        narrow, wide = map(build_gaussian_kernel, (self.window_spread_db, BURST_SPREAD_DB))
        return (1 - self.burst_probability) * narrow + self.burst_probability * wide

    @cached_property
    def _message_probability(self) -> Floats:
        scale_db = self.message_spread_db / _LOGISTIC_STD
        return self.max_message_rate * expit(MARGINS_DB / scale_db)

    def compute_count_probabilities(
        self, sent: NDArray[np.integer], received: NDArray[np.integer]
    ) -> Floats:
        """Return P(`received` of `sent` in one window), shaped (pairs, `MARGINS_DB`)."""
        n, k, p = sent[:, None], received[:, None], self._message_probability
        combinations = gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)
        binomial = np.exp(combinations + k * np.log(p) + (n - k) * np.log1p(-p))
        irregular = IRREGULAR_FRACTION * p
        return ((1 - irregular) * binomial + irregular / (n + 1)) @ self._window_kernel

    def compute_block_density(self, offset_db: Floats) -> Floats:
        """Return the probability density of the block offset, per dB."""
        spread, fraction = self.block_spread_db, WIDE_BLOCK_FRACTION
        narrow = (1 - fraction) * _compute_normal_density(offset_db, spread)
        return narrow + fraction * _compute_normal_density(offset_db, WIDE_BLOCK_FACTOR * spread)

    def average_over_blocks(self, values: Floats) -> Floats:
        """Average `values`, whose last axis is `MARGINS_DB`, over the block offset."""
        kernel = self.compute_block_density(_DIFFERENCES_DB)
        return values @ (kernel / kernel.sum(0))

    def compute_rate_moments(self) -> Floats:
        """Return E[p] and E[p^2] of a random ship, shaped (2, `MARGINS_DB`)."""
        powers = self._message_probability ** np.array([[1], [2]])
        return self.average_over_blocks(powers @ self._window_kernel)

    def compute_transit_probabilities(self, sent: int) -> Floats:
        """Return P(a random ship is received in `TRANSIT_WINDOWS`) at `MARGINS_DB`."""
        (missed,) = self.compute_count_probabilities(np.array([sent]), np.array([0]))
        return self.average_over_blocks(np.maximum(1 - missed**TRANSIT_WINDOWS, 0))


def build_gaussian_kernel(spread_db: float) -> Floats:
    """Return the matrix that averages a function of `MARGINS_DB` over a normal offset."""
    kernel = _compute_normal_density(_DIFFERENCES_DB, max(spread_db, 0.1))
    return kernel / kernel.sum(0)


def _compute_normal_density(offset_db: Floats, spread_db: float) -> Floats:
    exponent = np.maximum(-0.5 * (offset_db / spread_db) ** 2, -200)  # avoids denormal numbers
    return np.exp(exponent) / (spread_db * np.sqrt(2 * np.pi))
