"""Diffraction and troposcatter losses over open sea, as functions of range alone."""

import numpy as np

from seaken.geo.climate import Climate
from seaken.geo.geodesy import Numbers
from seaken.propagation.p2001.atmosphere import (
    compute_curvature,
    compute_effective_radius_km,
    limit_percent,
)
from seaken.propagation.p2001.basic_losses import compute_free_space_db
from seaken.propagation.p2001.inputs import EARTH_RADIUS_KM, Array, Radio
from seaken.propagation.p2001.spherical_earth import compute_spherical_earth_db
from seaken.propagation.p2001.troposcatter import compute_troposcatter_db


def compute_diffraction_loss_db(
    range_km: Numbers,
    h1_m: Numbers,
    h2_m: Numbers,
    frequency_mhz: float = 162.0,
    earth_radius_km: Numbers = EARTH_RADIUS_KM * 4 / 3,
) -> Array:
    """Return free-space loss plus spherical-Earth diffraction (A.2), for vertical polarisation."""
    radio = Radio(frequency_mhz / 1000, h1_m, h2_m)
    shadow = compute_spherical_earth_db(
        radio, range_km, h1_m, h2_m, earth_radius_km, sea_fraction=1.0
    )
    return compute_free_space_db(radio.frequency_ghz, range_km) + shadow


def compute_scatter_loss_db(
    range_km: Numbers,
    h1_m: Numbers,
    h2_m: Numbers,
    climate: Climate | None = None,
    percent: Numbers = 50.0,
    horizon_mrad: Numbers | None = None,
    frequency_mhz: float = 162.0,
) -> Array:
    """Return the troposcatter loss not exceeded for `percent` of time (E.16, E.17).

    `horizon_mrad` is the elevation of the first antenna's horizon, where terrain raises it.
    """
    climate, f = climate or Climate(), frequency_mhz / 1000
    radius = compute_effective_radius_km(compute_curvature(climate.median_gradient))
    tx_angle, rx_angle = (-np.sqrt(2000 * height / radius) for height in (h1_m, h2_m))
    if horizon_mrad is not None:
        tx_angle = np.maximum(tx_angle, horizon_mrad)
    angle = np.maximum(1000 * range_km / radius + tx_angle + rx_angle, 0)
    zone, percent = climate.troposcatter_zone, limit_percent(percent)
    loss = compute_troposcatter_db(f, range_km, angle, radius, zone, 0.0, percent)
    return np.maximum(loss, compute_free_space_db(f, range_km))
