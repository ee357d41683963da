"""Fades and enhancements about the median (Attachments B, C and I).

Rain attenuation at VHF is hundredths of a decibel, so Attachment C reduces to one rule: for
`rain_percent` of the time there is neither a clear-air fade nor an enhancement.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from seaken.geo.geodesy import Numbers
from seaken.propagation.p2001.geometry import Geometry
from seaken.propagation.p2001.inputs import Array

FIRST_STEP_DB = 10.0
ACCURACY_DB = 0.01
MAX_WIDENINGS = 11


def compute_zero_fade_percent(path: Geometry, frequency_ghz: float, gradient_65m: Numbers) -> Array:
    """Return the multipath activity: the notional zero-fade annual percentage (B.2, B.3)."""
    lapse = 10 ** -(4.6 + 0.0027 * gradient_65m)  # (B.2.1)
    seasons = np.abs(np.cos(np.radians(2 * path.mid_lat))) ** 0.7
    climate = 10.5 - 5.6 * np.log10(1.1 + np.where(np.abs(path.mid_lat) <= 45, seasons, -seasons))

    def compute_section(length_km: Array, slope_mrad: Array, min_height_m: Array) -> Array:
        tilt = 1 + np.abs(slope_mrad)
        month = lapse * length_km**3.1 * tilt**-1.29 * frequency_ghz**0.8  # (B.3.1)
        to_year = np.minimum(climate - 2.7 * np.log10(length_km) + 1.7 * np.log10(tilt), 10.8)
        return month * 10 ** (-0.00089 * min_height_m - 0.1 * to_year)  # (B.3.2, B.3.3)

    tx, rx = path.tx.altitude_m, path.rx.altitude_m
    whole = compute_section(path.length_km, (tx - rx) / path.length_km, np.minimum(tx, rx))
    ends = [
        compute_section(
            end.horizon.distance_km,
            end.horizon.elevation_mrad,
            np.minimum(end.altitude_m, end.horizon_ground_m),
        )
        for end in (path.tx, path.rx)
    ]
    return np.where(path.line_of_sight, whole, np.maximum(*ends))  # (B.2.5)


def compute_surface_fade_db(zero_fade: Array, rain_percent: Numbers, percent: Array) -> Array:
    """Return the surface path's fade not exceeded for `percent` of time (4.1.2)."""
    activity = np.log10(zero_fade)
    return _solve_fade_db(lambda fade: _compute_exceedance(fade, activity), rain_percent, percent)


def compute_scatter_fade_db(rain_percent: Numbers, percent: Array) -> Array:
    """Return the fade on one troposcatter leg (4.3.2), which has no clear-air fading (B.5)."""
    return _solve_fade_db(lambda fade: np.where(fade < 0, 100.0, 0.0), rain_percent, percent)


def _compute_exceedance(fade_db: Array, activity: Array) -> Array:
    """Return the percentage of dry time for which `fade_db` (negative: enhancement) is exceeded."""
    magnitude = np.abs(fade_db)
    ratio = 10 ** (-0.05 * magnitude)
    fading = 2 + (1 + 0.3 * ratio) * 10 ** (-0.016 * magnitude) * (
        3.576 - 1.955 * activity + 4.3 * (ratio + magnitude / 800)
    )  # (B.4.1a, B.4.1b)
    enhancing = 8 + (1 + 0.3 * ratio) * 10 ** (-0.035 * magnitude) * (
        -4.05 - 2.35 * activity + 12 * (ratio + magnitude / 800)
    )  # (B.4.2a, B.4.2b)
    tail = 0.5 ** (ratio ** np.where(fade_db >= 0, fading, enhancing))
    return 100 * np.where(fade_db >= 0, 1 - tail, tail)


def _solve_fade_db(
    get_exceedance: Callable[[Array], Array], rain_percent: Numbers, percent: Array
) -> Array:
    """Invert the distribution of (4.1.3) by Attachment I: expand a bracket, then bisect."""

    def is_above_target(fade: Array) -> NDArray[np.bool_]:
        exceeded = rain_percent * (fade <= 0) + get_exceedance(fade) * (1 - rain_percent / 100)
        return exceeded < 100 - percent

    low, step = np.array(-FIRST_STEP_DB / 2), np.array(FIRST_STEP_DB)
    for _ in range(MAX_WIDENINGS):
        below, above = is_above_target(low), ~is_above_target(low + step)
        low = np.where(above, low + step, np.where(below, low - 2 * step, low))
        step = np.where(above | below, 2 * step, step)
        if not (above | below).any():
            break

    halvings = np.ceil(3.32 * np.log10(step / ACCURACY_DB)) + 1
    for iteration in range(int(halvings.max())):
        active = iteration < halvings
        step = np.where(active, step / 2, step)
        low = np.where(active & ~is_above_target(low + step), low + step, low)
    return low + step / 2
