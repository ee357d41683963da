"""`sage-jk`, the paper's network: GraphSAGE layers, Jumping Knowledge, the readout and an MLP."""

from typing import Any

import torch
from torch import Tensor, nn
from torch_geometric.nn import JumpingKnowledge, SAGEConv

from seaken.reception.models.paper.message_passing import Graphs, sum_neighbors
from seaken.reception.models.paper.readout import Readout
from seaken.reception.models.paper.settings import Settings


class SageJk(nn.Module):
    """The paper's network (section 3.1, Figure 2).

    GraphSAGE (Hamilton et al., 2017), for layers t = 1..L and in-neighbors u of node v:

        h_v(t) = ReLU(W_l mean_u h_u(t-1) + b + W_r h_v(t-1))

    Jumping Knowledge (Xu et al., 2018), selected by `settings.jk`, then `Readout`:

        lstm: h_v = sum_t alpha_v(t) h_v(t), alpha_v = softmax_t(w . BiLSTM(h_v(1..L)))   (1)
        mean: h_v = mean_t h_v(t)                                                         (2)
        cat:  h_v = [h_v(1), ..., h_v(L)]                                                 (3)

    Args:
        features: Number of input features per node.
        settings: The hyperparameters; L is `layers`, and each h_v(t) has size `width`.
    """

    def __init__(self, features: int, settings: Settings) -> None:
        super().__init__()
        width, layers = settings.width, settings.layers
        self.mode, self.stride = settings.jk, settings.jk_stride
        self.dropout = nn.Dropout(settings.dropout)
        self.layers: Any = nn.ModuleList(
            SAGEConv(width if i else features, width) for i in range(layers)
        )
        if self.mode != "mean":
            self.jump = JumpingKnowledge(self.mode, width, layers)
        self.readout = Readout(width * layers if self.mode == "cat" else width, settings)
        self.attention_variance = torch.zeros(())
        """The variance between the layers' attention scores, in the latest `forward`."""

    def extra_repr(self) -> str:
        return f"jk={self.mode}, jk_stride={self.stride}"

    def forward_reference(self, x: Tensor, edges: Tensor, graph: Tensor) -> Tensor:
        """Equivalent to `forward` with `jk_stride=1`, using PyTorch Geometric's layers directly."""
        embeddings = []
        for layer in self.layers:
            embeddings.append(x := layer(x, edges).relu())
        return self.readout.forward_reference(self.combine_layers(embeddings), graph)

    def forward(self, x: Tensor, graphs: Graphs) -> Tensor:
        """Classify a batch of graphs.

        Args:
            x: Scaled features, shaped (node, feature).
            graphs: The batch's adjacency.

        Returns:
            Log odds, shaped (graph,). Approximate if `jk_stride` exceeds 1: the LSTM, which
            dominates the cost, then runs on a sample of the nodes.
        """
        mean_weights = graphs.linked / graphs.linked.sum(1, keepdim=True).clamp(min=1)
        embeddings = []
        for layer in self.layers:
            mean = sum_neighbors(x, graphs.neighbors, mean_weights)
            embeddings.append(x := self.dropout((layer.lin_l(mean) + layer.lin_r(x)).relu()))
        if self.mode == "lstm":
            return self.readout(self._combine_layers_sampled(embeddings, graphs), graphs.starts)
        return self.readout(self.combine_layers(embeddings), graphs.starts)

    def combine_layers(self, embeddings: list[Tensor]) -> Tensor:
        """Apply Jumping Knowledge to L embeddings, each shaped (node, width)."""
        return torch.stack(embeddings).mean(0) if self.mode == "mean" else self.jump(embeddings)

    def _combine_layers_sampled(self, embeddings: list[Tensor], graphs: Graphs) -> Tensor:
        """Apply Equation 1, with one sampled node's weights for each `jk_stride` nodes.

        The vessel's node, at the cone's apex, always has its own weights.
        """
        nodes = torch.arange(len(embeddings[0]), device=graphs.starts.device)
        index = nodes - graphs.starts[:-1].repeat_interleave(graphs.starts.diff())
        is_first = (index == 0) | ((index - 1) % self.stride == 0)
        firsts = nodes[is_first]
        lengths = firsts.diff(append=graphs.starts[-1:])
        fraction = torch.rand(len(firsts), device=nodes.device) if self.training else 0.5
        chosen = firsts + (fraction * lengths).long()
        x = torch.stack(embeddings, 1)
        scores = self.jump.att(self.jump.lstm(x.index_select(0, chosen))[0]).float()
        self.attention_variance = scores.var(1, correction=0).mean()
        weights = scores.softmax(1).index_select(0, is_first.cumsum(0) - 1)
        return (x * weights.to(x.dtype)).sum(1)
