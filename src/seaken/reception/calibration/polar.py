"""Rasters over range and bearing from a station, and the physics terms of its link margin."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from seaken.environment.terrain import Terrain
from seaken.geo.coastline import is_land
from seaken.geo.geodesy import compute_destination
from seaken.geo.station import Station
from seaken.propagation.link_budget import (
    AIS_FREQUENCY_MHZ,
    compute_max_loss_db,
    compute_radio_horizon_km,
)
from seaken.propagation.p2001.basic_losses import compute_free_space_db
from seaken.propagation.p2001.smooth_sea import compute_diffraction_loss_db, compute_scatter_loss_db

if TYPE_CHECKING:
    from scipy.sparse import csr_array

type Floats = NDArray[np.float64]
type Raster = NDArray[np.float64]
"""Shaped (`RANGES_KM`, `BEARINGS_DEG`)."""

RANGES_KM = np.geomspace(1, 3000, 128)
BEARINGS_DEG = np.arange(0.0, 360, 2)
RASTER_SHAPE = len(RANGES_KM), len(BEARINGS_DEG)
MAX_LAND_RANGE_KM = 400.0
LAND_SCALE_KM = 3.0


def build_interpolator(range_km: Floats, bearing_deg: Floats) -> csr_array:
    """Return the matrix that interpolates a flattened raster bilinearly at the given points."""
    from scipy.sparse import csr_array

    ring = np.interp(np.log(np.maximum(range_km, 1e-3)), np.log(RANGES_KM), range(len(RANGES_KM)))
    inner = np.minimum(ring.astype(np.intp), len(RANGES_KM) - 2)
    sector, clockwise = np.divmod(np.asarray(bearing_deg) / BEARINGS_DEG[1], 1)
    sectors = (sector.astype(np.intp)[:, None] + [0, 1, 0, 1]) % len(BEARINGS_DEG)
    columns = (inner[:, None] + [0, 0, 1, 1]) * len(BEARINGS_DEG) + sectors
    ring_weights = np.abs((ring - inner)[:, None] - [1, 1, 0, 0])
    weights = ring_weights * np.abs(clockwise[:, None] - [1, 0, 1, 0])
    rows = np.arange(0, weights.size + 1, 4)
    return csr_array((weights.ravel(), columns.ravel(), rows), (len(ring), np.prod(RASTER_SHAPE)))


def interpolate_raster(raster: Raster, range_km: Floats, bearing_deg: Floats) -> Floats:
    """Return `raster` at the given points."""
    return build_interpolator(range_km, bearing_deg) @ raster.ravel()


def compute_sea_loss_db(station: Station, antenna_height_m: float) -> Floats:
    """Return the median loss at `RANGES_KM` over open sea: diffraction and troposcatter."""
    heights = antenna_height_m, station.ship_antenna_height_m
    diffraction = compute_diffraction_loss_db(RANGES_KM, *heights)
    scatter = compute_scatter_loss_db(RANGES_KM, *heights, station.climate)
    return -10 * np.log10(10 ** (-diffraction / 10) + 10 ** (-scatter / 10))


def compute_sea_margin_db(station: Station, antenna_height_m: float) -> Raster:
    """Return the link margin of the station file's installation, at `antenna_height_m`."""
    budget_db = compute_max_loss_db(station, BEARINGS_DEG)
    return budget_db - compute_sea_loss_db(station, antenna_height_m)[:, None]


def compute_shadow_db(station: Station) -> Floats:
    """Return the loss at `RANGES_KM` that a duct can remove.

    It is the loss in excess of free space, less that excess at half the radio horizon.
    """
    loss_db = compute_sea_loss_db(station, station.antenna_height_m)
    excess_db = loss_db - compute_free_space_db(AIS_FREQUENCY_MHZ / 1000, RANGES_KM)
    near_db = np.interp(compute_radio_horizon_km(station) / 2, RANGES_KM, excess_db)
    return np.maximum(excess_db - near_db, 0)


def compute_land_exposure(station: Station) -> Raster:
    """Return log(1 + land on the path / `LAND_SCALE_KM`), from the coastline."""
    edges_km = np.geomspace(0.3, MAX_LAND_RANGE_KM, 250)
    points = compute_destination(station.lat, station.lon, BEARINGS_DEG, edges_km[1:, None])
    land_km = np.cumsum(is_land(*points) * np.diff(edges_km)[:, None], axis=0)
    rings = np.minimum(np.searchsorted(edges_km[1:], RANGES_KM), len(land_km) - 1)
    return np.log1p(land_km[rings] / LAND_SCALE_KM)


def compute_terrain_gain_db(station: Station, terrain: Terrain) -> Raster:
    """Return the change of link margin that terrain heights cause, by the parabolic solver."""
    if not terrain.has_heights:
        return np.zeros(RASTER_SHAPE)
    from seaken.propagation.coverage import Coverage

    rough, flat = Coverage(station, terrain), Coverage(station, Terrain())
    gain_db = rough.compute_margins_db() - flat.compute_margins_db()
    radials = rough.radials
    return np.column_stack(
        [
            np.interp(RANGES_KM, radials.range_km[cells >= 0], gain[cells >= 0])
            for gain, cells in zip(gain_db, radials.cells, strict=True)
        ]
    )
