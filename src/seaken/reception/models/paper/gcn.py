"""`gcn`: the paper's graph convolution baseline (section 4.1.3)."""

from torch import Tensor
from torch_geometric.nn import GCNConv

from seaken.reception.models.paper.message_passing import Graphs, sum_neighbors
from seaken.reception.models.paper.stack import Stack


class Gcn(Stack):
    """GCN layers (Kipf and Welling, 2017), without Jumping Knowledge.

        h_v' = ReLU(sum_u W h_u / sqrt(d_u d_v) + b)

    u ranges over v and its in-neighbors, and d is the in-degree including the self-loop. See
    `Stack` for the arguments and shapes.
    """

    Layer = GCNConv

    def forward(self, x: Tensor, graphs: Graphs) -> Tensor:
        linked = graphs.add_self_loops()
        scale = linked.sum(1).rsqrt()
        weights = linked * scale[:, None] * scale[graphs.neighbors]
        for layer in self.layers:
            x = sum_neighbors(layer.lin(x), graphs.neighbors, weights)
            x = self.dropout((x + layer.bias.to(x.dtype)).relu())
        return self.readout(x, graphs.starts)
