"""Map values from the user's own copy of ITU's digital maps (section 2.4)."""

from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from seaken.errors import SeakenError
from seaken.geo.climate import Climate
from seaken.geo.geodesy import Position, wrap_degrees
from seaken.propagation.p2001.geometry import compute_geometry
from seaken.propagation.p2001.inputs import Array, ClimateZone, MapValues, Profiles, Radio

type Point = Position[Array]

GRADIENT_MAPS = {
    "median_gradient": ("DN_Median", -1),
    "super_refractive_slope": ("DN_SupSlope", 1),
    "sub_refractive_slope": ("DN_SubSlope", 1),
    "gradient_65m": ("dndz_01", 1),
}
RAIN_MAPS = ("Esarain_Pr6_v5", "Esarain_Mt_v5", "Esarain_Beta_v5")
FOES_MAPS = ("FoEs0.1", "FoEs01", "FoEs10", "FoEs50")
VAPOR_MAP = "surfwv_50_fixed"
ZONE_MAP = "TropoClim"
SHAPES = {ZONE_MAP: (360, 720), **dict.fromkeys(RAIN_MAPS, (161, 321))}
DEFAULT_SHAPE = (121, 241)


def read_map_values(climate: Climate, profiles: Profiles, radio: Radio) -> MapValues:
    """Return each path's values from `climate`'s explicit keys, else its maps, else defaults."""
    settings, directory = MapValues.from_settings(climate), climate.maps
    if directory is None:
        return settings
    explicit_keys = climate.model_fields_set
    tx, quarter, mid, three_quarters, rx = (
        profiles.compute_position(profiles.length_km * fraction)
        for fraction in (0, 0.25, 0.5, 0.75, 1)
    )
    overrides: dict[str, Any] = {
        key: sign * _interpolate_map(directory, name, mid)
        for key, (name, sign) in GRADIENT_MAPS.items()
        if key not in explicit_keys
    }
    if "troposcatter_zone" not in explicit_keys:
        median = overrides.get("median_gradient", settings.median_gradient)
        volume_km, _ = compute_geometry(profiles, radio, median).to_common_volume_km
        volume = profiles.compute_position(volume_km)
        overrides["troposcatter_zone"] = _read_troposcatter_zone(directory, volume, tx, rx)
    if "rain_percent" not in explicit_keys and _has_maps(directory, *RAIN_MAPS):
        overrides["rain_percent"] = _compute_rain_percent(directory, mid)
    if _has_maps(directory, VAPOR_MAP):
        for key, point in (("vapor_tx", tx), ("vapor_mid", mid), ("vapor_rx", rx)):
            overrides[key] = _interpolate_map(directory, VAPOR_MAP, point)
    if _has_maps(directory, *FOES_MAPS):
        overrides["foes_mid_mhz"], *overrides["foes_quarters_mhz"] = (
            [_interpolate_map(directory, name, point) for name in FOES_MAPS]
            for point in (mid, quarter, three_quarters)
        )
    return replace(settings, **overrides)


def _read_troposcatter_zone(directory: Path, *points: Point) -> ClimateZone:
    """Return the common volume's zone or, over sea, the terminals' lower land zone (E.2)."""
    zones = _read_map(directory, ZONE_MAP).astype(int)
    zones[(zones < 0) | (zones > 6)] = 0
    volume, tx, rx = (
        zones[
            np.minimum((90 - lat) * 2, 359).astype(int), ((wrap_degrees(lon) + 180) * 2).astype(int)
        ]
        for lat, lon in points
    )
    ends = np.where((tx > 0) & (rx > 0), np.minimum(tx, rx), np.maximum(tx, rx))
    return np.where(volume > 0, volume, ends)


def _compute_rain_percent(directory: Path, point: Point) -> Array:
    """(C.2.3, C.2.4)"""
    rainy_periods, yearly_mm, convective = (
        _interpolate_map(directory, name, point) for name in RAIN_MAPS
    )
    stratiform_mm = (1 - convective) * yearly_mm
    return rainy_periods * (1 - np.exp(-0.0079 * stratiform_mm / np.maximum(rainy_periods, 1e-9)))


def _interpolate_map(directory: Path, name: str, point: Point) -> Array:
    """Interpolate bilinearly in a map that spans 90 N to 90 S and 0 to 360 E."""
    values = _read_map(directory, name)
    step = 180 / (len(values) - 1)
    y, x = (90 - point.lat) / step, point.lon % 360 / step
    row = np.minimum(y.astype(int), values.shape[0] - 2)
    column = np.minimum(x.astype(int), values.shape[1] - 2)
    north, south = (
        values[i, column] + (x - column) * (values[i, column + 1] - values[i, column])
        for i in (row, row + 1)
    )
    return north + (y - row) * (south - north)


def _has_maps(directory: Path, *names: str) -> bool:
    return all((directory / f"{name}.txt").is_file() for name in names)


@lru_cache(maxsize=16)
def _read_map(directory: Path, name: str) -> Array:
    path, shape = directory / f"{name}.txt", SHAPES.get(name, DEFAULT_SHAPE)
    if not path.is_file():
        raise SeakenError(f"{path} is missing. Unzip ITU-R P.2001-4's digital maps there")
    try:
        return np.loadtxt(path).reshape(shape)
    except ValueError:
        raise SeakenError(
            f"{path} is not an ITU map: expected {shape[0]} rows of {shape[1]} numbers"
        ) from None
