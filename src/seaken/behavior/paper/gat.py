from torch import Tensor, nn

from seaken.behavior.paper.layers import GraphAttention, GraphStack, Output
from seaken.behavior.paper.settings import Settings


class Gat(nn.Module):
    """Graph attention layers, mean pooling and a linear output.

    It is also the ablation of `gcn-gat` without convolution and of `gat-lstm` without the LSTM.

    Args:
        features: Input channels.
        settings: Uses `hidden`, `layers`, `heads` and `dropout`.
    """

    def __init__(self, features: int, settings: Settings) -> None:
        super().__init__()
        inputs = [features] + [settings.hidden] * (settings.layers - 1)
        layers = [GraphAttention(size, settings.hidden, settings.heads) for size in inputs]
        self.layers = GraphStack(layers, settings.dropout)
        self.output = Output(settings.hidden)

    def forward(self, nodes: Tensor) -> Tensor:
        """Map (features, nodes, windows) to logits (windows, classes)."""
        return self.output(self.layers(nodes))
