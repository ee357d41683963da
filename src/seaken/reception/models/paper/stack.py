"""The base class of `gcn` and `gat`."""

from typing import Any, ClassVar

from torch import Tensor, nn

from seaken.reception.models.paper.readout import Readout
from seaken.reception.models.paper.settings import Settings


class Stack(nn.Module):
    """Sequential graph layers followed by `Readout`.

    `forward` maps `x` (node, feature) and a batch of `Graphs` to log odds (graph,).

    Args:
        features: Number of input features per node.
        settings: The hyperparameters; `layers` and `width` size the stack.
    """

    Layer: ClassVar[type[nn.Module]]

    def __init__(self, features: int, settings: Settings) -> None:
        super().__init__()
        width = settings.width
        self.dropout = nn.Dropout(settings.dropout)
        self.layers: Any = nn.ModuleList(
            self.Layer(width if i else features, width) for i in range(settings.layers)
        )
        self.readout = Readout(width, settings)

    def forward_reference(self, x: Tensor, edges: Tensor, graph: Tensor) -> Tensor:
        """Equivalent to `forward`, using PyTorch Geometric's layers directly."""
        for layer in self.layers:
            x = layer(x, edges).relu()
        return self.readout.forward_reference(x, graph)
