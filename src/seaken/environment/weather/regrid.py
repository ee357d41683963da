"""Regrid from a file's grid to the station's, with a method for each kind of variable."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from seaken.environment.refractivity import CURVATURE_N_PER_M
from seaken.environment.variables import NO_DUCT, VARIABLES, Floats, Values, get_kind
from seaken.geo.grid import CELL_DEG, Grid

_TYPICAL_EXCESS_N_PER_M = 0.03
"""By how much a weak trapping layer's gradient exceeds the trapping threshold."""

_SAME_POINT_DEG = 1e-3


class _Axis(NamedTuple):
    """The two source points around each target point, as indices relative to `window`."""

    window: slice
    nearer: NDArray[np.intp]
    further: NDArray[np.intp]
    weight: Values
    """The interpolation weight of the further point."""
    covered: NDArray[np.bool_]


class Regridder:
    """Covers cells between source points, and up to min(half a step, one cell) outside them."""

    def __init__(self, lat: Floats, lon: Floats, grid: Grid) -> None:
        self.rows, self.columns = _build_axis(lat, grid.lat), _build_axis(lon, grid.lon)
        self.covered = self.rows.covered[:, None] & self.columns.covered

    def __call__(self, name: str, values: Values) -> Values:
        """Regrid the last two axes of a block read through the windows. NaN where not covered.

        Categories, ducts and unknown variables use the nearest neighbour, since codes and the -1
        sentinel cannot be averaged. Directions are averaged as unit vectors.
        """
        kind = get_kind(name)
        exact = not (self.rows.weight.any() or self.columns.weight.any())
        if exact or kind in ("category", "duct", "other"):
            result = values[..., _to_slice(self.rows.nearer), :][
                ..., _to_slice(self.columns.nearer)
            ]
        elif kind == "direction":
            east, north = (
                self._interpolate_skipping_nan(component(np.radians(values)))
                for component in (np.sin, np.cos)
            )
            result = (np.degrees(np.arctan2(east, north)) + 360) % 360
        else:
            result = self._interpolate_skipping_nan(values)
        if kind == "category":
            result = np.rint(result)
        elif kind == "duct":
            is_height = VARIABLES[name].units == "m"
            result = (
                _normalize_heights(result) if is_height else _normalize_gradients(result, values)
            )
        return result if self.covered.all() else np.where(self.covered, result, np.nan)

    def _interpolate_skipping_nan(self, values: Values) -> Values:
        """Renormalize the weights without NaN points, so that coastal sea cells keep a value."""
        known = ~np.isnan(values)
        if known.all():
            return self._interpolate_bilinear(values)
        with np.errstate(invalid="ignore"):
            return self._interpolate_bilinear(
                np.where(known, values, 0)
            ) / self._interpolate_bilinear(known.astype(np.float32))

    def _interpolate_bilinear(self, values: Values) -> Values:
        for axis, dimension, shape in ((self.rows, -2, (-1, 1)), (self.columns, -1, (-1,))):
            near, far = values.take(axis.nearer, dimension), values.take(axis.further, dimension)
            values = near + axis.weight.reshape(shape) * (far - near)
        return values


def _to_slice(indices: NDArray[np.intp]) -> slice | NDArray[np.intp]:
    """Convert indices that count up from 0 or down to 0 to a slice, which avoids a copy."""
    for step in (1, -1):
        if np.array_equal(indices[::step], np.arange(len(indices))):
            return slice(len(indices)) if step == 1 else slice(len(indices) - 1, None, -1)
    return indices


def _normalize_heights(heights_m: Values) -> Values:
    """Map NaN and a packed -1 to `NO_DUCT`, and a height of 0 blended with -1 back to 0."""
    return np.where(heights_m > NO_DUCT + 0.1, np.maximum(heights_m, 0), NO_DUCT)


def _normalize_gradients(gradients: Values, source: Values) -> Values:
    """Return -dN/dz in the trapping layer, at least the trapping threshold, or `NO_DUCT`.

    The file stores dN/dz itself if nothing in its block `source` is above minus the threshold.
    Otherwise a value under the threshold was blended with -1 at a duct's boundary, and becomes a
    typical layer, weakened by the blended fraction. The heights decide whether there is a duct.
    """
    threshold = CURVATURE_N_PER_M - 1e-4
    is_valid = (abs(gradients - NO_DUCT) > 1e-3) & (gradients != 0)
    if not ((source > -threshold) & (source != 0)).any():
        gradients = -gradients
    duct_fraction = (gradients - NO_DUCT) / (CURVATURE_N_PER_M - NO_DUCT)
    blended = CURVATURE_N_PER_M + _TYPICAL_EXCESS_N_PER_M * duct_fraction.clip(0)
    result = np.where(gradients >= threshold, np.maximum(gradients, CURVATURE_N_PER_M), blended)
    return np.where(is_valid, result, NO_DUCT)


def _build_axis(source: Floats, target: Floats) -> _Axis:
    """Match points modulo 360, so that `source` may have any origin and either order."""
    points, index = np.unique(source % 360, return_index=True)
    ring = np.concatenate([points[-1:] - 360, points, points[:1] + 360])
    index = np.concatenate([index[-1:], index, index[:1]])
    gaps = np.diff(ring)
    step = np.sort(gaps[1:])[(len(points) - 1) // 2] if len(points) > 1 else CELL_DEG
    before = np.searchsorted(ring, target % 360, "right") - 1
    offset, gap = target % 360 - ring[before], gaps[before]
    forward = offset >= gap / 2
    distance = np.where(forward, gap - offset, offset)
    between = gap < 1.5 * step
    covered = between | (distance <= min(step / 2, CELL_DEG) + _SAME_POINT_DEG)
    weight = np.where(between & (distance > _SAME_POINT_DEG), distance / gap, 0)
    nearer = index[before + forward]
    further = np.where(weight > 0, index[before + ~forward], nearer)
    used = np.concatenate([nearer[covered], further[covered]]) if covered.any() else index[:1]
    first, last = int(used.min()), int(used.max())
    return _Axis(
        slice(first, last + 1),
        nearer.clip(first, last) - first,
        further.clip(first, last) - first,
        weight.astype(np.float32),
        covered,
    )
