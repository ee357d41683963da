"""The method's input parameters (section 2)."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Self

import numpy as np
from numpy.typing import NDArray

from seaken.errors import SeakenError
from seaken.geo import geodesy
from seaken.geo.climate import Climate
from seaken.geo.geodesy import Numbers

type Array = NDArray[np.float64]

type ClimateZone = int | NDArray[np.integer]

EARTH_RADIUS_KM = 6371.0
VHF_GHZ = (0.03, 0.3)
MIN_POINTS = 11

TYPICAL_VAPOR_DENSITY = 7.5
TYPICAL_FOES_MHZ = (11.0, 8.0, 4.5, 2.0)


class Zone(IntEnum):
    """The Recommendation's radio-climatic zone codes."""

    SEA = 1
    COAST = 3
    INLAND = 4


@dataclass(frozen=True)
class Profiles:
    """The terrain from each transmitter to its receiver.

    Args:
        distance_km: Distance from the transmitter, shaped (paths, points >= 11), rising from 0.
        height_m: Terrain height above sea level, in the same shape.
        zone: `Zone` codes, in the same shape.
        lat: Transmitter latitude: a scalar or shaped (paths, 1), like `lon` and `bearing_deg`.
        lon: Transmitter longitude.
        bearing_deg: Initial bearing from the transmitter to the receiver.
    """

    distance_km: Array
    height_m: Array
    zone: NDArray[np.integer]
    lat: Numbers
    lon: Numbers
    bearing_deg: Numbers

    def __post_init__(self) -> None:
        distance = self.distance_km
        if distance.shape[1] < MIN_POINTS or distance[:, 0].any() or (np.diff(distance) <= 0).any():
            raise SeakenError(f"a profile needs {MIN_POINTS} or more distances that rise from 0")

    @property
    def length_km(self) -> Array:
        return self.distance_km[:, -1:]

    def compute_position(self, distance_km: Numbers) -> geodesy.Position[Array]:
        """Return the position at `distance_km` from the transmitter (Attachment H)."""
        scale = geodesy.EARTH_RADIUS_KM / EARTH_RADIUS_KM
        return geodesy.compute_destination(
            self.lat, self.lon, self.bearing_deg, distance_km * scale
        )


@dataclass(frozen=True)
class Radio:
    """The link's parameters. Heights and gains are scalars or shaped (paths, 1).

    Args:
        frequency_ghz: From 0.03 to 0.3.
        tx_height_m: Transmitting antenna height above ground; positive.
        rx_height_m: Receiving antenna height above ground; positive.
        tx_gain_dbi: Transmitting antenna gain along the path.
        rx_gain_dbi: Receiving antenna gain along the path.
        vertical: True for vertical polarisation, False for horizontal.
    """

    frequency_ghz: float
    tx_height_m: Numbers
    rx_height_m: Numbers
    tx_gain_dbi: Numbers = 0.0
    rx_gain_dbi: Numbers = 0.0
    vertical: bool = True

    def __post_init__(self) -> None:
        if not VHF_GHZ[0] <= self.frequency_ghz <= VHF_GHZ[1]:
            raise SeakenError(
                f"{self.frequency_ghz * 1000:g} MHz is outside 30 to 300 MHz. P.2001 begins at "
                "30 MHz, and above 300 MHz its rain fades need ITU's rain maps"
            )
        if not (np.all(self.tx_height_m > 0) and np.all(self.rx_height_m > 0)):
            raise SeakenError("tx_height_m and rx_height_m must be above the ground")

    @property
    def wavelength_m(self) -> float:
        return 0.2998 / self.frequency_ghz  # (3.6.1)


@dataclass(frozen=True)
class MapValues:
    """Per-path digital map values; see `Climate`. The last five are negligible at 162 MHz."""

    median_gradient: Numbers
    super_refractive_slope: Numbers
    sub_refractive_slope: Numbers
    gradient_65m: Numbers
    troposcatter_zone: ClimateZone
    rain_percent: Numbers
    vapor_mid: Numbers = TYPICAL_VAPOR_DENSITY
    """Water vapour density at the surface, in g/m3."""
    vapor_tx: Numbers = TYPICAL_VAPOR_DENSITY
    vapor_rx: Numbers = TYPICAL_VAPOR_DENSITY
    foes_mid_mhz: Sequence[Numbers] = TYPICAL_FOES_MHZ
    """The sporadic E layer's critical frequencies exceeded for 0.1, 1, 10 and 50% of time."""
    foes_quarters_mhz: Sequence[Sequence[Numbers]] = (TYPICAL_FOES_MHZ,)
    """The same at 1/4 and 3/4 of the path length."""

    @classmethod
    def from_settings(cls, climate: Climate) -> Self:
        """Use `climate`'s values for every path, without reading its `maps`."""
        return cls(**climate.model_dump(exclude={"maps"}))
