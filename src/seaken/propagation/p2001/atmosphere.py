"""Time percentages, refractivity and the effective Earth (sections 3.1, 3.4 and 3.5)."""

import numpy as np
from numpy.typing import ArrayLike

from seaken.errors import SeakenError
from seaken.geo.geodesy import Numbers
from seaken.propagation.p2001.inputs import EARTH_RADIUS_KM, Array, MapValues


def limit_percent(percent: ArrayLike) -> Array:
    """Validate the time percentage and move it strictly inside (0, 100) (3.1.1)."""
    percent = np.asarray(percent, dtype=np.float64)
    if not np.all((percent >= 0) & (percent <= 100)):
        raise SeakenError("percent must be between 0 and 100")
    return percent + 0.00001 * (50 - percent) / 50


def compute_gradient(maps: MapValues, percent: Array) -> Array:
    """Return the lowest 1 km's refractivity gradient not exceeded for `percent` (3.4.1.2)."""
    return maps.median_gradient + np.where(
        percent < 50,
        maps.super_refractive_slope * np.log10(0.02 * percent),
        -maps.sub_refractive_slope * np.log10(0.02 * (100 - percent)),
    )


def compute_curvature(gradient: Numbers) -> Array:
    """Return the effective Earth curvature per km (3.5.2), which is negative in a duct."""
    return np.add(157, gradient) / (157 * EARTH_RADIUS_KM)


def compute_effective_radius_km(curvature: Numbers) -> Array:
    """Return the effective Earth radius, limited to 1e6 km (3.5.1, 3.5.3)."""
    return 1 / np.maximum(curvature, 1e-6)
