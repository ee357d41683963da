"""Exact `sage-jk` inference on many cones of one hour, computing each distinct node once.

Two nodes have equal embeddings after a layer if they and their neighbors, slot by slot, had equal
embeddings before it. Nodes that are equal at one depth are equal at all earlier depths, so the
distinct nodes form a tree. The Jumping Knowledge LSTM's forward pass runs once per branch.
"""

from typing import NamedTuple

import numpy as np
import polars as pl
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, linear

from seaken.learning.device import move_to_network
from seaken.reception.models.paper.cones import SELF, Cones
from seaken.reception.models.paper.sage_jk import SageJk

NODES_PER_BATCH, GPU_NODES_PER_BATCH = 1024, 65_536
GRAPHS_PER_BATCH = 16


class Depth(NamedTuple):
    """The distinct nodes after one layer, indexing the previous depth and sorted by `parent`."""

    parent: Tensor
    neighbors: Tensor
    weights: Tensor


class DistinctNodes:
    def __init__(self, cones: Cones, network: SageJk) -> None:
        self.network = network
        self.starts = move_to_network(torch.from_numpy(cones.starts), network)
        self.depths: list[Depth] = []
        distinct_index = cones.cell
        for _ in network.layers:
            sources = np.where(cones.linked, distinct_index[cones.neighbors], -1).astype(np.int32)
            keys = pl.DataFrame({"own": distinct_index}).hstack(pl.DataFrame(sources))
            ranks = keys.select(pl.struct(pl.all()).rank("dense")).to_series()
            next_index = ranks.to_numpy().astype(np.int64) - 1
            representative = np.empty(next_index.max() + 1, np.int64)
            representative[next_index] = np.arange(len(next_index))
            neighbors = torch.tensor(distinct_index[cones.neighbors[representative]])
            linked = torch.tensor(cones.linked[representative])
            mean_weights = linked / linked.sum(1, keepdim=True).clamp(min=1)
            depth = Depth(neighbors[:, SELF].contiguous(), neighbors, mean_weights)
            self.depths.append(move_to_network(depth, network))
            distinct_index = next_index
        self.distinct_index = move_to_network(torch.from_numpy(distinct_index), network)

    def compute_log_odds(self, x: Tensor) -> Tensor:
        """Return log odds (graph,) from one hour's scaled features (cell, feature)."""
        network, embeddings = self.network, []
        for layer, depth in zip(network.layers, self.depths, strict=True):
            root, messages = layer.lin_r(x).add_(layer.lin_l.bias), x @ layer.lin_l.weight.T
            x = embedding_bag(
                depth.neighbors, messages, per_sample_weights=depth.weights, mode="sum"
            )
            embeddings.append(x.add_(root.index_select(0, depth.parent)).relu_())
        lstm = []
        if network.mode == "lstm":
            halves = network.jump.att.weight[0].chunk(2)
            lstm = list(map(_LstmDirection, network.jump.lstm.all_weights, halves, strict=True))
        batch_size = NODES_PER_BATCH if x.is_cpu else GPU_NODES_PER_BATCH
        batches = torch.arange(len(x), device=x.device).split(batch_size)
        x = torch.cat([self._combine_layers(network, lstm, embeddings, batch) for batch in batches])
        outputs = []
        for first in range(0, len(self.starts) - 1, GRAPHS_PER_BATCH):
            starts = self.starts[first : first + GRAPHS_PER_BATCH + 1]
            nodes = x.index_select(0, self.distinct_index[starts[0] : starts[-1]])
            outputs.append(network.readout(nodes, starts - starts[0]))
        return torch.cat(outputs)

    def _combine_layers(
        self, network: SageJk, lstm: list[_LstmDirection], embeddings: list[Tensor], batch: Tensor
    ) -> Tensor:
        """Apply Jumping Knowledge to a contiguous `batch`, whose ancestors are also contiguous."""
        ancestors: list[Tensor] = []
        inputs: list[Tensor] = []
        parents: list[Tensor] = []
        for depth, embedding in zip(self.depths[::-1], embeddings[::-1], strict=True):
            span = slice(int(batch[0]), int(batch[-1]) + 1)
            ancestors.insert(0, batch - batch[0])
            inputs.insert(0, embedding[span])
            parents.insert(0, depth.parent[span] - depth.parent[span.start])
            batch = depth.parent[batch]
        depths = [x.index_select(0, index) for x, index in zip(inputs, ancestors, strict=True)]
        if not lstm:
            return network.combine_layers(depths)
        forward_scores = lstm[0].score_forward(inputs, parents)
        backward_scores = lstm[1].score_backward(inputs[::-1], ancestors[::-1])[::-1]
        layers = zip(forward_scores, ancestors, backward_scores, strict=True)
        scores = [forward[ancestor] + backward for forward, ancestor, backward in layers]
        return (torch.stack(depths) * torch.stack(scores).softmax(0)[..., None]).sum(0)


class _LstmDirection:
    """One direction of the Jumping Knowledge LSTM, with its half of the attention weights."""

    def __init__(self, weights: list[Tensor], attention: Tensor) -> None:
        self.input_linear = _OneDnnLinear(weights[0], weights[2] + weights[3])
        self.hidden_linear, self.attention = _OneDnnLinear(weights[1], None), attention

    def score_forward(self, inputs: list[Tensor], parents: list[Tensor]) -> list[Tensor]:
        hidden, cell_state = _step_lstm(self.input_linear(inputs[0]), None)
        scores = [hidden @ self.attention]
        for x, parent in zip(inputs[1:], parents[1:], strict=True):
            gates = self.hidden_linear(hidden).index_select(0, parent).add_(self.input_linear(x))
            hidden, cell_state = _step_lstm(gates, cell_state.index_select(0, parent))
            scores.append(hidden @ self.attention)
        return scores

    def score_backward(self, inputs: list[Tensor], ancestors: list[Tensor]) -> list[Tensor]:
        hidden, cell_state = _step_lstm(self.input_linear(inputs[0]), None)
        scores = [hidden @ self.attention]
        for x, ancestor in zip(inputs[1:], ancestors[1:], strict=True):
            gates = self.input_linear(x).index_select(0, ancestor).add_(self.hidden_linear(hidden))
            hidden, cell_state = _step_lstm(gates, cell_state)
            scores.append(hidden @ self.attention)
        return scores


class _OneDnnLinear:
    """A linear layer run by oneDNN, as in torch's LSTM. MKL takes up to twice as long on AMD."""

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        self.weight, self.bias = weight.detach(), bias
        if weight.is_cpu and torch.backends.mkldnn.is_available():
            self.weight = self.weight.to_mkldnn()

    def __call__(self, x: Tensor) -> Tensor:
        if not self.weight.is_mkldnn:
            return linear(x, self.weight, self.bias)
        return linear(x.to_mkldnn(), self.weight, self.bias).to_dense()


def _step_lstm(gates: Tensor, cell_state: Tensor | None) -> tuple[Tensor, Tensor]:
    """Return the hidden and cell states from pre-activation `gates`, shaped (node, 4 * hidden).

        c' = sigmoid(f) * c + sigmoid(i) * tanh(g),    h' = sigmoid(o) * tanh(c')

    tanh(x) is computed as 2 sigmoid(2x) - 1, which is faster. `gates` is overwritten.
    """
    gates.chunk(4, 1)[2].mul_(2)
    input_gate, forget_gate, cell_gate, output_gate = gates.sigmoid_().chunk(4, 1)
    update = cell_gate.mul(2).sub_(1).mul_(input_gate)
    cell_state = update if cell_state is None else update.addcmul_(forget_gate, cell_state)
    return cell_state.mul(2).sigmoid_().mul_(2).sub_(1).mul_(output_gate), cell_state
