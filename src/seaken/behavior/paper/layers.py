"""Layers shared by the paper's networks. Tensors have shape (channels, nodes, windows)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from seaken.behavior.model import CLASSES
from seaken.behavior.paper.band import get_uniform_band, multiply_band, stack_neighbors


class GraphConvolution(nn.Module):
    """Equation 1: ReLU(D^-1/2 A D^-1/2 H W + b). Equals PyG's `GCNConv` followed by a ReLU.

    Args:
        inputs: Input channels.
        outputs: Output channels.
    """

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(nn.init.xavier_uniform_(torch.empty(outputs, inputs)))
        self.bias = nn.Parameter(torch.zeros(outputs, 1))

    def forward(self, nodes: Tensor, band: Tensor | None = None) -> Tensor:
        """Apply the layer. `band` is from `normalize_band`; by default all edge weights are 1."""
        if band is None:
            band = get_uniform_band(*nodes.shape[1:], nodes.device)
        aggregated = multiply_band(band, nodes).flatten(1)
        return torch.addmm(self.bias, self.weight, aggregated).relu_().unflatten(1, nodes.shape[1:])


class GraphAttention(nn.Module):
    """Multi-head attention over a node and its neighbors, with concatenated heads.

    h'_i = ReLU(sum_j softmax_j(LeakyReLU(a_source . W h_j + a_target . W h_i)) W h_j + b)

    Equals PyG's `GATConv` followed by a ReLU.

    Args:
        inputs: Input channels.
        outputs: Output channels of all heads together; a multiple of `heads`.
        heads: The number of attention heads.
    """

    def __init__(self, inputs: int, outputs: int, heads: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(nn.init.xavier_uniform_(torch.empty(outputs, inputs)))
        self.attention = nn.Parameter(torch.empty(heads, 2, outputs // heads))
        """A head's a_source and a_target."""
        self.bias = nn.Parameter(torch.zeros(heads, outputs // heads, 1, 1))
        nn.init.xavier_uniform_(self.attention.view(2 * heads, -1))

    def forward(self, nodes: Tensor) -> Tensor:
        heads, _, width = self.attention.shape
        values = (self.weight @ nodes.flatten(1)).view(heads, width, *nodes.shape[1:])
        scores = self.build_score_matrix() @ nodes.flatten(1)
        source, target = scores.view(2, heads, 1, *nodes.shape[1:])
        edge_scores = stack_neighbors(source, -torch.inf).add_(target)
        band = functional.leaky_relu_(edge_scores, 0.2).softmax(0)
        return multiply_band(band, values).add_(self.bias).relu_().flatten(0, 1)

    def build_score_matrix(self) -> Tensor:
        """Return (2 * heads, inputs): the projections to source scores, then to target scores."""
        by_head = self.weight.unflatten(0, (len(self.attention), -1))
        return (self.attention @ by_head).transpose(0, 1).flatten(0, 1)


class GraphStack(nn.ModuleList):
    """Graph layers, with dropout between them."""

    def __init__(self, layers: Sequence[nn.Module], dropout_rate: float) -> None:
        super().__init__(layers)
        self.dropout = dropout_rate

    def compute_activations(self, nodes: Tensor, *band: Tensor) -> list[Tensor]:
        outputs: list[Tensor] = []
        for layer in self:
            inputs = apply_dropout(outputs[-1], self.dropout, self.training) if outputs else nodes
            outputs.append(layer(inputs, *band))
        return outputs

    def forward(self, nodes: Tensor, pooled_layers: int = 1) -> Tensor:
        """Concatenate the node means of the last `pooled_layers` layers, as (channels, windows)."""
        outputs = self.compute_activations(nodes)[-pooled_layers:]
        return torch.cat([average_nodes(output) for output in outputs])


class Output(nn.Linear):
    """A linear layer from (channels, windows) to logits (windows, classes)."""

    def __init__(self, inputs: int) -> None:
        super().__init__(inputs, len(CLASSES))

    def forward(self, input: Tensor) -> Tensor:
        return torch.addmm(self.bias[:, None], self.weight, input).T


class Recurrence(nn.Module):
    """An LSTM along the node axis."""

    def __init__(self, inputs: int, outputs: int, layers: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(inputs, outputs, layers)

    def forward(self, nodes: Tensor) -> Tensor:
        return self.lstm(nodes.permute(1, 2, 0))[0].permute(2, 0, 1).contiguous()


def average_nodes(nodes: Tensor) -> Tensor:
    """Average over nodes. Unlike `Tensor.mean`, the backward pass allocates no full-size tensor."""
    return nodes.sum(dim=1) / nodes.shape[1]


def apply_dropout(values: Tensor, rate: float, training: bool) -> Tensor:
    """Apply dropout with four 16-bit samples per random word: a tenth of torch's CPU cost."""
    if not training or not rate:
        return values
    random_words = torch.empty(values.numel() // 4 + 1, dtype=torch.int64, device=values.device)
    samples = random_words.random_(-(2**63), None).view(torch.int16)[: values.numel()]
    mask = samples.to(values.dtype).ge_(2**16 * (rate - 0.5)).mul_(1 / (1 - rate))
    return values * mask.view(values.shape)
