"""The likelihood of blocks of windows that share one unknown offset of their link margin.

A block is one ship's windows in one period of the clock. A ship that is never received in a period
leaves no block, so each likelihood is conditioned on at least one reception:

    L = integral of density(a) P(counts | margin + a) da / P(any reception)

This zero truncation removes the bias toward strong transmitters and good conditions.
"""

from dataclasses import asdict, replace
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from seaken.reception.calibration.fading import MARGINS_DB, STEP_DB, Fading
from seaken.reception.calibration.polar import Floats
from seaken.reception.labeling.schedule import SHIP

NODE_STRIDE = 5
NODE_STEP_DB = NODE_STRIDE * STEP_DB
OFFSET_NODES_DB = np.arange(-11, 13, dtype=np.float64) * NODE_STEP_DB
ABSENCE_PROBABILITY = 0.003
"""The prior probability that a ship had turned away or switched off in a run of missed windows."""
OUTLIER_PROBABILITY = 0.003
"""The prior probability that a block's position is false."""
TABLE_PARAMETERS = (
    "message_spread_db",
    "window_spread_db",
    "burst_probability",
    "max_message_rate",
)

_RELATIVE_STEP = 1e-5
_TINY = 1e-300


class Evaluation(NamedTuple):
    log_likelihood: float
    margin_gradient: Floats
    """By window."""
    fading_gradient: Floats
    """By field of `Fading`."""


class Blocks:
    """Windows grouped by ship and period. Periods without a reception are dropped.

    Attributes:
        windows: The remaining windows, with `period` in seconds since the epoch.
        starts: The index of each block's first window.
        index: The block of each window.
    """

    def __init__(self, windows: pl.DataFrame, period_s: int) -> None:
        period = (pl.col("time").dt.epoch("s") // period_s * period_s).alias("period")
        windows = windows.with_columns(period).sort(*SHIP, "time")
        self.windows = windows.filter(pl.col("received").max().over(*SHIP, "period") > 0)
        is_first = pl.any_horizontal(pl.col(*SHIP, "period").diff().ne_missing(0))
        is_first_array = self.windows.select(is_first).to_series().to_numpy()
        self.starts, self.index = np.flatnonzero(is_first_array), np.cumsum(is_first_array) - 1
        self.sizes = np.bincount(self.index)

        sent, received = (self.windows[name].to_numpy() for name in ("sent", "received"))
        pairs, rows = np.unique(np.append(sent * 1000 + received, sent * 1000), return_inverse=True)
        self._sent, self._received = np.divmod(pairs, 1000)
        self._count_rows, self._zero_rows = rows[: len(sent)], rows[len(sent) :]
        is_run_start = is_first_array | (np.diff(received > 0, prepend=False) != 0)
        self._run_starts, self._run_index = np.flatnonzero(is_run_start), is_run_start.cumsum() - 1
        self._is_missed_run = received[self._run_starts] == 0
        self._block_runs = self._run_index[self.starts]

    def __len__(self) -> int:
        return len(self.starts)

    def average(self, values: Floats) -> Floats:
        """Return the mean of per-window `values` in each block."""
        return np.bincount(self.index, values) / self.sizes

    def compute_profiles(
        self, fading: Fading, margin_db: Floats, nodes_db: Floats
    ) -> tuple[Floats, Floats]:
        """Return log P(counts) and P(any reception), shaped (block, offset in `nodes_db`)."""
        table = self._build_table(fading)
        counts, _ = _Lookup(self._count_rows, margin_db, nodes_db).interpolate(table)
        zeros, _ = _Lookup(self._zero_rows, margin_db, nodes_db).interpolate(table)
        return self._sum_runs(counts)[0], -np.expm1(self._sum_windows(zeros))

    def compute_outlier_log_likelihood(self, fading: Fading) -> Floats:
        """Return the joint log probability that a block is an outlier, and of its counts.

        An outlier has one margin, unrelated to its position, at which it is likely to be received.
        """
        nodes_db = np.arange(-4, 12, dtype=np.float64) * NODE_STEP_DB
        profile, _ = self.compute_profiles(fading, np.zeros(len(self.index)), nodes_db)
        return np.logaddexp.reduce(profile, axis=1) + np.log(OUTLIER_PROBABILITY / len(nodes_db))

    def evaluate(self, fading: Fading, margin_db: Floats, outlier: Floats) -> Evaluation:
        """Return the truncated log likelihood and its gradients.

        The integration nodes are fixed in absolute margin, so that the coarse sum varies smoothly.

        Args:
            outlier: The result of `compute_outlier_log_likelihood`.
        """
        shift_db = self.average(margin_db) % NODE_STEP_DB
        margin_db, offsets_db = (
            margin_db - shift_db[self.index],
            OFFSET_NODES_DB - shift_db[:, None],
        )
        prior = fading.compute_block_density(offsets_db) * NODE_STEP_DB
        table = self._build_table(fading)
        count_lookup = _Lookup(self._count_rows, margin_db, OFFSET_NODES_DB)
        zero_lookup = _Lookup(self._zero_rows, margin_db, OFFSET_NODES_DB)
        counts, count_slopes = count_lookup.interpolate(table)
        zeros, zero_slopes = zero_lookup.interpolate(table)

        profile, presence = self._sum_runs(counts)
        peak = profile.max(1, keepdims=True)
        joint = prior * np.exp(profile - peak)
        log_none = self._sum_windows(zeros)
        detected = prior * -np.expm1(log_none) + _TINY
        joint_total, detected_total = joint.sum(1, keepdims=True), detected.sum(1, keepdims=True)
        inlier = (np.log(joint_total / detected_total) + peak)[:, 0]
        total = np.logaddexp(inlier, outlier)
        weight = np.exp(inlier - total)[:, None]

        posterior = weight * joint / joint_total
        count_weights = (posterior[self.index[self._run_starts]] * presence).astype(np.float32)
        count_weights = count_weights[self._run_index]
        zero_weights = (weight * prior * np.exp(log_none) / detected_total).astype(np.float32)
        zero_weights = zero_weights[self.index]
        prior_weights = (posterior - weight * detected / detected_total) / prior * NODE_STEP_DB

        def differentiate_prior(changed: Fading, offset_step_db: float = 0.0) -> Floats:
            change = changed.compute_block_density(offsets_db + offset_step_db)
            return (prior_weights * (change - prior / NODE_STEP_DB)).sum(1)

        local = np.einsum("ij,ij->i", count_weights, count_slopes).astype(float)
        local += np.einsum("ij,ij->i", zero_weights, zero_slopes)
        common = differentiate_prior(fading, -_RELATIVE_STEP) / _RELATIVE_STEP
        margin_gradient = local + (common / self.sizes - self.average(local))[self.index]

        table_weights = count_lookup.accumulate(count_weights, table.shape)
        table_weights += zero_lookup.accumulate(zero_weights, table.shape)
        fading_gradient = []
        for name, value in asdict(fading).items():
            step = _RELATIVE_STEP * value
            changed = replace(fading, **{name: value + step})
            if name in TABLE_PARAMETERS:
                change = (table_weights * (self._build_table(changed) - table)).sum()
            else:
                change = differentiate_prior(changed).sum()
            fading_gradient.append(change / step)
        return Evaluation(total.sum(), margin_gradient, np.array(fading_gradient))

    def _build_table(self, fading: Fading) -> Floats:
        probabilities = fading.compute_count_probabilities(self._sent, self._received)
        return np.log(np.clip(probabilities, 1e-30, 1 - 1e-15))

    def _sum_windows(self, values: NDArray[np.float32]) -> Floats:
        return np.add.reduceat(values, self.starts).astype(float)

    def _sum_runs(self, log_probabilities: NDArray[np.float32]) -> tuple[Floats, Floats]:
        """Return each block's log probability, and P(the ship was present) by run and node."""
        runs = np.add.reduceat(log_probabilities, self._run_starts).astype(float)
        missed, presence = self._is_missed_run, np.ones_like(runs)
        present = (1 - ABSENCE_PROBABILITY) * np.exp(runs[missed])
        runs[missed] = np.log(present + ABSENCE_PROBABILITY)
        presence[missed] = present / (present + ABSENCE_PROBABILITY)
        return np.add.reduceat(runs, self._block_runs), presence


class _Lookup:
    """Access to a (row, `MARGINS_DB`) table at each window's margin plus evenly spaced nodes."""

    def __init__(self, rows: NDArray[np.intp], margin_db: Floats, nodes_db: Floats) -> None:
        self._node_count, self._span = len(nodes_db), NODE_STRIDE * (len(nodes_db) - 1)
        self._width = len(MARGINS_DB) + 2 * self._span + 1
        position = (margin_db + nodes_db[0] - MARGINS_DB[0]) / STEP_DB + self._span
        column, fraction = np.divmod(np.clip(position, 0, len(MARGINS_DB) + self._span - 1), 1)
        self._cells = rows * self._width + column.astype(np.intp)
        self._fraction = fraction.astype(np.float32)

    def interpolate(self, table: Floats) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """Return values and slopes per dB, shaped (window, node). The table's ends extend."""
        padded = np.pad(table, ((0, 0), (self._span, self._span + 1)), "edge").ravel()
        values, steps = (
            sliding_window_view(array.astype(np.float32), self._span + 1)[:, ::NODE_STRIDE][
                self._cells
            ]
            for array in (padded, np.diff(padded))
        )
        values += self._fraction[:, None] * steps
        steps /= STEP_DB
        return values, steps

    def accumulate(self, weights: NDArray[np.float32], shape: tuple[int, ...]) -> Floats:
        """Sum (window, node) `weights` into the table's cells: the transpose of `interpolate`."""
        from scipy.sparse import csc_array

        size, window_count = shape[0] * self._width, len(self._cells)
        fractions = np.column_stack([1 - self._fraction, self._fraction]).ravel()
        cells, columns = (self._cells[:, None] + [0, 1]).ravel(), 2 * np.arange(window_count + 1)
        by_node = csc_array((fractions, cells, columns), (size, window_count)) @ weights
        padded = np.zeros(size + self._span)
        for node in range(self._node_count):
            padded[node * NODE_STRIDE :][:size] += by_node[:, node]
        edges = np.append(0, self._span + np.arange(1, len(MARGINS_DB)))
        return np.add.reduceat(padded[:size].reshape(shape[0], -1), edges, axis=1)
