"""Message passing between adjacent cells, as one weighted sum without a per-edge tensor."""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from seaken.reception.models.paper.cones import SELF, SLOTS, Cones


class Graphs(NamedTuple):
    """`Cones` as tensors."""

    starts: Tensor
    neighbors: Tensor
    linked: Tensor

    @classmethod
    def from_cones(cls, cones: Cones) -> Graphs:
        return cls(*map(torch.from_numpy, (cones.starts, cones.neighbors, cones.linked)))

    def add_self_loops(self) -> Tensor:
        """Return a clone of `linked` with an edge from each node to itself."""
        linked = self.linked.clone()
        linked[:, SELF] = True
        return linked


def sum_neighbors(x: Tensor, neighbors: Tensor, weights: Tensor) -> Tensor:
    """Return y[v] = sum_k weights[v, k] * x[neighbors[v, k]], shaped (node, channel) like `x`."""
    return _NeighborSum.apply(x, neighbors, weights.to(x.dtype))


class _NeighborSum(torch.autograd.Function):
    """Adjacency is symmetric, so the gradient is the same sum with the opposite slots' weights."""

    @staticmethod
    def forward(context: Any, x: Tensor, neighbors: Tensor, weights: Tensor) -> Tensor:
        context.save_for_backward(x, neighbors, weights)
        return _sum_rows(x, neighbors, weights)

    @staticmethod
    def backward(context: Any, grad_output: Tensor) -> tuple[Tensor, None, Tensor | None]:
        x, neighbors, weights = context.saved_tensors
        slots = torch.arange(SLOTS, device=x.device)
        is_self = neighbors == neighbors[:, SELF, None]
        opposite_weights = weights.take(
            neighbors * SLOTS + torch.where(is_self, slots, slots.flip(0))
        )
        grad_weights = None
        if context.needs_input_grad[2]:
            columns = [(x.index_select(0, slot) * grad_output).sum(1) for slot in neighbors.T]
            grad_weights = torch.stack(columns, 1)
        return _sum_rows(grad_output.contiguous(), neighbors, opposite_weights), None, grad_weights


def _sum_rows(x: Tensor, neighbors: Tensor, weights: Tensor) -> Tensor:
    return embedding_bag(neighbors, x.detach(), per_sample_weights=weights.detach(), mode="sum")
