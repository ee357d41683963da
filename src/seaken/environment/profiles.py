"""Vertical profiles of modified refractivity M in every cell, for one hour of the cube.

Pressure levels are about 200 m apart and do not resolve most ducts. ERA5 diagnoses its trapping
layer on the finer model levels, so that layer is inserted where the cube describes it.
"""

from collections.abc import Iterator

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike, NDArray

from seaken.environment.refractivity import (
    CURVATURE_N_PER_M,
    STANDARD_GRADIENT_N_PER_M,
    STANDARD_SURFACE_N,
    compute_modified_refractivity,
)
from seaken.environment.variables import Floats
from seaken.errors import SeakenError

_LAYER = ("tplb", "tplt", "dndza")
_VARIABLES = (
    *("refractivity", "height_m", "surface_refractivity", "msl", "land_fraction"),
    *("duct", "dctb", *_LAYER),
)
_BLOCK_CELL_HOURS = 60_000
_STANDARD_SLOPE = CURVATURE_N_PER_M + STANDARD_GRADIENT_N_PER_M
_MAX_SLOPE = 0.3
_FLOOR_M, _CEILING_M = -1_000.0, 30_000.0
_CLEARANCE_M = 50.0
_DUCT_SEARCH_TOP_M = 2_500.0


def m_profiles(hour: xr.Dataset, heights_m: ArrayLike) -> NDArray[np.float32]:
    """Interpolate M linearly between the 2 m values and the levels above the ground.

    Outside that range, and in cells without weather, the profile has the standard gradient.

    Args:
        hour: One hour of the cube, such as `cube.isel(hour=0)`.
        heights_m: Heights above sea level, clipped to [-1,000, 30,000] m.

    Returns:
        M-units, shape (lat, lon, height).
    """
    _check_variables(hour)
    knots, m = _build_coarse_profile(hour)
    if all(name in hour for name in _LAYER):
        knots, m = _insert_trapping_layer(hour, knots, m)
    heights = np.clip(np.asarray(heights_m, float), _FLOOR_M, _CEILING_M)
    profiles = _interpolate_rows(heights, knots, m).astype(np.float32)
    return profiles.reshape(hour.sizes["lat"], hour.sizes["lon"], -1)


def iter_m_profiles(cube: xr.Dataset, heights_m: ArrayLike) -> Iterator[NDArray[np.float32]]:
    """Yield `m_profiles` for each hour, loading only the required variables, in blocks."""
    _check_variables(cube)
    ground = "sp" if "sp" in cube else "terrain_mean"
    required = cube[[name for name in (*_VARIABLES, ground) if name in cube]]
    step = max(1, _BLOCK_CELL_HOURS // (cube.sizes["lat"] * cube.sizes["lon"]))
    for first in range(0, cube.sizes["hour"], step):
        block = required.isel(hour=slice(first, first + step)).load()
        for hour in range(min(step, cube.sizes["hour"] - first)):
            yield m_profiles(block.isel(hour=hour), heights_m)


def _check_variables(cube: xr.Dataset) -> None:
    if "refractivity" not in cube and not all(name in cube for name in _LAYER):
        raise SeakenError(
            "the weather has no upper-air refractivity: it needs temperature (t) and humidity "
            f"(r or q) on pressure levels, or the duct variables ({', '.join(_LAYER)})"
        )


def _get_cell_values(hour: xr.Dataset, name: str) -> Floats:
    """Return a variable as (cell, level) or (cell, 1); all NaN if the cube lacks it."""
    cell_count = hour.sizes["lat"] * hour.sizes["lon"]
    if name not in hour:
        return np.full((cell_count, 1), np.nan)
    return np.asarray(hour.variables[name].values, float).reshape(-1, cell_count).T


def _interpolate_rows(x: Floats, knots: Floats, values: Floats) -> Floats:
    """Apply `np.interp` to every row in one call. Each `x` must lie within its row's knots."""
    row_offsets = np.arange(len(knots))[:, None] * 2 * (_CEILING_M - _FLOOR_M)
    return np.interp(x + row_offsets, (knots + row_offsets).ravel(), values.ravel())


def _estimate_ground_m(hour: xr.Dataset, heights: Floats) -> Floats:
    """Return the weather model's ground height, by interpolating `sp` between the levels."""
    surface, sea = np.log(_get_cell_values(hour, "sp")), np.log(_get_cell_values(hour, "msl"))
    if "sp" in hour and heights.shape[1] > 1:
        levels = np.log(100.0 * hour["level"].values)
        below = np.clip((levels > surface).sum(1, keepdims=True) - 1, 0, len(levels) - 2)
        low, high = (np.take_along_axis(heights, below + step, 1) for step in (0, 1))
        ground = low + (high - low) * (surface - levels[below]) / np.diff(levels)[below]
    elif "sp" in hour and "msl" in hour:
        ground = 8400 * (sea - surface)
    else:
        ground = _get_cell_values(hour, "terrain_mean")
    at_sea = (_get_cell_values(hour, "land_fraction") < 0.5) & (ground < _CLEARANCE_M)
    return np.where(at_sea, 0, np.nan_to_num(ground).clip(0))


def _build_coarse_profile(hour: xr.Dataset) -> tuple[Floats, Floats]:
    """Return the heights and M of the floor, the ground, the levels and the ceiling.

    A level that is NaN, or lower than `_CLEARANCE_M` above the ground, repeats the knot below it.
    """
    n = _get_cell_values(hour, "refractivity")
    heights = _get_cell_values(hour, "height_m") if "refractivity" in hour else n
    m, ground = compute_modified_refractivity(n, heights), _estimate_ground_m(hour, heights)
    usable = (heights > ground + _CLEARANCE_M) & np.isfinite(m)
    lowest = usable.argmax(1)[:, None]
    extrapolated = np.take_along_axis(m - _STANDARD_SLOPE * (heights - ground), lowest, 1)
    surface = compute_modified_refractivity(_get_cell_values(hour, "surface_refractivity"), ground)
    for fallback in (extrapolated, STANDARD_SURFACE_N + _STANDARD_SLOPE * ground):
        surface = np.where(np.isnan(surface), fallback, surface)
    knot_indices = np.hstack([np.ones_like(ground, bool), usable]) * np.arange(1 + usable.shape[1])
    source_indices = np.maximum.accumulate(knot_indices, axis=1)
    heights = np.take_along_axis(np.hstack([ground, heights]), source_indices, 1)
    m = np.take_along_axis(np.hstack([surface, m]), source_indices, 1)
    ends = np.broadcast_to([_FLOOR_M, _CEILING_M], (len(m), 2))
    at_ends = m[:, [0, -1]] + _STANDARD_SLOPE * (ends - heights[:, [0, -1]])
    return (
        np.hstack([ends[:, :1], heights, ends[:, 1:]]),
        np.hstack([at_ends[:, :1], m, at_ends[:, 1:]]),
    )


def _insert_trapping_layer(hour: xr.Dataset, knots: Floats, m: Floats) -> tuple[Floats, Floats]:
    """Insert ERA5's trapping layer into a profile, and remove trapping where ERA5 found none.

    The coarse segments that overlap the layer already include its M deficit, so outside the layer
    they take the slope that preserves their total change. Below the layer, the duct base
    determines the slope: it is the height at which M equals its value at the layer top.
    """
    ground, duct = knots[:, 1:2], _get_cell_values(hour, "duct") == 1
    base, top = (
        ground + np.where(duct, _get_cell_values(hour, name), 0) for name in ("tplb", "tplt")
    )
    layer_slope = np.where(duct, CURVATURE_N_PER_M - _get_cell_values(hour, "dndza"), 0)
    deficit = -layer_slope * (top - base)
    duct_base = np.fmin(ground + _get_cell_values(hour, "dctb").clip(0), base)

    depths, changes = np.diff(knots), np.diff(m)
    slopes = changes / depths.clip(1e-6)
    if "refractivity" in hour:
        overlaps = duct & (knots[:, 1:] > base) & (knots[:, :-1] < top)
        outside_depth = (depths * overlaps).sum(1, keepdims=True) - (top - base)
        outside_slope = ((changes * overlaps).sum(1, keepdims=True) + deficit) / outside_depth.clip(
            1
        )
        slopes = np.where(overlaps, outside_slope.clip(0, CURVATURE_N_PER_M), slopes)

    edges = np.sort(np.hstack([knots, duct_base, base, top]))
    middle = (edges[:, 1:] + edges[:, :-1]) / 2
    slope = np.take_along_axis(slopes, (middle[:, :, None] > knots[:, None, 1:]).sum(2), 1)
    searched = middle < np.where(duct, top, ground + _DUCT_SEARCH_TOP_M)
    slope = np.where(searched, slope.clip(0), slope)
    closing_slope = (deficit / (base - duct_base).clip(1e-6)).clip(0, _MAX_SLOPE)
    slope_below = np.where(duct_base > ground, closing_slope, np.minimum(slope, closing_slope))
    slope = np.where((middle > duct_base) & (middle < base), slope_below, slope)
    slope = np.where((middle > base) & (middle < top), layer_slope, slope)
    return edges, np.hstack([m[:, :1], slope * np.diff(edges)]).cumsum(1)
