"""Sub-model 2: ducting and layer reflection (Attachment D)."""

import numpy as np

from seaken.propagation.p2001.geometry import Geometry, Terminal
from seaken.propagation.p2001.inputs import Array


def compute_ducting_db(path: Geometry, frequency_ghz: float, percent: Array) -> Array:
    """Return the anomalous propagation loss not exceeded for `percent` (D.8.1)."""
    fixed = compute_coupling_db(path, frequency_ghz) + compute_angular_db(path, frequency_ghz)
    return fixed + compute_time_dependent_db(path, percent)


def compute_coupling_db(path: Geometry, f: float) -> Array:
    """Return the coupling loss between the antennas and the duct (D.5.1)."""
    horizons_km = path.tx.horizon.distance_km + path.rx.horizon.distance_km
    correction = (45.375 - 137 * f + 92.5 * f**2) * path.sea_fraction  # (D.5.2), below 500 MHz
    terminals_db = sum(
        _compute_shielding_db(end, f) + _compute_sea_coupling_db(path, end)
        for end in (path.tx, path.rx)
    )
    return 102.45 + 20 * np.log10(f * horizons_km) + correction + terminals_db


def compute_angular_db(path: Geometry, f: float) -> Array:
    """Return the angular-distance-dependent loss (D.6)."""
    angle = path.arc_mrad + sum(
        np.minimum(end.horizon.elevation_mrad, 0.1 * end.horizon.distance_km)
        for end in (path.tx, path.rx)
    )
    return 5e-5 * path.radius_km * np.cbrt(f) * np.maximum(angle, 0)


def compute_time_dependent_db(path: Geometry, percent: Array) -> Array:
    """Return the distance- and time-dependent loss (D.7.6, D.7.7)."""
    length, ducted = path.length_km, _compute_log_ducting_percent(path)
    spread = np.exp(-1e-6 * length**1.13 * (9.51 - 4.8 * ducted + 0.198 * ducted**2))
    exponent = 1.076 * spread / (2.0058 - ducted) ** 1.012
    decades = np.log10(percent) - ducted
    time_db = (1.2 + 0.0037 * length) * decades + 12 * 10 ** (exponent * decades)
    return -12 + time_db + 50 / (100 - percent)


def _compute_shielding_db(end: Terminal, f: float) -> Array:
    """(D.3)"""
    distance = end.horizon.distance_km
    angle = np.maximum(end.horizon.elevation_mrad - 0.1 * distance, 0)
    return 20 * np.log10(1 + 0.361 * angle * np.sqrt(f * distance)) + 0.264 * angle * np.cbrt(f)


def _compute_sea_coupling_db(path: Geometry, end: Terminal) -> Array:
    """(D.4)"""
    coupled = (path.sea_fraction >= 0.75) & (
        end.to_sea_km <= np.minimum(end.horizon.distance_km, 5)
    )
    gain = 3 * np.exp(-0.25 * end.to_sea_km**2) * (1 + np.tanh(0.07 * (50 - end.altitude_m)))
    return np.where(coupled, -gain, 0.0)


def _compute_log_ducting_percent(path: Geometry) -> Array:
    """Return log10 of the path's time percentage of anomalous propagation (D.7.5)."""
    length, lat = path.length_km, np.abs(path.mid_lat)
    inland = 1 - np.exp(-0.000412 * path.longest_inland_km**2.41)  # (D.2.1)
    open_water = 10 ** (-path.longest_land_km / (16 - 6.6 * inland)) + 10 ** -(2.48 + 1.77 * inland)
    land = np.minimum(0.2 * np.log10(open_water), 0)  # (D.2.2)
    incidence = land + np.where(
        lat <= 70, (0.0176 * lat - 0.935) * land + 1.67 - 0.015 * lat, 0.3 * land + np.log10(4.17)
    )  # (D.2.3, D.2.4)

    between = np.minimum(length - path.tx.horizon.distance_km - path.rx.horizon.distance_km, 40)
    roughness = -4.6e-5 * np.maximum(path.roughness_m - 10, 0) * (43 + 6 * between)  # (D.7.2)

    power = np.maximum(-0.6 - 3.5e-9 * length**3.1 * inland, -3.4)  # (D.7.3)
    heights = (np.sqrt(path.tx.ducting_height_m) + np.sqrt(path.rx.ducting_height_m)) ** 2
    shape = np.minimum(power * np.log10(500 * length**2 / (path.radius_km * heights)), 0)  # (D.7.4)
    return incidence + roughness / np.log(10) + shape
