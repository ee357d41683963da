"""The network of `march`. Paths are reciprocal, so one pass from the receiver serves every cell."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import embedding_bag

from seaken.reception.models.march.rings import Indices, Rings
from seaken.reception.models.march.static_features import STATIC_INPUT_COUNT, StaticFeatures

PROXIMITY_SCALES_KM = (30.0, 80.0, 200.0)
"""Decay lengths of the proximity features, exp(-range / scale)."""
UPDATE_GATE_BIAS = 1.5
"""Subtracted from the update gate, so that an untrained state persists over several rings."""
OFFSET_GAIN = 2.0
"""Scales the per-cell offsets, which get few gradient updates, so that they learn faster."""


class Tree(NamedTuple):
    """`Rings` as tensors, indexed relative to the input cells and the target cells."""

    parents: list[Tensor]
    proximity: Tensor
    cells_around: Tensor
    cell_weights: Tensor
    points_around: Tensor
    point_weights: Tensor
    own_cell: Tensor
    static_inputs: Tensor
    offset_rows: Tensor

    @classmethod
    def from_rings(
        cls, rings: Rings, input_cells: Indices, target_cells: Indices, static: StaticFeatures
    ) -> Tree:
        """`input_cells` and `target_cells` are sorted grid indices; `static` covers the grid."""
        arrays = (
            np.exp(-rings.range_km[:, None] / PROXIMITY_SCALES_KM).astype(np.float32),
            np.searchsorted(input_cells, rings.from_cells.sources),
            rings.from_cells.weights,
            *rings.to_cells,
            np.searchsorted(input_cells, target_cells),
            static.inputs[target_cells],
            static.training_cells[target_cells],
        )
        parents = torch.from_numpy(rings.parent).split(rings.sizes)
        return cls(list(parents), *map(torch.from_numpy, arrays))


class March(nn.Module):
    """A gated recurrent unit (Cho et al., 2014) unrolled over the tree of `rings.py`.

    The architecture is seaken's own. For a point p with parent q and a target cell c:

        e_c = encoder(x_c)
        a_p = bilinear(e)_p + W exp(-range_p / PROXIMITY_SCALES_KM)
        r_p = sigmoid(W_r a_p + U_r h_q)                      reset gate
        z_p = sigmoid(W_z a_p + U_z h_q - UPDATE_GATE_BIAS)   update gate
        n_p = tanh(W_n a_p + r_p * U_n h_q)                   candidate state
        h_p = (1 - z_p) * h_q + z_p * n_p,  with h = 0 at the receiver
        s_c = [bilinear(h)_c, static inputs of c]
        log odds_c = head([s_c, e_c]) + direct(s_c) + OFFSET_GAIN * offset_c

    `nearness` is W, `of_air` is W_r, W_z and W_n, and `of_state` is U_r, U_z and U_n; model files
    store these names. `offsets` absorb what no input describes, such as shipping lanes.

    Args:
        inputs: Number of hourly inputs.
        width: Size of the encoding and the hidden state.
        cells: Number of cells in the training grid.
    """

    def __init__(self, inputs: int, width: int, cells: int) -> None:
        super().__init__()
        self.offsets = nn.Parameter(torch.zeros(cells))
        self.encoder = _build_mlp(inputs, 2 * width, width)
        self.nearness = nn.Linear(len(PROXIMITY_SCALES_KM), width)
        self.of_air = nn.Linear(width, 3 * width)
        self.of_state = nn.Linear(width, 3 * width, bias=False)
        self.head = _build_mlp(2 * width + STATIC_INPUT_COUNT, 2 * width, 1)
        self.direct = nn.Linear(width + STATIC_INPUT_COUNT, 1)

    def forward(self, x: Tensor, tree: Tree, cell: Tensor, hour: Tensor) -> Tensor:
        """Compute the log odds of reception for pairs of target cell and hour.

        Args:
            x: Scaled inputs, shaped (input cell, hour, input).
            tree: The tree that connects the receiver to the target cells.
            cell: Index into the target cells, shaped (pair,).
            hour: Index into the hours of `x`, shaped (pair,).

        Returns:
            Log odds, shaped (pair,).
        """
        hour_count, encoded = x.shape[1], self.encoder(x)
        point_inputs = _interpolate_rows(encoded.flatten(1), tree.cells_around, tree.cell_weights)
        proximity = self.nearness(tree.proximity)[:, None]
        point_inputs = point_inputs.view(-1, *encoded.shape[1:]) + proximity
        states = self._propagate_states(point_inputs, tree.parents).flatten(0, 1)
        sources = tree.points_around[cell] * hour_count + hour[:, None]
        cell_state = _interpolate_rows(states, sources, tree.point_weights[cell])
        cell_state = torch.cat([cell_state, tree.static_inputs[cell]], 1)
        own_rows = tree.own_cell[cell] * hour_count + hour
        own_encoding = encoded.flatten(0, 1).index_select(0, own_rows)
        log_odds = self.head(torch.cat([cell_state, own_encoding], 1)) + self.direct(cell_state)
        return log_odds[:, 0] + OFFSET_GAIN * self.offsets.index_select(0, tree.offset_rows[cell])

    def _propagate_states(self, encoded: Tensor, parents: list[Tensor]) -> Tensor:
        """Return the hidden state of every point, shaped (point, hour, width)."""
        states = [encoded.new_zeros(1, *encoded.shape[1:])]
        for ring, parent in zip(encoded.split([len(p) for p in parents]), parents, strict=True):
            state = states[-1].index_select(0, parent)
            reset_x, update_x, candidate_x = self.of_air(ring).chunk(3, 2)
            reset_h, update_h, candidate_h = self.of_state(state).chunk(3, 2)
            reset_gate = (reset_x + reset_h).sigmoid()
            candidate = torch.addcmul(candidate_x, reset_gate, candidate_h).tanh()
            update_gate = (update_x + update_h - UPDATE_GATE_BIAS).sigmoid()
            states.append(torch.lerp(state, candidate, update_gate))
        return torch.cat(states[1:])


class Ensemble(nn.ModuleList):
    """The mean log odds of `March` networks with different initial weights and input noise."""

    def __init__(self, inputs: int, width: int, cells: int, members: int) -> None:
        super().__init__(March(inputs, width, cells) for _ in range(members))

    def forward(self, x: Tensor, tree: Tree, cell: Tensor, hour: Tensor) -> Tensor:
        return torch.stack([member(x, tree, cell, hour) for member in self]).mean(0)


def _build_mlp(inputs: int, hidden: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, hidden), nn.SiLU(), nn.Linear(hidden, outputs))


def _interpolate_rows(rows: Tensor, sources: Tensor, weights: Tensor) -> Tensor:
    return embedding_bag(sources, rows, per_sample_weights=weights, mode="sum")
