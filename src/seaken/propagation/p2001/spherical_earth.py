"""Spherical-Earth diffraction (Attachments A.2 and A.3)."""

from typing import NamedTuple

import numpy as np

from seaken.geo.geodesy import Numbers
from seaken.propagation.p2001.inputs import Array, Radio


class Ground(NamedTuple):
    permittivity: float
    conductivity_s_per_m: float


LAND = Ground(22.0, 0.003)
SEA = Ground(80.0, 5.0)


def compute_spherical_earth_db(
    radio: Radio,
    length_km: Numbers,
    tx_m: Numbers,
    rx_m: Numbers,
    radius_km: Numbers,
    sea_fraction: Numbers,
) -> Array:
    """Return the loss relative to free space, for antenna heights above the smooth surface."""
    grazing_radius = 500 * (length_km / (np.sqrt(tx_m) + np.sqrt(rx_m))) ** 2  # (A.2.4)
    beyond_horizon = radius_km <= grazing_radius  # (A.2.1)
    radius = np.minimum(radius_km, grazing_radius)
    over_sea, over_land = (
        _compute_first_term_db(radio, ground, length_km, tx_m, rx_m, radius)
        for ground in (SEA, LAND)
    )
    loss = sea_fraction * over_sea + (1 - sea_fraction) * over_land  # (A.3.1)
    clearance = _compute_relative_clearance(radio, length_km, tx_m, rx_m, radius_km)
    in_sight = np.maximum(1 - clearance, 0) * np.maximum(loss, 0)  # (A.2.5)
    return np.where(beyond_horizon, loss, in_sight)


def _compute_relative_clearance(
    radio: Radio, length_km: Numbers, tx_m: Numbers, rx_m: Numbers, radius_km: Numbers
) -> Array:
    """Return the minimum clearance (A.2.2) over that required for zero loss (A.2.3)."""
    c = (tx_m - rx_m) / (tx_m + rx_m)
    m = 250 * length_km**2 / (radius_km * (tx_m + rx_m))
    angle = np.arccos(1.5 * c * np.sqrt(3 * m / (m + 1) ** 3))
    b = 2 * np.sqrt((m + 1) / (3 * m)) * np.cos((np.pi + angle) / 3)
    from_tx, from_rx = length_km * (1 + b) / 2, length_km * (1 - b) / 2
    clearance = (
        (tx_m - 500 * from_tx**2 / radius_km) * from_rx
        + (rx_m - 500 * from_rx**2 / radius_km) * from_tx
    ) / length_km
    return clearance / (17.456 * np.sqrt(from_tx * from_rx * radio.wavelength_m / length_km))


def _compute_first_term_db(
    radio: Radio, ground: Ground, length_km: Numbers, tx_m: Numbers, rx_m: Numbers, radius_km: Array
) -> Array:
    f = radio.frequency_ghz
    conduction = 18 * ground.conductivity_s_per_m / f
    k = 0.036 / np.cbrt(radius_km * f) / np.sqrt(np.hypot(ground.permittivity - 1, conduction))
    if radio.vertical:
        k = k * np.hypot(ground.permittivity, conduction)  # (A.3.2)
    beta = (1 + 1.6 * k**2 + 0.67 * k**4) / (1 + 4.5 * k**2 + 1.53 * k**4)  # (A.3.3)

    x = 21.88 * beta * np.cbrt(f / radius_km**2) * length_km  # (A.3.4)
    distance_term = np.where(
        x >= 1.6, 11 + 10 * np.log10(x) - 17.6 * x, -20 * np.log10(x) - 5.6488 * x**1.425
    )  # (A.3.6)
    per_metre = 0.9575 * beta**2 * np.cbrt(f**2 / radius_km)  # (A.3.5, A.3.7a)
    gains = _compute_height_gain_db(per_metre * tx_m, k) + _compute_height_gain_db(
        per_metre * rx_m, k
    )
    return -distance_term - gains  # (A.3.8)


def _compute_height_gain_db(b: Array, k: Array) -> Array:
    """(A.3.7)"""
    excess = np.maximum(b, 2) - 1.1
    gain = np.where(
        b > 2, 17.6 * np.sqrt(excess) - 5 * np.log10(excess) - 8, 20 * np.log10(b + 0.1 * b**3)
    )
    return np.maximum(gain, 2 + 20 * np.log10(k))
