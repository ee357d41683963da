"""Finite model features from the cube, streamed in blocks of shape (hour, feature, cell)."""

import functools
import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from seaken.environment.refractivity import CURVATURE_N_PER_M
from seaken.environment.terrain import STATISTICS
from seaken.environment.variables import SINGLE_LEVEL, Values
from seaken.errors import SeakenError

_ON_LEVELS = ("t", "r", "refractivity", "refractivity_gradient")
_FREEZING_SEA_K = 271.35
_REQUIRED_INPUTS = {
    "r": "r or q",
    "refractivity": "t, and r or q",
    "refractivity_gradient": "t, and r or q",
    "surface_refractivity": "t2m, d2m, and sp or msl",
    "duct": "the duct variables",
} | dict.fromkeys(STATISTICS, "terrain files (--terrain)")


class _Feature(NamedTuple):
    variables: tuple[str, ...]
    formula: Callable[..., NDArray[np.generic]] = np.asarray
    """Takes each variable as (hour, cell). NaN in its result becomes the hour's mean."""
    level: float | None = None


def _define_features(name: str) -> dict[str, _Feature]:
    """Encode directions as sine and cosine, categories as one-hot flags, and "none" as 0."""
    variable, inputs = SINGLE_LEVEL[name], (name,)
    if variable.kind == "direction":
        return _define_angle_features(name, name)
    if variable.kind == "category":
        return {
            f"{name}_{c}": _Feature(inputs, functools.partial(np.equal, c)) for c in variable.codes
        }
    if variable.kind == "duct":
        return {name: _Feature((name, "duct"), _mask_by_duct)}
    if name == "sst":
        return {name: _Feature(inputs, lambda sst: _fill_mean(sst, _FREEZING_SEA_K))}
    return {name: _Feature(inputs, _fill_zero if variable.kind == "sea" else np.asarray)}


def _define_angle_features(name: str, variable: str) -> dict[str, _Feature]:
    return {
        f"{name}_sin": _Feature((variable,), lambda d: _fill_zero(np.sin(np.radians(d)))),
        f"{name}_cos": _Feature((variable,), lambda d: _fill_zero(np.cos(np.radians(d)))),
    }


def _fill_zero(values: Values) -> Values:
    return np.where(np.isnan(values), 0, values)


def _mask_by_duct(values: Values, duct: Values) -> Values:
    return np.where(duct == 1, values, 0)


def _fill_mean(values: Values, fallback: float = np.nan) -> Values:
    """Replace NaN with the mean of the hour's other cells, or `fallback` if all are NaN."""
    missing = np.isnan(values)
    counts = (~missing).sum(-1, keepdims=True, dtype=np.float32)
    means = _fill_zero(values).sum(-1, keepdims=True) / counts.clip(1)
    return np.where(missing, np.where(counts > 0, means, fallback), values)


_SURFACE_FEATURES = {
    **{name: _Feature((name,)) for name in ("distance_km", "gain_dbi", "land_fraction")},
    **_define_angle_features("bearing", "bearing_deg"),
    **{name: _Feature((name,)) for name in STATISTICS},
    **{key: feature for name in SINGLE_LEVEL for key, feature in _define_features(name).items()},
    "sst_known": _Feature(("sst",), np.isfinite),
    "waves_known": _Feature(("swh",), np.isfinite),
    "surface_refractivity": _Feature(("surface_refractivity",)),
    "duct": _Feature(("duct",), _fill_zero),
    "duct_thickness": _Feature(
        ("tplt", "tplb", "duct"), lambda top, base, duct: _mask_by_duct(top - base, duct)
    ),
    "duct_deficit": _Feature(
        ("dndza", "tplt", "tplb", "duct"),
        lambda dn, top, base, duct: _mask_by_duct((dn - CURVATURE_N_PER_M) * (top - base), duct),
    ),
}


def feature_names(cube: xr.Dataset) -> list[str]:
    """List the features that a cube can provide.

    Args:
        cube: A dataset from `open_cube`.

    Returns:
        Names such as `t2m`, `mwd_sin` and `t_925`, with the pressure-level features last.
    """
    levels = cube["level"].values.tolist() if "level" in cube.dims else []
    names = [*_SURFACE_FEATURES, *(f"{name}_{level:g}" for name in _ON_LEVELS for level in levels)]
    return [name for name in names if not _find_missing(cube, _get_feature(name))]


def feature_blocks(
    cube: xr.Dataset, names: Sequence[str] | None = None, hours_per_block: int = 24
) -> Iterator[tuple[NDArray[np.datetime64], Values]]:
    """Stream unscaled, finite features. Cells without weather take the hour's mean.

    Args:
        cube: A dataset from `open_cube`. Without weather it yields one hour, which is NaT.
        names: The features, in output order. Defaults to `feature_names(cube)`.
        hours_per_block: The maximum number of hours in a block.

    Returns:
        Pairs of hours and float32 values (hour, feature, cell), in the grid's flat cell order.
    """
    names = feature_names(cube) if names is None else names
    features = {name: _get_feature(name) for name in names}
    if missing := dict.fromkeys(x for f in features.values() for x in _find_missing(cube, f)):
        raise SeakenError(
            f"the model needs inputs that the weather or terrain lacks: {'; '.join(missing)}. "
            "Add them, or train a model on the available inputs"
        )
    return _iter_blocks(cube, features, hours_per_block)


def _get_feature(name: str) -> _Feature:
    if name in _SURFACE_FEATURES:
        return _SURFACE_FEATURES[name]
    if (match := re.fullmatch(r"(\w+)_(\d+(?:\.\d+)?)", name)) and match[1] in _ON_LEVELS:
        return _Feature((match[1],), level=float(match[2]))
    raise SeakenError(f"{name}: no such feature of the cube")


def _find_missing(cube: xr.Dataset, feature: _Feature) -> list[str]:
    if missing := [name for name in feature.variables if name not in cube]:
        return [_REQUIRED_INPUTS.get(name, name) for name in missing]
    if feature.level is None:
        return []
    levels = cube["level"].values
    if feature.level not in levels:
        return [f"the {feature.level:g} hPa level"]
    if feature.variables == ("refractivity_gradient",) and feature.level == levels.min():
        return [f"a level above {feature.level:g} hPa"]
    return []


def _iter_blocks(
    cube: xr.Dataset, features: dict[str, _Feature], hours_per_block: int
) -> Iterator[tuple[NDArray[np.datetime64], Values]]:
    hours = cube["hour"].values if "hour" in cube.dims else np.array(["NaT"], "M8[ns]")
    levels = cube["level"].values.tolist() if "level" in cube.dims else []
    cell_count = cube.sizes["lat"] * cube.sizes["lon"]
    used = {name for feature in features.values() for name in feature.variables}
    variables = {name: v for name, v in cube.variables.items() if name in used}
    values = {n: v.values.reshape(1, 1, -1) for n, v in variables.items() if "hour" not in v.dims}
    for first in range(0, len(hours), hours_per_block):
        hour_slice = slice(first, first + hours_per_block)
        block = np.empty((len(hours[hour_slice]), len(features), cell_count), np.float32)
        for name, v in variables.items():
            if "hour" in v.dims:
                values[name] = v.isel(hour=hour_slice).values.reshape(len(block), -1, cell_count)
        for column, (name, feature) in enumerate(features.items()):
            level = 0 if feature.level is None else levels.index(feature.level)
            result = feature.formula(*(values[v][:, level] for v in feature.variables))
            if np.isnan(result).any():
                result = _fill_mean(np.asarray(result, np.float32))
                if (empty := np.isnan(result).any(1)).any():
                    hour = hours[hour_slice][empty.argmax()].astype("M8[m]")
                    raise SeakenError(
                        f"the weather has no values of {name} at {hour}. Fetch that hour again"
                    )
            block[:, column] = result
        yield hours[hour_slice], block
