"""How unlikely each reception is, under a calibration and the propagation that others show."""

import numpy as np
import polars as pl

from seaken.reception.calibration.enhancement import (
    LEVELS,
    LOCAL_LEVELS,
    SHIFT_NODES_DB,
    Enhancement,
    Evidence,
)
from seaken.reception.calibration.fading import MARGINS_DB, STEP_DB, Fading
from seaken.reception.calibration.polar import Floats

SCORE_COLUMNS = ("tail_probability", "hour_tail_probability", "excess_db", "message_rate")
MIN_PROBABILITY = 1e-12
MAX_IMPLIED_MARGIN_DB = 15.0
"""Above this margin every transmission arrives, so a count implies no more."""


def score_evidence(
    evidence: Evidence,
    enhancement: Enhancement,
    fading: Fading,
    margin_db: Floats,
    message_rates: Floats,
) -> pl.DataFrame:
    """Return the received windows of `evidence`, with `SCORE_COLUMNS`.

    Args:
        margin_db: Each window's link margin in the usual atmosphere.
        message_rates: A typical ship's message rate at `MARGINS_DB`.
    """
    blocks = evidence.blocks
    states = enhancement.estimate_states_from_other_ships(evidence) @ LOCAL_LEVELS
    gains_db = evidence.shadow_db[:, None] * LEVELS

    implied_db = SHIFT_NODES_DB + evidence.margin_db[:, None]
    is_distinct = implied_db <= np.maximum(MAX_IMPLIED_MARGIN_DB, implied_db[:, :1])
    weights = evidence.profile * is_distinct + 1e-300
    weights /= weights.sum(1, keepdims=True)
    survival = fading.average_over_blocks((MARGINS_DB >= 0).astype(float))
    hour_tail = sum(
        states[:, index]
        * (weights * np.interp(gain[:, None] - SHIFT_NODES_DB, MARGINS_DB, survival)).sum(1)
        for index, gain in enumerate(gains_db.T)
    )
    excess_db = weights @ SHIFT_NODES_DB - (states * gains_db).sum(1)

    is_received = blocks.windows["received"].to_numpy() > 0
    windows, block = blocks.windows.filter(is_received).drop("period"), blocks.index[is_received]
    position = (margin_db[is_received, None] + gains_db[block] - MARGINS_DB[0]) / STEP_DB
    columns = np.clip(np.rint(position), 0, len(MARGINS_DB) - 1).astype(np.intp)
    tails = np.empty(columns.shape)
    sent, received = windows["sent"].to_numpy(), windows["received"].to_numpy()
    for count in np.unique(sent):
        table = fading.compute_count_probabilities(np.full(count, count), np.arange(count, 0, -1))
        table = fading.average_over_blocks(np.cumsum(table, axis=0))
        rows = sent == count
        tails[rows] = table[count - received[rows, None], columns[rows]]
    return windows.with_columns(
        tail_probability=np.clip((tails * states[block]).sum(1), MIN_PROBABILITY, 1),
        hour_tail_probability=np.clip(hour_tail, MIN_PROBABILITY, 1)[block],
        excess_db=excess_db[block],
        message_rate=(message_rates[columns] * states[block]).sum(1),
    )
