from torch import Tensor, nn

from seaken.behavior.paper.layers import GraphConvolution, GraphStack, Output
from seaken.behavior.paper.settings import Settings


class Gcn(nn.Module):
    """Graph convolutions (Equation 1), mean pooling and a linear output.

    Args:
        features: Input channels.
        settings: Uses `hidden`, `layers` and `dropout`.
    """

    def __init__(self, features: int, settings: Settings) -> None:
        super().__init__()
        inputs = [features] + [settings.hidden] * (settings.layers - 1)
        layers = [GraphConvolution(size, settings.hidden) for size in inputs]
        self.layers = GraphStack(layers, settings.dropout)
        self.output = Output(settings.hidden)

    def forward(self, nodes: Tensor) -> Tensor:
        """Map (features, nodes, windows) to logits (windows, classes)."""
        return self.output(self.layers(nodes))
