"""Distances and bearings on a spherical Earth. All angles are in degrees.

The functions broadcast like NumPy's, return scalars for scalar arguments, and are valid across the
antimeridian. Compiled loops call them through `numba.njit(compute_distance_km)`.
"""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    import polars as pl

EARTH_RADIUS_KM = 6371.0088
KM_PER_DEGREE = EARTH_RADIUS_KM * np.pi / 180
KM_PER_NAUTICAL_MILE = 1.852

type Numbers = float | NDArray[Any]
"""A scalar, or an array of any numeric dtype."""


class Position[T](NamedTuple):
    lat: T
    lon: T


def wrap_degrees[T: (float, NDArray[Any], pl.Expr)](angle: T) -> T:
    """Wrap a longitude or angle to [-180, 180)."""
    return (angle + 180.0) % 360.0 - 180.0


def compute_distance_km[T: (float, NDArray[Any])](
    lat1: T | float, lon1: T | float, lat2: T | float, lon2: T | float
) -> T:
    """Return the great-circle distance, by the haversine formula."""
    cosines = np.cos(np.radians(lat1)) * np.cos(np.radians(lat2))
    zonal = cosines * np.sin(np.radians(lon2 - lon1) / 2) ** 2
    haversine = np.sin(np.radians(lat2 - lat1) / 2) ** 2 + zonal
    return 2 * EARTH_RADIUS_KM * np.arcsin(np.sqrt(np.minimum(haversine, 1.0)))


def compute_bearing_deg[T: (float, NDArray[Any])](
    lat1: T | float, lon1: T | float, lat2: T | float, lon2: T | float
) -> T:
    """Return the initial bearing from point 1 to point 2, clockwise from north, in [0, 360)."""
    phi1, phi2, dlon = np.radians(lat1), np.radians(lat2), np.radians(lon2 - lon1)
    east = np.sin(dlon) * np.cos(phi2)
    north = np.cos(phi1) * np.sin(phi2) - np.sin(phi1) * np.cos(phi2) * np.cos(dlon)
    return (np.degrees(np.arctan2(east, north)) + 360.0) % 360.0


def compute_destination[T: (float, NDArray[Any])](
    lat: T | float, lon: T | float, bearing: T | float, range_km: T | float
) -> Position[T]:
    """Return the position `range_km` along the great circle with initial `bearing`."""
    phi, theta, arc = np.radians(lat), np.radians(bearing), range_km / EARTH_RADIUS_KM
    sine = np.sin(phi) * np.cos(arc) + np.cos(phi) * np.sin(arc) * np.cos(theta)
    dlon = np.arctan2(np.sin(theta) * np.sin(arc) * np.cos(phi), np.cos(arc) - np.sin(phi) * sine)
    end_lat = np.degrees(np.arcsin(np.clip(sine, -1, 1)))
    return Position(end_lat, wrap_degrees(lon + np.degrees(dlon)))


def to_ecef_km(lat: NDArray[Any], lon: NDArray[Any]) -> NDArray[np.float64]:
    """Return Earth-centered coordinates (..., 3), which are continuous at the antimeridian."""
    phi, lam = np.radians(lat, dtype=float), np.radians(lon, dtype=float)
    radius = np.cos(phi)
    return EARTH_RADIUS_KM * np.stack([radius * np.cos(lam), radius * np.sin(lam), np.sin(phi)], -1)
