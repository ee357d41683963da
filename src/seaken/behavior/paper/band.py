"""The paper's graph, a path with edges up to distance 2, stored as a banded matrix.

Tensors have shape (channels, nodes, windows). A node's neighbors are then slices, and message
passing is five multiply-adds along contiguous memory.
"""

import functools
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

BANDWIDTH = 2
OFFSETS = range(-BANDWIDTH, BANDWIDTH + 1)


def stack_neighbors(values: Tensor, fill_value: float = 0.0) -> Tensor:
    """Return (offsets, ..., nodes, windows): the value at node + offset, or `fill_value`."""
    nodes = values.shape[-2]
    padded = functional.pad(values, (0, 0, BANDWIDTH, BANDWIDTH), value=fill_value)
    return torch.stack([padded.narrow(-2, BANDWIDTH + offset, nodes) for offset in OFFSETS])


def normalize_band(weights: Tensor, nodes: int) -> Tensor:
    """Return D^-1/2 A D^-1/2 of Equation 1, with shape (offsets, 1, nodes, windows).

    Args:
        weights: The entries of A at distances 0, 1 and 2, with shape (3, windows).
        nodes: The node count.
    """
    band = weights[[abs(offset) for offset in OFFSETS], None, None, :]
    degree = (band * stack_neighbors(weights.new_ones(1, nodes, 1))).sum(dim=0)
    scale = degree.rsqrt()
    return band * scale * stack_neighbors(scale)


@functools.lru_cache(maxsize=8)
def get_uniform_band(nodes: int, windows: int, device: torch.device) -> Tensor:
    """Return the normalized band for edge weights of 1."""
    with torch.inference_mode(False):
        return normalize_band(torch.ones(BANDWIDTH + 1, windows, device=device), nodes)


def multiply_band(band: Tensor, values: Tensor) -> Tensor:
    """Compute out[..., i, :] = sum over offsets k of band[k, ..., i, :] * values[..., i + k, :]."""
    return _BandProduct.apply(band, values)


def _get_link_slices(nodes: int) -> list[tuple[int, tuple[Any, ...], tuple[Any, ...]]]:
    """Return the band index, target slice and source slice of each nonzero offset."""

    def slice_nodes(offset: int) -> tuple[Any, ...]:
        return ..., slice(max(-offset, 0), max(nodes - max(offset, 0), 0)), slice(None)

    return [
        (BANDWIDTH + offset, slice_nodes(offset), slice_nodes(-offset))
        for offset in OFFSETS
        if offset
    ]


class _BandProduct(torch.autograd.Function):
    """Defines `backward` because autograd would allocate a full-size gradient for each slice."""

    @staticmethod
    def forward(ctx: Any, band: Tensor, values: Tensor) -> Tensor:
        ctx.save_for_backward(band, values)
        out = band[BANDWIDTH] * values
        for index, targets, sources in _get_link_slices(values.shape[-2]):
            out[targets].addcmul_(band[index][targets], values[sources])
        return out

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, Tensor | None]:
        (band, values), gradient = ctx.saved_tensors, gradients[0].contiguous()
        links = _get_link_slices(values.shape[-2])
        band_gradient = values_gradient = None
        if ctx.needs_input_grad[0]:
            band_gradient = torch.zeros_like(band)
            products = torch.empty_like(values)
            for index, targets, sources in [(BANDWIDTH, (...,), (...,)), *links]:
                target_gradient = band_gradient[index][targets]
                product = torch.mul(gradient[targets], values[sources], out=products[targets])
                target_gradient.copy_(product.sum_to_size(target_gradient.shape))
        if ctx.needs_input_grad[1]:
            values_gradient = band[BANDWIDTH] * gradient
            for index, targets, sources in links:
                values_gradient[sources].addcmul_(band[index][targets], gradient[targets])
        return band_gradient, values_gradient
