from torch import Tensor, nn

from seaken.behavior.paper.layers import Output, Recurrence, apply_dropout, average_nodes
from seaken.behavior.paper.settings import Settings


class Lstm(nn.Module):
    """The ablation of `gat-lstm` without attention: logits = W mean(LSTM(X)) + b.

    Args:
        features: Input channels.
        settings: Uses `hidden`, `dropout` and `layers`, the depth of the LSTM.
    """

    def __init__(self, features: int, settings: Settings) -> None:
        super().__init__()
        self.recurrence = Recurrence(features, settings.hidden, settings.layers)
        self.output = Output(settings.hidden)
        self.dropout = settings.dropout

    def forward(self, nodes: Tensor) -> Tensor:
        """Map (features, nodes, windows) to logits (windows, classes)."""
        return self.output(
            average_nodes(apply_dropout(self.recurrence(nodes), self.dropout, self.training))
        )
