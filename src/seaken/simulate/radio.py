"""Conversion of link margins to reception probabilities."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

INSTALLATION_STD_DB, INSTALLATION_LOSS_DB = 3.0, 4.0
"""A ship's antenna: a Gaussian gain, less an exponential loss in excess of its median."""
SLOW_FADING_DB = 2.5
"""Standard deviation, drawn per ship and hour."""
FAST_FADING_DB = 3.0
"""Standard deviation, drawn per report."""
BURST_PROBABILITY, MIN_BURST_DB, MEAN_EXCESS_BURST_DB = 0.004, 10.0, 10.0
"""Single reports gain from scatter off aircraft and turbulence, as brief far receptions."""
CLASS_B_DB = -12.0
"""Offset from Class A: 2 W from a low antenna."""
SLOT_LOSS, SLOT_LOSS_SHAPE = 0.08, 1.2
"""The mean fraction of a ship's reports that is lost at any margin, and its beta shape."""
TYPICAL_REPORTS = 40
"""The number of reports that a transiting ship sends from one cell in one hour."""

type Probabilities = NDArray[np.floating]


def draw_installations_db(rng: np.random.Generator, count: int) -> NDArray[np.float64]:
    loss_db = INSTALLATION_LOSS_DB * (rng.exponential(1, count) - np.log(2))
    return rng.normal(0, INSTALLATION_STD_DB, count) - loss_db


def draw_slot_losses(rng: np.random.Generator, count: int) -> NDArray[np.float64]:
    return rng.beta(SLOT_LOSS_SHAPE, SLOT_LOSS_SHAPE * (1 / SLOT_LOSS - 1), count)


def _compute_offset_quantiles_db() -> NDArray[np.float64]:
    """Return equally likely values of a ship's installation and slow fading together."""
    rng = np.random.default_rng(0)
    samples = draw_installations_db(rng, 20_000) + rng.normal(0, SLOW_FADING_DB, 20_000)
    return np.quantile(samples, _QUANTILES)


_QUANTILES = (np.arange(24) + 0.5) / 24
_OFFSETS_DB, _WEIGHTS = _compute_offset_quantiles_db(), np.full(24, 1 / 24)
_TABLE_DB = np.arange(-800, 401) / 10
_BURSTS_DB = MIN_BURST_DB - MEAN_EXCESS_BURST_DB * np.log(_QUANTILES)
_DETECTION_PROBABILITY = (1 - BURST_PROBABILITY) * ndtr(
    _TABLE_DB / FAST_FADING_DB
) + BURST_PROBABILITY * ndtr((_TABLE_DB[:, None] + _BURSTS_DB) / FAST_FADING_DB).mean(1)


def _get_table_index(margin_db: NDArray[np.floating]) -> NDArray[np.intp]:
    return np.clip(10 * (margin_db - _TABLE_DB[0]) + 0.5, 0, len(_TABLE_DB) - 1).astype(np.intp)


def compute_report_probability(
    margin_db: NDArray[np.floating], slot_loss: float | NDArray[np.floating] = SLOT_LOSS
) -> Probabilities:
    """Return P(one report is received), for a margin that includes the ship's offsets."""
    return (1 - slot_loss) * _DETECTION_PROBABILITY[_get_table_index(margin_db)]


_LOG_MISS = np.log1p(-compute_report_probability(_TABLE_DB[:, None] + _OFFSETS_DB)).astype(
    np.float32
)
_TRANSIT_PROBABILITY = (-np.expm1(TYPICAL_REPORTS * _LOG_MISS) @ _WEIGHTS).astype(np.float32)


def compute_transit_probability(margin_db: NDArray[np.floating]) -> Probabilities:
    """Return P(at least one of `TYPICAL_REPORTS` is received), for a random Class A ship."""
    return _TRANSIT_PROBABILITY[_get_table_index(margin_db)]


def compute_run_probabilities(
    margin_db: NDArray[np.floating], first_reports: NDArray[np.intp]
) -> Probabilities:
    """Return P(at least one report is received) per run, marginalized over the ship's offsets.

    `first_reports` has the index in `margin_db` at which each run of one ship's reports starts.
    """
    log_miss = np.add.reduceat(_LOG_MISS[_get_table_index(margin_db)], first_reports)
    return -np.expm1(log_miss) @ _WEIGHTS
