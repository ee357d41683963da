"""Losses that several sub-models use (sections 3.11 and 3.12)."""

import numpy as np

from seaken.geo.geodesy import Numbers
from seaken.propagation.p2001.inputs import Array


def compute_free_space_db(frequency_ghz: float, distance_km: Numbers) -> Array:
    """Return the free-space basic transmission loss (3.11.1)."""
    return 92.4 + 20 * np.log10(frequency_ghz * distance_km)


def compute_knife_edge_db(nu: Numbers) -> Array:
    """Return the knife-edge loss for diffraction parameter `nu` (3.12.1)."""
    return np.where(nu > -0.78, 6.9 + 20 / np.log(10) * np.arcsinh(nu - 0.1), 0.0)


def combine_losses_db(scale_db: float, *losses_db: Numbers) -> Array:
    """Combine the losses of parallel mechanisms. `scale_db` = 10 sums their powers."""
    losses = np.stack(np.broadcast_arrays(*losses_db))
    minimum = losses.min(0)
    return minimum - scale_db * np.log10((10 ** ((minimum - losses) / scale_db)).sum(0))
