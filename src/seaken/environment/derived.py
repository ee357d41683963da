"""Cube variables that are derived from the variables in the weather files."""

import logging
from collections.abc import Callable, Collection
from typing import NamedTuple

import numpy as np

from seaken.environment import refractivity
from seaken.environment.variables import DUCT, NO_DUCT, Values
from seaken.errors import SeakenError

log = logging.getLogger(__name__)

_MIN_TEMPERATURE_K, _MAX_TEMPERATURE_K = 150, 350


class Block(NamedTuple):
    """The input of a formula: the cube's variables for a block of hours."""

    get: Callable[[str], Values]
    names: Collection[str]
    """The variables that come from files."""
    pressure_hpa: Values
    """Shape (level, 1, 1)."""


class Derivation(NamedTuple):
    formula: Callable[[Block], Values]
    units: str
    on_levels: bool = True


def find_derivable_variables(names: Collection[str], level_count: int) -> dict[str, Derivation]:
    """Return the variables that can be derived from the stored variables `names`."""
    derived, available = {}, set(names)
    if "t" in available and available & {"r", "q"}:
        if "r" not in available:
            derived["r"] = Derivation(_derive_relative_humidity, "%")
        derived["refractivity"] = Derivation(_derive_refractivity, "N")
        derived["height_m"] = Derivation(_derive_height, "m")
        if level_count > 1:
            derived["refractivity_gradient"] = Derivation(_derive_gradient, "N km**-1")
        if not available & {"z", "msl"}:
            log.warning(
                "with no geopotential (z) or sea-level pressure (msl), the levels' heights assume "
                "1013.25 hPa at sea level, with errors of up to 200 m"
            )
    if {"t2m", "d2m"} <= available and available & {"sp", "msl"}:
        derived["surface_refractivity"] = Derivation(
            _derive_surface_refractivity, "N", on_levels=False
        )
    if available & set(DUCT):
        derived["duct"] = Derivation(_derive_duct_flag, "1", on_levels=False)
    return derived


def _derive_vapor_pressure(block: Block) -> Values:
    t = block.get("t")
    if (out_of_range := (t < _MIN_TEMPERATURE_K) | (t > _MAX_TEMPERATURE_K)).any():
        raise SeakenError(
            f"the weather has a temperature (t) of {t[out_of_range][0]:g} K. "
            'If its values are in Celsius, set its units attribute to "degC"'
        )
    if "q" in block.names:
        return refractivity.convert_specific_humidity(block.get("q"), block.pressure_hpa)
    return refractivity.convert_relative_humidity(block.get("r"), t)


def _derive_relative_humidity(block: Block) -> Values:
    return refractivity.compute_relative_humidity(_derive_vapor_pressure(block), block.get("t"))


def _derive_refractivity(block: Block) -> Values:
    vapor = _derive_vapor_pressure(block)
    return refractivity.compute_refractivity(block.pressure_hpa, block.get("t"), vapor)


def _derive_height(block: Block) -> Values:
    """Return level heights from geopotential, or else by summing thicknesses from sea level."""
    if "z" in block.names:
        return block.get("z") / refractivity.GRAVITY
    t, n, p = block.get("t"), block.get("refractivity"), block.pressure_hpa
    vapor = (n * t / 77.6 - p) * t / 4810
    msl_hpa = block.get("msl") / 100 if "msl" in block.names else refractivity.STANDARD_PRESSURE_HPA
    first_estimate_m = refractivity.compute_thickness_m(msl_hpa, p[0], t[:, 0], vapor[:, 0])
    mean_k = t[:, 0] + refractivity.STANDARD_LAPSE_K_PER_M * first_estimate_m / 2
    lowest = refractivity.compute_thickness_m(msl_hpa, p[0], mean_k, vapor[:, 0])
    layers = refractivity.compute_thickness_m(
        p[:-1], p[1:], (t[:, :-1] + t[:, 1:]) / 2, (vapor[:, :-1] + vapor[:, 1:]) / 2
    )
    heights = np.concatenate([lowest[:, None], layers], axis=1)
    for level in range(1, len(p)):  # several times faster than cumsum along a middle axis
        heights[:, level] += heights[:, level - 1]
    return heights


def _derive_gradient(block: Block) -> Values:
    """Return dN/dz in N/km from each level to the next higher one; NaN at the top level."""
    n, height = block.get("refractivity"), block.get("height_m")
    gradient = np.full_like(n, np.nan)
    gradient[:, :-1] = 1000 * np.diff(n, axis=1) / np.diff(height, axis=1)
    return gradient


def _derive_surface_refractivity(block: Block) -> Values:
    pressure_pa = block.get("sp" if "sp" in block.names else "msl")
    vapor = refractivity.compute_saturation_pressure_hpa(block.get("d2m"))
    return refractivity.compute_refractivity(pressure_pa / 100, block.get("t2m"), vapor)


def _derive_duct_flag(block: Block) -> Values:
    """Return 1 where all duct variables are valid. At a duct's boundary only some may be."""
    values = {name: block.get(name) for name in DUCT if name in block.names}
    stacked = np.stack(list(values.values()))
    present = (stacked > NO_DUCT).all(0)
    if {"tplb", "tplt"} <= values.keys():
        present &= values["tplt"] > values["tplb"]
    return np.where(np.isnan(stacked).any(0), np.float32(np.nan), present)
