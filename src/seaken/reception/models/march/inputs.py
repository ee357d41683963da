"""The hourly inputs of `march`: the atmosphere's refractive structure at 162 MHz.

Each input is a closed formula of the cube's features; none comes from a propagation model. Model
files store input names, so a formula must never change under its name.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from seaken.environment import refractivity
from seaken.environment.features import feature_blocks, feature_names
from seaken.geo.geodesy import Numbers
from seaken.geo.station import Station
from seaken.propagation.link_budget import AIS_FREQUENCY_MHZ
from seaken.reception.training.feature_cache import Values

if TYPE_CHECKING:
    import xarray as xr

MAX_HEIGHT_ABOVE_ANTENNA_M = 800
"""Ducts formed by higher layers rarely extend down to either antenna."""
HOURS_PER_BLOCK = 24
MAX_Z_SCORE = 8.0
"""Scaled inputs are clipped to this, which bounds extrapolation to unseen weather."""
INDIRECT_INPUTS = ("wind", "air_less_sea", "dew_point_spread")
"""Not refractive and nearly uniform over a map, so a network could memorize days by them."""

_STANDARD_SLOPE = refractivity.CURVATURE_N_PER_M + refractivity.STANDARD_GRADIENT_N_PER_M
_WAVELENGTH_M = 299.792 / AIS_FREQUENCY_MHZ
_SCALE_HEIGHT_M = 8400.0
_LAYER = ("duct_deficit", "tplb", "duct_thickness")


class Input(NamedTuple):
    features: tuple[str, ...]
    formula: Callable[..., Values] = np.asarray
    """Takes each feature as (hour, cell)."""


class Scaling(NamedTuple):
    mean: Values
    factor: Values
    """The reciprocal of the standard deviation, or 0 for a constant input."""

    @classmethod
    def from_samples(cls, hours: Iterable[Values]) -> Scaling:
        """Estimate the scaling from equally sized blocks shaped (cell, input)."""
        statistics = [(x.mean(0, dtype=float), x.var(0, dtype=float)) for x in hours]
        means, variances = np.array(statistics).transpose(1, 0, 2)
        mean, deviation = means.mean(0), np.sqrt(variances.mean(0) + means.var(0))
        factor = 1 / np.where(deviation > 1e-6 * (1 + abs(mean)), deviation, np.inf)
        return cls(mean.astype(np.float32), factor.astype(np.float32))

    def __call__(self, inputs: Values) -> Values:
        scaled = np.subtract(inputs, self.mean, order="C")
        scaled *= self.factor
        return scaled.clip(-MAX_Z_SCORE, MAX_Z_SCORE, out=scaled)


def compute_mode_count(deficit: Values, base: Values, thickness: Values) -> Values:
    """Return the duct's phase integral over pi, approximately its number of guided modes.

    (2 / wavelength) * integral of sqrt(2e-6 (M - M_top)) dz, with a standard atmosphere below the
    trapping layer. `deficit` is in M-units; the layer's `base` and `thickness` are in metres.
    """
    deficit = deficit.clip(0)
    at_floor = (deficit - _STANDARD_SLOPE * base).clip(0)
    below_layer = (deficit * np.sqrt(deficit) - at_floor * np.sqrt(at_floor)) / _STANDARD_SLOPE
    return 2 * 2e-6**0.5 / _WAVELENGTH_M * 2 / 3 * (np.sqrt(deficit) * thickness + below_layer)


def compute_duct_depth(
    height_m: float, duct: Values, deficit: Values, base: Values, thickness: Values
) -> Values:
    """Return M(height_m) - M_top: positive inside the duct, negative outside, 0 with no duct."""
    below, above = (base - height_m).clip(0), (height_m - base - thickness).clip(0)
    within = ((base + thickness - height_m) / thickness.clip(1)).clip(0, 1)
    return duct * (deficit * within - _STANDARD_SLOPE * (below + above))


def list_input_names(station: Station, cube: xr.Dataset) -> list[str]:
    """Return every input that can be computed from `cube`."""
    ceiling = station.antenna_height_m + MAX_HEIGHT_ABOVE_ANTENNA_M
    levels = cube["level"].values.tolist() if "level" in cube.dims else []
    low_levels = [level for level in levels if _compute_height_m(level) < ceiling]
    upper = [
        f"{kind}_{level:g}" for level in low_levels for kind in _define_pressure_level_inputs(level)
    ]
    available = set(feature_names(cube))
    names = [*_define_single_level_inputs(station), *upper]
    return [name for name in names if available.issuperset(_get_input(name, station).features)]


def list_required_features(names: Sequence[str], station: Station) -> list[str]:
    """Return the cube features from which the inputs `names` are computed."""
    features = (feature for name in names for feature in _get_input(name, station).features)
    return list(dict.fromkeys(features))


def iter_input_blocks(
    station: Station, cube: xr.Dataset, names: Sequence[str]
) -> Iterator[tuple[NDArray[np.datetime64], Values]]:
    """Yield hours and their inputs, shaped (hour, input, cell)."""
    features = list_required_features(names, station)
    for hours, block in feature_blocks(cube, features, HOURS_PER_BLOCK):
        yield hours, compute_inputs(station, block, names)


def compute_inputs(station: Station, block: Values, names: Sequence[str]) -> Values:
    """Compute inputs from `block`: the `list_required_features`, as (hour, feature, cell)."""
    required = list_required_features(names, station)
    values = dict(zip(required, block.transpose(1, 0, 2), strict=True))
    result = np.empty((len(block), len(names), block.shape[2]), np.float32)
    for column, name in enumerate(names):
        features, formula = _get_input(name, station)
        result[:, column] = formula(*(values[feature] for feature in features))
    return result


def _get_input(name: str, station: Station) -> Input:
    if match := re.fullmatch(r"([a-z]+)_([\d.]+)", name):
        return _define_pressure_level_inputs(float(match[2]))[match[1]]
    return _define_single_level_inputs(station)[name]


def _define_single_level_inputs(station: Station) -> dict[str, Input]:
    def define_antenna_input(height_m: float) -> Input:
        return Input(
            ("duct", *_LAYER), lambda *layer: np.arcsinh(compute_duct_depth(height_m, *layer) / 4)
        )

    return {
        **{name: Input((name,)) for name in ("duct", "dndza", "dndzn", "msl", "land_fraction")},
        **{name: Input((name,), _compute_sqrt) for name in ("terrain_mean", "terrain_max")},
        "deficit": Input(("duct_deficit",), _compute_sqrt),
        "thickness": Input(("duct_thickness",), _compute_sqrt),
        "layer_base": Input(("tplb",), _compute_sqrt),
        "layer_top": Input(("tplt",), _compute_sqrt),
        "duct_floor": Input(("dctb",), _compute_sqrt),
        "modes": Input(_LAYER, lambda *layer: _compute_sqrt(compute_mode_count(*layer))),
        "surface_modes": Input(
            ("dctb", *_LAYER),
            lambda floor, *layer: (
                _compute_sqrt(compute_mode_count(*layer)) * np.exp(-abs(floor) / 60)
            ),
        ),
        "ship_in_duct": define_antenna_input(station.ship_antenna_height_m),
        "station_in_duct": define_antenna_input(station.antenna_height_m),
        "wind": Input(("u10", "v10"), np.hypot),
        "air_less_sea": Input(("t2m", "sst"), np.subtract),
        "dew_point_spread": Input(("t2m", "d2m"), np.subtract),
    }


def _define_pressure_level_inputs(level: float) -> dict[str, Input]:
    """Anomalies from a standard atmosphere, between `level` and the surface or the next level."""

    def compute_excess(upper: Values, surface: Values, msl: Values) -> Values:
        height_m = _compute_height_m(level, msl / 100)
        return upper - surface - refractivity.STANDARD_GRADIENT_N_PER_M * height_m

    def compute_warmth(upper: Values, surface: Values, msl: Values) -> Values:
        height_m = _compute_height_m(level, msl / 100)
        return upper - surface + refractivity.STANDARD_LAPSE_K_PER_M * height_m

    def compute_bending(gradient: Values) -> Values:
        return np.arcsinh(gradient / (-1000 * refractivity.STANDARD_GRADIENT_N_PER_M) + 1)

    return {
        "excess": Input((f"refractivity_{level:g}", "surface_refractivity", "msl"), compute_excess),
        "warmth": Input((f"t_{level:g}", "t2m", "msl"), compute_warmth),
        "bending": Input((f"refractivity_gradient_{level:g}",), compute_bending),
    }


def _compute_height_m(
    level: float, sea_hpa: Numbers = refractivity.STANDARD_PRESSURE_HPA
) -> Numbers:
    return _SCALE_HEIGHT_M * np.log(sea_hpa / level)


def _compute_sqrt(values: Values) -> Values:
    return np.sqrt(values.clip(0))
