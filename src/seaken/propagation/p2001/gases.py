"""Absorption by oxygen and water vapour in dry weather (Attachment F).

The extra vapour in rain (F.5) adds less than 0.001 dB at VHF, and is left out.
"""

import numpy as np

from seaken.geo.geodesy import Numbers
from seaken.propagation.p2001.geometry import Geometry, Terminal
from seaken.propagation.p2001.inputs import Array, MapValues


def compute_surface_absorption_db(path: Geometry, frequency_ghz: float, maps: MapValues) -> Array:
    """Return the absorption along the surface path (F.2, 3.10.1)."""
    height = (path.tx.altitude_m + path.rx.altitude_m) / 2
    oxygen = _compute_oxygen_db_per_km(frequency_ghz) * np.exp(-height / 5000)
    vapor = _compute_vapor_db_per_km(frequency_ghz, maps.vapor_mid, path.mid_ground_m)
    return (oxygen + vapor * np.exp(-height / 2000)) * path.length_km


def compute_scatter_absorption_db(path: Geometry, frequency_ghz: float, maps: MapValues) -> Array:
    """Return the absorption along both legs of the troposcatter path (F.3, 4.3.7)."""
    up_km, down_km = path.to_common_volume_km
    up = _compute_leg_db(path.tx, up_km, frequency_ghz, maps.vapor_tx)
    return up + _compute_leg_db(path.rx, down_km, frequency_ghz, maps.vapor_rx)


def _compute_leg_db(
    terminal: Terminal, length_km: Array, f: float, vapor_density: Numbers
) -> Array:
    """(F.4)"""
    sine = np.sin(0.001 * np.maximum(terminal.horizon.elevation_mrad, 0))

    def compute_effective_km(scale_height_km: float, bending: float) -> Array:
        slant = scale_height_km / (0.65 * sine + 0.35 * np.sqrt(sine**2 + bending))
        decay = np.exp(-0.001 * terminal.ground_m / scale_height_km)
        return slant * (1 - np.exp(-length_km / slant)) * decay

    oxygen = _compute_oxygen_db_per_km(f) * compute_effective_km(5, 0.00304)
    return oxygen + _compute_vapor_db_per_km(
        f, vapor_density, terminal.ground_m
    ) * compute_effective_km(2, 0.00122)


def _compute_oxygen_db_per_km(f: float) -> float:
    """At sea level (F.6.1)."""
    return (7.2 / (f**2 + 0.34) + 0.62 / ((54 - f) ** 1.16 + 0.83)) * f**2 * 1e-3


def _compute_vapor_db_per_km(f: float, surface_density: Numbers, ground_m: Array) -> Array:
    """At sea level (F.6.2)."""
    density = surface_density * np.exp(ground_m / 2000)
    width = 0.955 + 0.006 * density
    line = 3.98 * width / ((f - 22.235) ** 2 + 9.42 * width**2) * (1 + ((f - 22) / (f + 22)) ** 2)
    return (0.046 + 0.0019 * density + line) * f**2 * density * 1e-4
