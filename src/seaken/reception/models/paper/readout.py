"""Graph-level pooling and the final MLP (section 3.1)."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding_bag, linear
from torch_geometric.nn import MLP, aggr

from seaken.reception.models.paper.settings import Settings

SET2SET_STEPS = 3
SUM_SCALE = 1 / 256
"""Scales a sum over hundreds of nodes to the size of the other readouts, for stable training."""


class Readout(nn.Module):
    """log odds = MLP([mean, max, SUM_SCALE * sum, attention, Set2Set] of the node embeddings).

    Set2Set (Vinyals et al., 2016) has 2 * `width` outputs, and each other pooling has `width`.

    Args:
        width: Size of a node embedding.
        settings: `readout="mean"` keeps only the mean; `mlp_layers` and `width` size the MLP.
    """

    def __init__(self, width: int, settings: Settings) -> None:
        super().__init__()
        self.multi = settings.readout == "multi"
        if self.multi:
            self.attention = aggr.AttentionalAggregation(nn.Linear(width, 1))
            self.set2set = aggr.Set2Set(width, SET2SET_STEPS)
        hidden = [settings.width] * (settings.mlp_layers - 1)
        self.mlp = MLP([6 * width if self.multi else width, *hidden, 1], norm=None)

    def forward_reference(self, x: Tensor, graph: Tensor) -> Tensor:
        """Equivalent to `forward`, with PyTorch Geometric's aggregations and batch vector."""
        pooled = [aggr.MeanAggregation()(x, graph)]
        if self.multi:
            pooled += [aggr.MaxAggregation()(x, graph), aggr.SumAggregation()(x, graph) * SUM_SCALE]
            pooled += [self.attention(x, graph), self.set2set(x, graph)]
        return self.mlp(torch.cat(pooled, 1))[:, 0]

    def forward(self, x: Tensor, starts: Tensor) -> Tensor:
        """Map `x` (node, width) and `starts` (graph + 1,) to log odds (graph,).

        Uses a dense (graph, node) membership matrix, so it suits small batches only.
        """
        nodes = torch.arange(len(x), device=x.device)
        membership = (nodes >= starts[:-1, None]) & (nodes < starts[1:, None])
        total = (membership.to(x.dtype) @ x).float()
        pooled = [total / starts.diff()[:, None]]
        if self.multi:
            attention_mask = torch.where(membership, 0.0, -torch.inf)
            pooled += [embedding_bag(nodes, x, starts[:-1], mode="max"), total * SUM_SCALE]
            pooled.append(_pool_by_attention(self.attention.gate_nn(x).T, attention_mask, x))
            pooled.append(self._pool_set2set(x, attention_mask))
        with torch.autocast(x.device.type, enabled=False):
            return self.mlp(torch.cat(pooled, 1).float())[:, 0]

    def _pool_set2set(self, x: Tensor, mask: Tensor) -> Tensor:
        lstm: Any = self.set2set.lstm
        hidden = cell_state = mask.new_zeros(len(mask), x.shape[1])
        pooled = hidden.repeat(1, 2)
        for _ in range(SET2SET_STEPS):
            gates = linear(hidden, lstm.weight_hh_l0, lstm.bias_hh_l0)
            gates = gates + linear(pooled, lstm.weight_ih_l0, lstm.bias_ih_l0)
            input_gate, forget_gate, cell_gate, output_gate = gates.chunk(4, 1)
            update = input_gate.sigmoid() * cell_gate.tanh()
            cell_state = forget_gate.sigmoid() * cell_state + update
            hidden = output_gate.sigmoid() * cell_state.tanh()
            pooled = torch.cat([hidden, _pool_by_attention(hidden @ x.T, mask, x)], 1)
        return pooled


def _pool_by_attention(scores: Tensor, mask: Tensor, x: Tensor) -> Tensor:
    return (scores + mask).softmax(1) @ x
