"""Humidity, radio refractivity and the heights of pressure levels.

Saturation follows ECMWF's model (Tetens' formula with Buck's constants), so that ERA5's relative
humidity converts back to the model's vapour pressure. Arguments broadcast as in NumPy.
"""

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[np.floating]

GRAVITY = 9.80665
CURVATURE_N_PER_M = 0.157
"""The -dN/dz at which a ray follows the Earth's curvature. Steeper layers trap the ray."""
STANDARD_SURFACE_N = 315.0
STANDARD_GRADIENT_N_PER_M = -0.03925
"""The dN/dz that gives an effective Earth radius factor of 4/3."""
STANDARD_PRESSURE_HPA = 1013.25
STANDARD_LAPSE_K_PER_M = 0.0065

_DRY_AIR_J_PER_KG_K = 287.0597
_MOLAR_MASS_RATIO = 0.621981
_TRIPLE_POINT_K, _TRIPLE_POINT_HPA = 273.16, 6.1121
_ALL_ICE_K = 250.16
_OVER_WATER, _OVER_ICE = (17.502, 32.19), (22.587, -0.7)


def compute_refractivity[T: (float, Array)](
    pressure_hpa: T | float, temperature_k: T, vapor_pressure_hpa: T | float
) -> T:
    """Return the radio refractivity of moist air, in N-units (ITU-R P.453-7, equation 2).

    N = 77.6 / T * (P + 4810 e / T), for total pressure P. The error is below 0.5% up to 100 GHz.
    """
    return 77.6 / temperature_k * (pressure_hpa + 4810 * vapor_pressure_hpa / temperature_k)


def compute_modified_refractivity[T: (float, Array)](n: T, height_m: T | float) -> T:
    """Return M = N + 0.157 z, in M-units. M decreases with height inside a trapping layer."""
    return n + CURVATURE_N_PER_M * height_m


def compute_saturation_pressure_hpa[T: (float, Array)](temperature_k: T) -> T:
    """Return the saturation vapour pressure over water; at the dew point, the vapour pressure.

    e = 6.1121 exp(17.502 (T - 273.16) / (T - 32.19))
    """
    return _evaluate_tetens(temperature_k, *_OVER_WATER)


def compute_dew_point_k[T: (float, Array)](vapor_pressure_hpa: T) -> T:
    """Invert `compute_saturation_pressure_hpa`."""
    slope, offset = _OVER_WATER
    log_ratio = np.log(vapor_pressure_hpa / _TRIPLE_POINT_HPA) / slope
    return (_TRIPLE_POINT_K - log_ratio * offset) / (1 - log_ratio)


def convert_relative_humidity[T: (float, Array)](percent: T | float, temperature_k: T) -> T:
    """Convert relative humidity, as ERA5 defines it, to vapour pressure in hPa."""
    return np.maximum(percent, 0) / 100 * _compute_mixed_phase_saturation(temperature_k)


def convert_specific_humidity[T: (float, Array)](kg_per_kg: T, pressure_hpa: T | float) -> T:
    """Convert specific humidity q to vapour pressure in hPa: e = q P / (0.622 + 0.378 q)."""
    q = np.maximum(kg_per_kg, 0)
    return q * pressure_hpa / (_MOLAR_MASS_RATIO + (1 - _MOLAR_MASS_RATIO) * q)


def compute_relative_humidity[T: (float, Array)](
    vapor_pressure_hpa: T | float, temperature_k: T
) -> T:
    """Return ERA5's relative humidity in %: over water above 0 C, ice below -23 C, else mixed."""
    return 100 * vapor_pressure_hpa / _compute_mixed_phase_saturation(temperature_k)


def compute_thickness_m[T: (float, Array)](
    lower_hpa: T | float, upper_hpa: T | float, temperature_k: T, vapor_pressure_hpa: T | float
) -> T:
    """Return the height between two pressures, from the layer's mean temperature and humidity.

    The hypsometric equation, with virtual temperature Tv: dz = R Tv / g * ln(P1 / P2).
    """
    moisture = vapor_pressure_hpa / ((lower_hpa + upper_hpa) / 2) * (1 - _MOLAR_MASS_RATIO)
    virtual_k = temperature_k / (1 - moisture)
    return _DRY_AIR_J_PER_KG_K / GRAVITY * virtual_k * np.log(lower_hpa / upper_hpa)


def _evaluate_tetens[T: (float, Array)](temperature_k: T, slope: float, offset: float) -> T:
    temperature_ratio = (temperature_k - _TRIPLE_POINT_K) / (temperature_k - offset)
    return _TRIPLE_POINT_HPA * np.exp(slope * temperature_ratio)


def _compute_mixed_phase_saturation[T: (float, Array)](temperature_k: T) -> T:
    water_weight = np.clip((temperature_k - _ALL_ICE_K) / (_TRIPLE_POINT_K - _ALL_ICE_K), 0, 1) ** 2
    ice = _evaluate_tetens(temperature_k, *_OVER_ICE)
    return ice + water_weight * (_evaluate_tetens(temperature_k, *_OVER_WATER) - ice)
