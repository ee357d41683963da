"""The metadata of one variable in a weather file, with a function that reads its values."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from seaken.environment.refractivity import GRAVITY
from seaken.environment.variables import VARIABLES, Floats, Values
from seaken.errors import SeakenError

SURFACE = 0.0
"""The level of a single-level variable."""
HOURS_PER_READ = 24

_CONVERSIONS = {
    "K": dict.fromkeys(("degc", "c", "celsius", "°c", "degrees_celsius", "deg c"), (1.0, 273.15)),
    "Pa": dict.fromkeys(("hpa", "mb", "mbar", "millibar", "millibars"), (100.0, 0.0)),
    "%": dict.fromkeys(("1", "(0 - 1)", "fraction"), (100.0, 0.0)),
    "kg kg**-1": dict.fromkeys(("g/kg", "g kg**-1", "g kg-1"), (0.001, 0.0)),
    "m**2 s**-2": dict.fromkeys(("m", "gpm"), (GRAVITY, 0.0)),
    "m": dict.fromkeys(("mm", "kg m**-2", "kg m-2"), (0.001, 0.0)),
}


@dataclass(frozen=True, eq=False)
class Field:
    name: str
    units: str
    source: str
    """The file name for messages."""
    times: NDArray[np.datetime64]
    """The valid time of each step."""
    levels: Floats
    """In hPa, or `SURFACE` alone."""
    lat: Floats
    lon: Floats
    read: Callable[[slice, slice, slice, slice], Values]
    """Reads a block of (time, level, lat, lon), with NaN for missing values."""
    steps_per_read: int = HOURS_PER_READ
    """The number of consecutive steps that is most efficient to read at once."""
    issued: float = math.inf
    """The priority among overlapping fields: a forecast's run time, or infinity for an analysis."""

    @property
    def conversion(self) -> tuple[float, float]:
        """The factor and offset that give ERA5's units."""
        era5_units = VARIABLES[self.name].units if self.name in VARIABLES else ""
        return _CONVERSIONS.get(era5_units, {}).get(self.units.strip().lower(), (1.0, 0.0))


def make_model_levels_error(source: str) -> SeakenError:
    return SeakenError(
        f"{source}: it is on model levels, and seaken reads pressure levels. "
        "Download reanalysis-era5-pressure-levels, or run: seaken fetch era5"
    )


def make_ensemble_error(source: str) -> SeakenError:
    return SeakenError(
        f"{source}: it has ensemble members, and seaken reads deterministic fields. "
        'Download the product type "reanalysis", or run: seaken fetch era5'
    )


def make_corrupt_file_error(source: str, cause: object) -> SeakenError:
    return SeakenError(f"{source}: the file is truncated or corrupt ({cause}). Fetch it again")
