"""Atmospheric columns: a constant lapse rate plus inversions that are warmer and drier above."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from seaken.environment.refractivity import compute_modified_refractivity, compute_refractivity
from seaken.simulate.fields import Field

LAPSE_K_M = 0.0065
METRES_PER_KELVIN = 29.27
"""The scale height of pressure, R / g."""
FULL_WARMING_K = 8.0
FULL_DRYING = 0.65

type Heights = NDArray[np.floating]
type Hours = int | slice


class Layer(NamedTuple):
    """An inversion. At a `strength` of 1 it has the full warming and drying."""

    base_m: Field
    thickness_m: Field
    strength: Field


class Profile(NamedTuple):
    pressure_hpa: Field
    temperature_k: Field
    vapor_hpa: Field


@dataclass(frozen=True)
class Atmosphere:
    """The state of every column, over some hours. Profiles add a last axis of heights."""

    pressure_hpa: Field
    temperature_k: Field
    vapor_hpa: Field
    vapor_scale_m: Field
    layers: tuple[Layer, ...]
    wind_east: Field
    wind_north: Field
    sea_k: Field
    rain_m: Field

    def compute_profile(self, hours: Hours, heights_m: Heights) -> Profile:
        """Evaluate the columns at `heights_m` above sea level."""

        def get_column(field: Field) -> Field:
            return field[hours, :, None]

        temperature = get_column(self.temperature_k) - LAPSE_K_M * heights_m
        mean_k = get_column(self.temperature_k) - LAPSE_K_M / 2 * heights_m
        pressure = get_column(self.pressure_hpa) * np.exp(heights_m / -METRES_PER_KELVIN / mean_k)
        decay = heights_m / get_column(self.vapor_scale_m) + (heights_m / 3300) ** 2
        vapor = get_column(self.vapor_hpa) * np.exp(-decay)
        for base, thickness, strength in self.layers:
            weight = np.clip((heights_m - get_column(base)) / get_column(thickness), 0, 1)
            weight *= get_column(strength)
            temperature += FULL_WARMING_K * weight
            vapor *= 1 - FULL_DRYING * weight
        return Profile(pressure, temperature, vapor)

    def compute_m_profile(self, hours: Hours, heights_m: Heights) -> Field:
        return compute_modified_refractivity(
            compute_refractivity(*self.compute_profile(hours, heights_m)), heights_m
        )

    def compute_level_heights_m(self, hours: Hours, pressures_hpa: NDArray[np.float32]) -> Field:
        """Return the heights of pressure levels: the inverse of `compute_profile`."""
        depth = METRES_PER_KELVIN * np.log(self.pressure_hpa[hours, :, None] / pressures_hpa)
        return self.temperature_k[hours, :, None] * depth / (1 + LAPSE_K_M / 2 * depth)
