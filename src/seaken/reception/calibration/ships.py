"""Each ship's own transmitter: the part of the block offset that persists across its hours."""

import numpy as np
import polars as pl

from seaken.reception.calibration.enhancement import LEVELS, SHIFT_NODES_DB, Enhancement, Evidence
from seaken.reception.calibration.fading import Fading
from seaken.reception.calibration.polar import Floats

SHIP_SCHEMA = pl.Schema(
    {
        "mmsi": pl.Int64(),
        "offset_db": pl.Float64(),
        "offset_error_db": pl.Float64(),
        "hours": pl.Int64(),
    }
)
"""`offset_db` is the ship's signal relative to a typical Class A ship's; its error is 1 sigma."""

SHIP_VARIANCE_FRACTIONS = np.array([0.1, 0.25, 0.4, 0.55, 0.7, 0.85])
"""The candidates for the ship's part of the block offset's variance."""
HOUR_WEIGHT = 0.5
"""Consecutive hours share their slow fading, so each counts as this part of an observation."""
MAX_SHIP_HOURS = 24

_OFFSETS_DB = np.arange(-24.0, 24.5)


def compute_residual_profiles(
    evidence: Evidence, enhancement: Enhancement
) -> tuple[Floats, Floats]:
    """Return the offsets from the hour's predicted margin, and each block's likelihood at them."""
    level = enhancement.estimate_states_from_other_ships(evidence) @ LEVELS
    return SHIFT_NODES_DB - (level * evidence.shadow_db)[:, None], evidence.profile


def estimate_ship_offsets(
    evidence: Evidence, enhancement: Enhancement, fading: Fading
) -> tuple[float, pl.DataFrame]:
    """Return the most likely spread between ships in dB, and a table of `SHIP_SCHEMA`."""
    offsets_db, profile = compute_residual_profiles(evidence, enhancement)
    position = np.clip(_OFFSETS_DB - offsets_db[:, :1], 0, np.ptp(SHIFT_NODES_DB) - 1e-6)
    node, fraction = np.divmod(position / (SHIFT_NODES_DB[1] - SHIFT_NODES_DB[0]), 1)
    lower, upper = (np.take_along_axis(profile, node.astype(np.intp) + i, 1) for i in (0, 1))
    likelihood = lower + fraction * (upper - lower)
    starts = np.flatnonzero(np.diff(evidence.ship_index.astype(np.int64), prepend=-1))
    hour_counts = np.diff(starts, append=len(likelihood))
    weights = np.minimum(
        HOUR_WEIGHT + (1 - HOUR_WEIGHT) / hour_counts, MAX_SHIP_HOURS / hour_counts
    )

    def compute_log_joint(variance_fraction: float, weights: Floats) -> Floats:
        variance = fading.block_spread_db**2
        kernel = _build_normal_weights(
            _OFFSETS_DB[:, None] - _OFFSETS_DB, (1 - variance_fraction) * variance
        )
        hourly = np.log(likelihood @ kernel + evidence.outlier[:, None] + 1e-30)
        prior = _build_normal_weights(_OFFSETS_DB, variance_fraction * variance)
        return weights[:, None] * np.add.reduceat(hourly, starts) + np.log(prior + 1e-300)

    fraction = max(
        SHIP_VARIANCE_FRACTIONS,
        key=lambda f: np.logaddexp.reduce(compute_log_joint(f, weights), axis=1).sum(),
    )
    log_joint = compute_log_joint(fraction, weights)
    posterior = np.exp(log_joint - np.logaddexp.reduce(log_joint, axis=1, keepdims=True))
    mean_db = posterior @ _OFFSETS_DB
    ships = evidence.blocks.windows[evidence.blocks.starts[starts]].select(
        "mmsi",
        "hull",
        offset_db=mean_db,
        offset_error_db=np.sqrt(np.maximum(posterior @ _OFFSETS_DB**2 - mean_db**2, 0)),
        hours=hour_counts,
    )
    ships = ships.filter(hull=0).drop("hull").cast(SHIP_SCHEMA)
    return float(fading.block_spread_db * np.sqrt(fraction)), ships


def _build_normal_weights(offsets_db: Floats, variance: float) -> Floats:
    weights = np.exp(-np.minimum(0.5 * offsets_db**2 / variance, 200))
    return weights / weights.sum(0)
