from torch import Tensor, nn

from seaken.behavior.paper.layers import (
    GraphAttention,
    Output,
    Recurrence,
    apply_dropout,
    average_nodes,
)
from seaken.behavior.paper.settings import Settings


class GatLstm(nn.Module):
    """The paper's second hybrid: logits = W mean(GAT(LSTM(GAT(X)))) + b.

    Args:
        features: Input channels.
        settings: Uses `hidden`, `heads`, `dropout` and `layers`, the depth of the LSTM.
    """

    def __init__(self, features: int, settings: Settings) -> None:
        super().__init__()
        self.first = GraphAttention(features, settings.hidden, settings.heads)
        self.recurrence = Recurrence(settings.hidden, settings.hidden, settings.layers)
        self.last = GraphAttention(settings.hidden, settings.hidden, settings.heads)
        self.output = Output(settings.hidden)
        self.dropout = settings.dropout

    def forward(self, nodes: Tensor) -> Tensor:
        """Map (features, nodes, windows) to logits (windows, classes)."""
        sequence = apply_dropout(self.recurrence(self.first(nodes)), self.dropout, self.training)
        return self.output(average_nodes(self.last(sequence)))
