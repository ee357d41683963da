from torch import Tensor, nn

from seaken.behavior.paper.layers import GraphAttention, GraphConvolution, GraphStack, Output
from seaken.behavior.paper.settings import Settings
from seaken.errors import SeakenError


class GcnGat(nn.Module):
    """The paper's most accurate network (Section 3.2).

    With H1 = GCN(X) and H2 = GAT(H1), the logits are W [mean H1, mean H2] + b.

    Args:
        features: Input channels.
        settings: Uses `hidden`, `heads`, `dropout` and `layers`, of which the last is the GAT.
    """

    def __init__(self, features: int, settings: Settings) -> None:
        super().__init__()
        if settings.layers < 2:
            raise SeakenError("gcn-gat needs layers=2 or more: one GCN layer and one GAT layer")
        inputs = [features] + [settings.hidden] * (settings.layers - 2)
        convolutions = [GraphConvolution(size, settings.hidden) for size in inputs]
        attention = GraphAttention(settings.hidden, settings.hidden, settings.heads)
        self.layers = GraphStack([*convolutions, attention], settings.dropout)
        self.output = Output(2 * settings.hidden)

    def forward(self, nodes: Tensor) -> Tensor:
        """Map (features, nodes, windows) to logits (windows, classes)."""
        return self.output(self.layers(nodes, pooled_layers=2))
