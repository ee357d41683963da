import numpy as np
import pytest

from seaken.geo.grid import Grid
from seaken.reception.models.paper.sampling import BalancedSampler, sample_injected_zeros
from seaken.reception.training.dataset import Examples

GRID = Grid(0, 0, 6, 9)
HOUR = Examples(np.zeros(10, "M8[ns]"), np.arange(10), (np.arange(10) == 0).astype(np.int8))


def test_each_empty_block_gets_one_zero():
    for seed in range(20):
        cells = sample_injected_zeros(np.array([0, 53]), GRID, 4, np.random.default_rng(seed))
        assert [(c // 9 // 4, c % 9 // 4) for c in cells] == [(0, 1), (0, 2), (1, 0), (1, 1)]
        assert cells.max() < GRID.size


@pytest.mark.parametrize(("block", "zeros"), [(None, 9), (4, 12)])
def test_classes_are_drawn_equally_within_an_hour(block, zeros):
    drawn, log_odds_shift = BalancedSampler(HOUR, GRID, block).sample_batch(
        600, np.random.default_rng(0)
    )
    assert drawn.received.mean() == pytest.approx(0.5, abs=0.06)
    assert np.array_equal(drawn.received, drawn.cell == 0)
    assert (drawn.cell.max() > 9) == bool(block)
    assert np.allclose(log_odds_shift, np.log(zeros))
