"""Selection of the torch device, and transfer of batches to it."""

import torch
from lightning_utilities import apply_to_collection
from torch import Tensor, nn


def select_device(name: str = "auto") -> torch.device:
    """Return the prediction device for `FitOptions.device`: a CUDA GPU if allowed and present."""
    return torch.device("cuda" if name != "cpu" and torch.cuda.is_available() else "cpu")


def move_to_network[T](data: T, network: nn.Module) -> T:
    """Move every tensor in the nested collection `data` to the device of `network`."""
    device = next(network.parameters()).device
    return data if device.type == "cpu" else apply_to_collection(data, Tensor, Tensor.to, device)
