"""The paper's training samples: zero injection (Algorithm 2) and class balancing."""

import numpy as np
from numpy.typing import NDArray

from seaken.geo.grid import Grid
from seaken.reception.training.dataset import Examples


def sample_injected_zeros(
    labelled: NDArray[np.int64], grid: Grid, block: int, rng: np.random.Generator
) -> NDArray[np.int64]:
    """Algorithm 2: draw one random cell from each `block` by `block` square that has no label."""
    empty = np.ones((-(-grid.rows // block), -(-grid.columns // block)), bool)
    empty[labelled // grid.columns // block, labelled % grid.columns // block] = False
    row, column = (block * index for index in np.nonzero(empty))
    row += rng.integers(np.minimum(block, grid.rows - row))
    column += rng.integers(np.minimum(block, grid.columns - column))
    return row * grid.columns + column


class BalancedSampler:
    """Draws an hour, then either class with equal probability, then one of that class's cells."""

    def __init__(self, training: Examples, grid: Grid, block: int | None) -> None:
        self._hours, self._grid, self._block = list(training.group_by_hour()), grid, block

    def sample_batch(
        self, count: int, rng: np.random.Generator
    ) -> tuple[Examples, NDArray[np.float32]]:
        """Return `count` examples, and the log-odds shift that balancing adds in their hours."""
        hour_indices = rng.integers(len(self._hours), size=count)
        drawn = [self._sample_example(self._hours[i], rng) for i in hour_indices]
        hour, cell, received, log_odds_shift = map(np.array, zip(*drawn, strict=True))
        return Examples(hour, cell, received.astype(np.int8)), log_odds_shift.astype(np.float32)

    def _sample_example(
        self, hour: Examples, rng: np.random.Generator
    ) -> tuple[np.datetime64, int, int, float]:
        missed, received = hour.cell[hour.received == 0], hour.cell[hour.received == 1]
        if self._block:
            missed = np.r_[missed, sample_injected_zeros(hour.cell, self._grid, self._block, rng)]
        has_both_classes = len(missed) > 0 and len(received) > 0
        label = int(rng.integers(2)) if has_both_classes else int(len(received) > 0)
        cells = received if label else missed
        log_odds_shift = np.log(len(missed) / len(received)) if has_both_classes else 0.0
        return hour.hour[0], cells[rng.integers(len(cells))], label, log_odds_shift
