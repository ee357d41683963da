"""`gat`: the paper's graph attention baseline (section 4.1.4)."""

import torch
from torch import Tensor
from torch.nn.functional import leaky_relu
from torch_geometric.nn import GATConv

from seaken.reception.models.paper.message_passing import Graphs, sum_neighbors
from seaken.reception.models.paper.stack import Stack


class Gat(Stack):
    """Single-head GAT layers (Velickovic et al., 2018), without Jumping Knowledge.

        alpha_vu = softmax_u LeakyReLU(a_src . W h_u + a_dst . W h_v)
        h_v' = ReLU(sum_u alpha_vu W h_u + b)

    u ranges over v and its in-neighbors. See `Stack` for the arguments and shapes.
    """

    Layer = GATConv

    def forward(self, x: Tensor, graphs: Graphs) -> Tensor:
        attention_mask = torch.where(graphs.add_self_loops(), 0.0, -torch.inf).T.contiguous()
        sources = graphs.neighbors.T.flatten()
        for layer in self.layers:
            x = layer.lin(x)
            source, target = (torch.cat([layer.att_src[0], layer.att_dst[0]]) @ x.T).float()
            scores = source.index_select(0, sources).view_as(attention_mask) + target
            weights = (leaky_relu(scores, layer.negative_slope) + attention_mask).softmax(0)
            x = sum_neighbors(x, graphs.neighbors, weights.T.contiguous())
            x = self.dropout((x + layer.bias.to(x.dtype)).relu())
        return self.readout(x, graphs.starts)
