"""The supported weather variables, keyed by ERA5 short name."""

from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]
type Values = NDArray[np.float32]
type Kind = Literal["smooth", "sea", "direction", "category", "duct", "other"]


class Variable(NamedTuple):
    request_name: str
    """Its name in a request to the Climate Data Store."""
    units: str
    kind: Kind = "smooth"
    """`sea` and `direction` are NaN over land, and `duct` is -1 where there is none."""
    codes: tuple[int, ...] = ()
    """The values of a categorical variable, excluding 0 ("none")."""


SINGLE_LEVEL = {
    "u10": Variable("10m_u_component_of_wind", "m s**-1"),
    "v10": Variable("10m_v_component_of_wind", "m s**-1"),
    "t2m": Variable("2m_temperature", "K"),
    "d2m": Variable("2m_dewpoint_temperature", "K"),
    "sp": Variable("surface_pressure", "Pa"),
    "msl": Variable("mean_sea_level_pressure", "Pa"),
    "dctb": Variable("duct_base_height", "m", "duct"),
    "dndza": Variable(
        "mean_vertical_gradient_of_refractivity_inside_trapping_layer", "m**-1", "duct"
    ),
    "dndzn": Variable(
        "minimum_vertical_gradient_of_refractivity_inside_trapping_layer", "m**-1", "duct"
    ),
    "tplb": Variable("trapping_layer_base_height", "m", "duct"),
    "tplt": Variable("trapping_layer_top_height", "m", "duct"),
    "mwd": Variable("mean_wave_direction", "degree true", "direction"),
    "mwp": Variable("mean_wave_period", "s", "sea"),
    "hmax": Variable("maximum_individual_wave_height", "m", "sea"),
    "swh": Variable("significant_height_of_combined_wind_waves_and_swell", "m", "sea"),
    "tp": Variable("total_precipitation", "m"),
    "ptype": Variable("precipitation_type", "code", "category", (1, 3, 5, 6, 7, 8)),
    "sst": Variable("sea_surface_temperature", "K", "sea"),
    "cvh": Variable("high_vegetation_cover", "(0 - 1)"),
    "cvl": Variable("low_vegetation_cover", "(0 - 1)"),
    "lai_hv": Variable("leaf_area_index_high_vegetation", "m**2 m**-2"),
    "lai_lv": Variable("leaf_area_index_low_vegetation", "m**2 m**-2"),
    "tvh": Variable("type_of_high_vegetation", "code", "category", (3, 4, 5, 6, 18, 19)),
    "tvl": Variable("type_of_low_vegetation", "code", "category", (1, 2, 7, 9, 10, 11, 13, 16, 17)),
}
"""The reception paper's 24 variables."""

ON_LEVELS = {
    "t": Variable("temperature", "K"),
    "r": Variable("relative_humidity", "%"),
    "q": Variable("specific_humidity", "kg kg**-1"),
    "z": Variable("geopotential", "m**2 s**-2"),
}

VARIABLES = SINGLE_LEVEL | ON_LEVELS

LEVELS_HPA = (1000, 975, 950, 925, 900, 875, 850, 825, 800, 775, 750, 700, 650, 600, 550, 500)
"""The reception paper's pressure levels, from the ground up."""

DUCT = tuple(name for name, variable in VARIABLES.items() if variable.kind == "duct")
WAVES = ("mwd", "mwp", "hmax", "swh")
TIME_INVARIANT = ("cvh", "cvl", "tvh", "tvl")
"""Constant in ERA5, so any one stored hour is used for all hours."""

NO_DUCT = -1.0

_SHORT_NAMES = {variable.request_name: name for name, variable in VARIABLES.items()} | {
    "10u": "u10",
    "10v": "v10",
    "2t": "t2m",
    "2d": "d2m",
    "gh": "z",
}


def get_short_name(name: str) -> str:
    """Return the ERA5 short name for a short, request or GRIB name."""
    return _SHORT_NAMES.get(name.lower(), name.lower())


def get_kind(name: str) -> Kind:
    return VARIABLES[name].kind if name in VARIABLES else "other"
