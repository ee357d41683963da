"""Terrain profiles from a ship in each cell to the station."""

import logging

import numpy as np
from numpy.typing import NDArray

from seaken.environment.terrain import Terrain
from seaken.geo.geodesy import (
    Position,
    compute_bearing_deg,
    compute_destination,
    compute_distance_km,
    wrap_degrees,
)
from seaken.geo.grid import CELL_DEG
from seaken.geo.station import Station
from seaken.propagation.p2001.inputs import Array, Profiles, Zone

log = logging.getLogger(__name__)

POINT_COUNT = 385
END_STEP_KM = 0.25
"""Maximum spacing in the third of the points at each end, where the horizons lie."""
MIN_LENGTH_KM = 1.0
SITE_RADIUS_KM = 0.2
MIN_MAST_M = 2.0
SAMPLES_PER_SIDE = 7
COAST_WIDTH_KM, COAST_HEIGHT_M = 50.0, 100.0


def select_ship_positions(
    centre_lat: Array, centre_lon: Array, terrain: Terrain
) -> Position[Array]:
    """Return each cell's water point nearest to its centre, or else its lowest land point."""
    axis_deg = (np.arange(SAMPLES_PER_SIDE) - SAMPLES_PER_SIDE // 2) * CELL_DEG / SAMPLES_PER_SIDE
    north, east = (offsets.ravel() for offsets in np.meshgrid(axis_deg, axis_deg))
    by_distance = np.argsort(np.hypot(north, east), kind="stable")
    lat = np.clip(centre_lat[:, None] + north[by_distance], -90, 90)
    lon = wrap_degrees(centre_lon[:, None] + east[by_distance])
    heights_m = terrain.interpolate_heights_m(lat, lon)
    best = np.where(terrain.is_sea(lat, lon), -np.inf, heights_m).argmin(1)
    return Position(lat[np.arange(len(best)), best], lon[np.arange(len(best)), best])


def get_station_ground_m(station: Station, terrain: Terrain) -> float:
    """Return the terrain height at the station, limited to `MIN_MAST_M` below the antenna."""
    ground = terrain.interpolate_heights_m(np.array([station.lat]), np.array([station.lon])).item()
    if ground > station.antenna_height_m:
        log.warning(
            f"the terrain at the station is {ground:.0f} m high, above its antenna. "
            "antenna_height_m is the height above sea level, not above the ground"
        )
    return min(ground, station.antenna_height_m - MIN_MAST_M)


def build_terrain_profiles(
    station: Station, ground_m: float, terrain: Terrain, lat: Array, lon: Array
) -> Profiles:
    """Sample the terrain from ships at `lat`, `lon` to a station at ground height `ground_m`."""
    lat, lon = lat[:, None], lon[:, None]
    length = np.maximum(compute_distance_km(lat, lon, station.lat, station.lon), MIN_LENGTH_KM)
    bearing = compute_bearing_deg(lat, lon, station.lat, station.lon)
    distance = _compute_sample_distances_km(length)
    coarse = (values.astype(np.float32) for values in (lat, lon, bearing, distance))
    points = np.array(compute_destination(*coarse), np.float64)  # within metres, and vectorized
    sea = terrain.is_sea(*points)
    height = np.where(sea, 0.0, terrain.interpolate_heights_m(*points)).astype(np.float64)

    height = np.where(distance < SITE_RADIUS_KM, np.minimum(height, height[:, :1]), height)
    height = np.where(length - distance < SITE_RADIUS_KM, np.minimum(height, ground_m), height)
    height[:, -1] = ground_m
    return Profiles(distance, height, _classify_zones(distance, height, sea), lat, lon, bearing)


def _compute_sample_distances_km(length_km: Array) -> Array:
    third = (POINT_COUNT - 1) // 3
    end = np.minimum(length_km / 3, third * END_STEP_KM)
    fraction = np.arange(third) / third
    middle = end + (length_km - 2 * end) * fraction
    return np.hstack([end * fraction, middle, length_km - end * (1 - fraction), length_km])


def _classify_zones(
    distance_km: Array, height_m: Array, sea: NDArray[np.bool_]
) -> NDArray[np.integer]:
    """Classify low land near the sea as coastal, measuring distance along the path."""
    sea_behind = np.maximum.accumulate(np.where(sea, distance_km, -np.inf), axis=1)
    sea_ahead = np.minimum.accumulate(np.where(sea, distance_km, np.inf)[:, ::-1], axis=1)[:, ::-1]
    inland_km = np.minimum(distance_km - sea_behind, sea_ahead - distance_km)
    coast = (inland_km <= COAST_WIDTH_KM) & (height_m <= COAST_HEIGHT_M)
    return np.select([sea, coast], [Zone.SEA, Zone.COAST], Zone.INLAND)
