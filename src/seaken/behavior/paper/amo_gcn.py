"""`amo-gcn`: a GCN with an optimised adjacency matrix.

The paper searches the adjacency with its hyperparameters. Its ablation also lists attention and an
"actor module" without defining them. In this implementation:

- the search sets the band's weights at distances 1 and 2;
- the actor is an MLP that rescales those weights for each window;
- attention pooling replaces the GCN's mean over nodes.
"""

import torch
from torch import Tensor, nn

from seaken.behavior.paper.band import BANDWIDTH, normalize_band
from seaken.behavior.paper.gcn import Gcn
from seaken.behavior.paper.layers import average_nodes
from seaken.behavior.paper.settings import Settings


class AmoGcn(Gcn):
    """`Gcn` with A = `Actor`(X) and pooling sum_i softmax_i(a . h_i) h_i.

    Args:
        features: Input channels.
        settings: As for `Gcn`, plus `one_step_weight` and `two_step_weight`.
        adjacency: Whether to use the actor instead of unit edge weights.
        attention: Whether to use attention pooling instead of the mean.
    """

    def __init__(
        self, features: int, settings: Settings, adjacency: bool = True, attention: bool = True
    ) -> None:
        super().__init__(features, settings)
        self.actor = Actor(features, settings) if adjacency else None
        self.attention = nn.Parameter(torch.zeros(settings.hidden)) if attention else None

    def forward(self, nodes: Tensor) -> Tensor:
        """Map (features, nodes, windows) to logits (windows, classes)."""
        band = [normalize_band(self.actor(nodes), nodes.shape[1])] if self.actor else []
        nodes = self.layers.compute_activations(nodes, *band)[-1]
        if self.attention is None:
            return self.output(average_nodes(nodes))
        attention_weights = torch.tensordot(self.attention, nodes, dims=1).softmax(dim=0)
        return self.output((nodes * attention_weights).sum(dim=1))


class Actor(nn.Module):
    """Band weights w * exp(2 tanh(MLP(mean X, range X))), with w the searched weights."""

    searched: Tensor

    def __init__(self, features: int, settings: Settings) -> None:
        super().__init__()
        weights = [1.0, settings.one_step_weight, settings.two_step_weight]
        self.register_buffer("searched", torch.tensor(weights))
        last = nn.Linear(16, BANDWIDTH + 1, bias=False)
        nn.init.zeros_(last.weight)
        self.policy = nn.Sequential(nn.Linear(2 * features, 16), nn.ReLU(), last, nn.Tanh())

    def forward(self, nodes: Tensor) -> Tensor:
        """Map (features, nodes, windows) to weights (`BANDWIDTH` + 1, windows)."""
        summary = torch.cat([nodes.mean(dim=1), nodes.amax(dim=1) - nodes.amin(dim=1)]).T
        return (self.searched * torch.exp(2 * self.policy(summary))).T.contiguous()
