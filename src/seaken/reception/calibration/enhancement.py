"""The hourly state of propagation, by sector, as shown by the ships that the station received.

The state g adds `g * shadow` dB to the link margin: 0 is the usual atmosphere, and 1 a duct that
removes the whole loss of the Earth's curvature. Received ships are a Poisson process, so both
their presence and their absence are evidence:

    log L(g) = sum over received ships of log P(counts | g) - expected received ships(g)
"""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.special import ndtr, softmax

from seaken.geo.geodesy import wrap_degrees
from seaken.reception.calibration.fading import Fading
from seaken.reception.calibration.likelihood import NODE_STEP_DB, Blocks
from seaken.reception.calibration.polar import Floats
from seaken.reception.labeling.schedule import SHIP

HOUR_S = 3600
LEVELS = np.array([-0.2, -0.1, 0, 0.1, 0.2, 0.3, 0.4, 0.55, 0.7, 0.85, 1.0, 1.2])
DEFAULT_PRIOR = np.array([4, 18, 44, 17, 6, 3, 2, 2, 1.5, 1, 1, 0.5]) / 100
PRIOR_HOURS = 24.0
SECTORS_DEG = np.arange(0.0, 360, 30)
SECTOR_SPREAD_DEG = 30.0
HOUR_WEIGHTS = {0: 0.7, 1: 0.3, 2: 0.1}
"""The weight of evidence by its age in hours. It is below 1 because ships fade together."""
SHIFT_NODES_DB = np.arange(-12, 40, dtype=np.float64) * NODE_STEP_DB
FIT_ITERATIONS = 6
LOCAL_SPREAD, LOCAL_RELATIVE_SPREAD = 0.01, 0.5

_SEPARATION_DEG = wrap_degrees(SECTORS_DEG[:, None] - SECTORS_DEG)
_SECTOR_WEIGHTS = 0.1 + 0.9 * np.exp(-0.5 * (_SEPARATION_DEG / SECTOR_SPREAD_DEG) ** 2)


def _build_local_levels() -> Floats:
    """Return P(a path's level | its sector's level), shaped (sector's, path's).

    A duct covers only part of a sector, so the spread grows with the level.
    """
    edges = np.concatenate([[-np.inf], (LEVELS[1:] + LEVELS[:-1]) / 2, [np.inf]])
    spread = LOCAL_SPREAD + LOCAL_RELATIVE_SPREAD * np.abs(LEVELS)
    return np.diff(ndtr((edges - LEVELS[:, None]) / spread[:, None]), axis=1)


LOCAL_LEVELS = _build_local_levels()


def get_sector_index(bearing_deg: Floats) -> NDArray[np.intp]:
    return np.rint(bearing_deg / SECTORS_DEG[1]).astype(np.intp) % len(SECTORS_DEG)


def interpolate_sectors(values: Floats, bearing_deg: Floats) -> Floats:
    """Interpolate (sector, level) `values` to (bearing, level)."""
    sector, fraction = np.divmod(bearing_deg[:, None] / SECTORS_DEG[1], 1)
    index = sector[:, 0].astype(np.intp)
    return (1 - fraction) * values[index % len(values)] + fraction * values[
        (index + 1) % len(values)
    ]


class Evidence:
    """What each ship's hour says about the state.

    Args:
        blocks: Windows grouped by hour.
        margin_db: Each window's link margin in the usual atmosphere.
        shadow_db: Each window's gain at a state of 1.

    Attributes:
        hours: The distinct hours since the epoch, ascending.
        profile: Each block's likelihood at `SHIFT_NODES_DB`, relative to its maximum.
        likelihood: The same at `LEVELS`, averaged over the block offset.
        detection: P(any reception) at `LEVELS`.
    """

    def __init__(
        self, blocks: Blocks, fading: Fading, margin_db: Floats, shadow_db: Floats
    ) -> None:
        self.blocks, first = blocks, blocks.windows[blocks.starts]
        self.block_hours = first["period"].to_numpy() // HOUR_S
        self.hours, self.hour_index = np.unique(self.block_hours, return_inverse=True)
        self.ship_index = first.select(pl.struct(SHIP).rle_id()).to_series().to_numpy()
        self.sector_index = get_sector_index(first["bearing_deg"].to_numpy())
        self.shadow_db, self.margin_db = blocks.average(shadow_db), blocks.average(margin_db)

        log_profile, detected = blocks.compute_profiles(fading, margin_db, SHIFT_NODES_DB)
        peak = log_profile.max(1)
        self.profile = np.exp(log_profile - peak[:, None])
        self.outlier = np.exp(np.minimum(blocks.compute_outlier_log_likelihood(fading) - peak, 50))
        self.likelihood, self.detection = np.empty((2, len(blocks), len(LEVELS)))
        shadows_db, rows = np.unique(self.shadow_db.round(1), return_inverse=True)
        for index, level in enumerate(LEVELS):
            offsets_db = SHIFT_NODES_DB - level * shadows_db[:, None]
            prior = NODE_STEP_DB * fading.compute_block_density(offsets_db)[rows]
            self.likelihood[:, index] = np.einsum("ij,ij->i", prior, self.profile)
            self.detection[:, index] = np.einsum("ij,ij->i", prior, detected)
        self.likelihood, self.detection = (
            self.likelihood @ LOCAL_LEVELS.T,
            self.detection @ LOCAL_LEVELS.T,
        )
        self.log_likelihood = np.log(self.likelihood + self.outlier[:, None] + 1e-300)
        self.log_likelihood -= self.log_likelihood.max(1, keepdims=True)

    def sum_by_hour(self, values: Floats) -> Floats:
        """Sum (block, level) `values` to (hour, sector, level), weighted by angular separation."""
        totals = np.zeros((len(self.hours), len(SECTORS_DEG), len(LEVELS)))
        np.add.at(totals, (self.hour_index, self.sector_index), values)
        return _SECTOR_WEIGHTS @ totals

    def sum_own_evidence(self) -> Floats:
        """Return the part of each block's smoothed evidence that its own ship contributes."""
        keys = self.ship_index.astype(np.int64) * 2**32 + self.block_hours
        total = np.zeros_like(self.log_likelihood)
        for lag, weight in _get_lag_weights().items():
            index, exists = _find_keys(keys, keys + lag)
            weights = weight * exists * _SECTOR_WEIGHTS[self.sector_index, self.sector_index[index]]
            total += weights[:, None] * self.log_likelihood[index]
        return total


@dataclass(frozen=True)
class Enhancement:
    """The statistics of the state at one station."""

    prior: Floats = field(default_factory=DEFAULT_PRIOR.copy)
    """The long-run probability of each of `LEVELS`."""
    expected_ships: Floats = field(
        default_factory=lambda: np.zeros((len(SECTORS_DEG), len(LEVELS)))
    )
    """The weighted number of ships received in an hour, by sector and level."""
    persistence: float = 0.7
    """The correlation of the state from one hour to the next."""

    def estimate_states(self, evidence: Evidence) -> Floats:
        """Return the posterior over (hour, sector, level), from each hour and its neighbors."""
        return softmax(self._compute_log_posterior(evidence), axis=-1)

    def estimate_states_from_other_ships(self, evidence: Evidence) -> Floats:
        """Return the posterior over (block, level), without the evidence of the block's ship."""
        log_posterior = self._compute_log_posterior(evidence)
        at_blocks = log_posterior[evidence.hour_index, evidence.sector_index]
        return softmax(at_blocks - evidence.sum_own_evidence(), axis=-1)

    def estimate_corroborated_levels(self, evidence: Evidence) -> Floats:
        """Return each hour's mean level at the ship that implies the highest, without that ship."""
        support = (
            evidence.log_likelihood[:, LEVELS > 0].max(1)
            - evidence.log_likelihood[:, LEVELS == 0][:, 0]
        )
        order = np.lexsort((support, evidence.hour_index))
        strongest = order[np.cumsum(np.bincount(evidence.hour_index)) - 1]
        return self.estimate_states_from_other_ships(evidence)[strongest] @ LEVELS

    def forecast_state(self, evidence: Evidence, hour: int) -> tuple[Floats, float]:
        """Return the distribution over (sector, level) in a later `hour`, and the log's weight."""
        weight = self.persistence ** float(hour - evidence.hours[-1])
        return weight * self.estimate_states(evidence)[-1] + (1 - weight) * self.prior, weight

    @classmethod
    def fit(cls, evidence: Evidence) -> Self:
        """Estimate the statistics by expectation maximization.

        Each received ship stands for 1 / P(detection) ships of the traffic (Horvitz-Thompson).
        """
        fitted, hour_count = cls(), len(evidence.hours)
        weights = evidence.sum_by_hour(np.ptp(evidence.log_likelihood, axis=1)[:, None].clip(0, 1))
        sector_weights = weights[..., 0].sum(0) + 1e-9
        sector_weights /= sector_weights.sum()
        for _ in range(FIT_ITERATIONS):
            others = fitted.estimate_states_from_other_ships(evidence)
            inlier = (others * evidence.likelihood).sum(1) + 1e-300
            detection = np.maximum(evidence.detection @ fitted.prior, 1 / hour_count)
            traffic = inlier / (inlier + evidence.outlier) / detection
            expected = evidence.sum_by_hour(traffic[:, None] * evidence.detection).mean(0)
            states = cls(fitted.prior, expected).estimate_states(evidence)
            counts = (sector_weights @ states).sum(0) + PRIOR_HOURS * DEFAULT_PRIOR
            fitted = cls(counts / counts.sum(), expected)
        return cls(fitted.prior, fitted.expected_ships, fitted._fit_persistence(evidence))

    def _fit_persistence(self, evidence: Evidence) -> float:
        """Return the decay of the unsmoothed state's autocovariance from lags 1-2 to lags 3-4.

        A ratio of lags is not attenuated by estimation noise, as the correlation at lag 1 is.
        """
        log_posterior = HOUR_WEIGHTS[0] * self._compute_hourly_evidence(evidence)
        levels = softmax(log_posterior + np.log(self.prior), axis=-1) @ LEVELS
        levels -= levels.mean(0)
        covariances = []
        for lag in range(1, 5):
            index, exists = _find_keys(evidence.hours, evidence.hours + lag)
            covariances.append((levels * levels[index])[exists].sum())
        near, far = sum(covariances[:2]), sum(covariances[2:])
        measured = np.sqrt(np.clip(far / near, 0, 0.96)) if near > 0 else 0.0
        weight = len(levels) / (len(levels) + PRIOR_HOURS)
        return float(weight * measured + (1 - weight) * self.persistence)

    def _compute_hourly_evidence(self, evidence: Evidence) -> Floats:
        """Return log L(g) over (hour, sector, level). An hour may be covered only in part."""
        windows = evidence.blocks.windows
        covered = windows.group_by("period").agg(pl.n_unique("time")).sort("period")["time"]
        coverage = covered.to_numpy()[:, None, None] / 10
        return evidence.sum_by_hour(evidence.log_likelihood) - coverage * self.expected_ships

    def _compute_log_posterior(self, evidence: Evidence) -> Floats:
        hourly = self._compute_hourly_evidence(evidence)
        total = np.log(self.prior) + np.zeros_like(hourly)
        for lag, weight in _get_lag_weights().items():
            index, exists = _find_keys(evidence.hours, evidence.hours + lag)
            total += (weight * exists)[:, None, None] * hourly[index]
        return total


def _get_lag_weights() -> dict[int, float]:
    return {sign * lag: weight for lag, weight in HOUR_WEIGHTS.items() for sign in (-1, 1)}


def _find_keys(
    keys: NDArray[np.int64], queries: NDArray[np.int64]
) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
    """Return each query's index in the ascending `keys`, and whether it is there."""
    index = np.minimum(np.searchsorted(keys, queries), len(keys) - 1)
    return index, keys[index] == queries
