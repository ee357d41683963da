"""Maximum a posteriori estimation of the link margin and the fading.

    margin = physics(antenna height) + offset + land + terrain + climate + bearing + local

The last two are Gaussian processes over bearing, and over log range and bearing.
"""

from dataclasses import astuple

import numpy as np
from scipy.special import expit

from seaken.environment.terrain import Terrain
from seaken.geo.geodesy import wrap_degrees
from seaken.geo.station import Station
from seaken.reception.calibration import polar
from seaken.reception.calibration.fading import Fading
from seaken.reception.calibration.likelihood import Blocks
from seaken.reception.calibration.polar import BEARINGS_DEG, RANGES_KM, Floats, Raster

OFFSET_STD_DB = 10.0
SEARCH_OFFSETS_DB = (0.0, -15.0, -30.0, -45.0, -60.0)
LOG_HEIGHT_STD = 0.35
LAND_MEAN_DB, LAND_STD_DB = -3.0, 2.0
"""The prior of the gain per unit of `compute_land_exposure`, without terrain heights."""
TERRAIN_FACTOR_STD = 0.3
CLIMATE_STD = 0.1
"""The prior of the usual state of propagation, which is 0 in a standard atmosphere."""
BEARING_SCALES = ((25.0, 4.0), (4.0, 2.5))
"""The width in degrees and the standard deviation in dB of each part of the bearing term."""
LOCAL_WIDTH_DEG, LOCAL_LOG_RANGE_WIDTH, LOCAL_STD_DB = 8.0, 0.25, 2.0

_FADING_LOW = np.array([2.5, 0.7, 0.001, 0.3, 3.5])
_FADING_HIGH = np.array([4.0, 7.0, 0.2, 0.999, 9.0])
"""Counts fix only the ratios of the spreads, so the narrow message spread sets the dB scale."""
_FADING_CENTER = -np.log((_FADING_HIGH - _FADING_LOW) / (astuple(Fading()) - _FADING_LOW) - 1)
_FADING_COUNT, _LINEAR_COUNT = len(_FADING_CENTER), 5


class MarginFit:
    """The parameters, as standard normal deviates, and the rasters that they scale."""

    def __init__(self, station: Station, terrain: Terrain) -> None:
        self._station = station
        self._land = polar.compute_land_exposure(station)
        self._terrain_db = polar.compute_terrain_gain_db(station, terrain)
        self._shadow_db = polar.compute_shadow_db(station)[:, None]
        self._land_mean_db = 0.0 if terrain.has_heights else LAND_MEAN_DB
        self._bearing_basis = np.hstack(
            [std_db * _build_bearing_basis(width) for width, std_db in BEARING_SCALES]
        )
        log_range = np.log(RANGES_KM)
        centers = np.arange(log_range[0], log_range[-1], LOCAL_LOG_RANGE_WIDTH)
        self._ring_basis = _build_basis(log_range[:, None] - centers, LOCAL_LOG_RANGE_WIDTH)
        self._sector_basis = LOCAL_STD_DB * _build_bearing_basis(LOCAL_WIDTH_DEG)
        self._local_shape = len(centers), self._sector_basis.shape[1]
        sizes = _FADING_COUNT, _LINEAR_COUNT, self._bearing_basis.shape[1]
        self._splits = np.cumsum(sizes)
        self._deviates = np.zeros(sum(sizes) + int(np.prod(self._local_shape)))

    @property
    def fading(self) -> Fading:
        return _to_fading(self._deviates[:_FADING_COUNT])

    @property
    def antenna_height_m(self) -> float:
        return self._to_height_m(self._deviates)

    @property
    def margin_db(self) -> Raster:
        return self._compute_margin_db(self._deviates)

    @property
    def climate_level(self) -> float:
        return float(CLIMATE_STD * self._deviates[self._splits[1] - 1])

    def search_offset(self, blocks: Blocks) -> bool:
        """Lower the offset by a coarse search, and return whether it changed.

        Where the margin is far too high, every miss is an outlier and the gradient vanishes.
        """
        points = (blocks.windows[name].to_numpy() for name in ("range_km", "bearing_deg"))
        margin_db, fading = polar.interpolate_raster(self.margin_db, *points), self.fading
        outlier = blocks.compute_outlier_log_likelihood(fading)
        best_db = max(
            SEARCH_OFFSETS_DB,
            key=lambda db: blocks.evaluate(fading, margin_db + db, outlier).log_likelihood,
        )
        self._deviates[_FADING_COUNT] += best_db / OFFSET_STD_DB
        return best_db != 0

    def optimize(self, blocks: Blocks, gain_db: Floats, iterations: int, spatial: bool) -> None:
        """Improve the parameters by L-BFGS.

        Args:
            gain_db: Each window's gain from the hour's propagation.
            spatial: Whether to fit the bearing and local terms too.
        """
        from scipy.optimize import minimize

        interpolator = polar.build_interpolator(
            blocks.windows["range_km"].to_numpy(), blocks.windows["bearing_deg"].to_numpy()
        )
        outlier = blocks.compute_outlier_log_likelihood(self.fading)
        scales = self._estimate_scales(interpolator.T @ (1 / blocks.sizes[blocks.index]), blocks)
        scales[self._splits[1] :] *= spatial

        def compute_loss(scaled: Floats) -> tuple[float, Floats]:
            deviates = self._deviates + scales * scaled
            margin_db = interpolator @ self._compute_margin_db(deviates).ravel() + gain_db
            result = blocks.evaluate(_to_fading(deviates[:_FADING_COUNT]), margin_db, outlier)
            unit = expit(_FADING_CENTER + deviates[:_FADING_COUNT])
            fading = result.fading_gradient * (_FADING_HIGH - _FADING_LOW) * unit * (1 - unit)
            linear = self._project_raster(interpolator.T @ result.margin_gradient, deviates)
            gradient = deviates - np.append(fading, linear)
            return float(deviates @ deviates) / 2 - result.log_likelihood, scales * gradient

        options = {"maxiter": iterations, "maxfun": iterations + 5, "ftol": 1e-6}
        start = np.zeros_like(scales)
        result = minimize(compute_loss, start, jac=True, method="L-BFGS-B", options=options)
        self._deviates = self._deviates + scales * result.x

    def _to_height_m(self, deviates: Floats) -> float:
        log_ratio = np.clip(LOG_HEIGHT_STD * deviates[_FADING_COUNT + 1], -3, 3)
        return float(self._station.antenna_height_m * np.exp(log_ratio))

    def _compute_margin_db(self, deviates: Floats) -> Raster:
        _, (offset, _, land, terrain, climate), bearing, local = np.split(deviates, self._splits)
        return (
            polar.compute_sea_margin_db(self._station, self._to_height_m(deviates))
            + OFFSET_STD_DB * offset
            + (self._land_mean_db + LAND_STD_DB * land) * self._land
            + (1 + TERRAIN_FACTOR_STD * terrain) * self._terrain_db
            + CLIMATE_STD * climate * self._shadow_db
            + self._bearing_basis @ bearing
            + self._ring_basis @ local.reshape(self._local_shape) @ self._sector_basis.T
        )

    def _project_raster(self, weights: Floats, deviates: Floats, power: int = 1) -> Floats:
        """Return the sum of `weights` times the margin's derivative to `power`, by deviate."""
        raster, height_m = weights.reshape(polar.RASTER_SHAPE), self._to_height_m(deviates)
        low, high = (polar.compute_sea_loss_db(self._station, height_m * f) for f in (1, 1.001))
        derivatives = (
            np.array(OFFSET_STD_DB),
            1000 * LOG_HEIGHT_STD * (low - high)[:, None],
            LAND_STD_DB * self._land,
            TERRAIN_FACTOR_STD * self._terrain_db,
            CLIMATE_STD * self._shadow_db,
        )
        linear = [(raster * derivative**power).sum() for derivative in derivatives]
        local = self._ring_basis.T**power @ raster @ self._sector_basis**power
        return np.concatenate([linear, raster.sum(0) @ self._bearing_basis**power, local.ravel()])

    def _estimate_scales(self, block_density: Floats, blocks: Blocks) -> Floats:
        """Return each deviate's approximate posterior standard deviation, as a preconditioner."""
        precision = block_density / self.fading.block_spread_db**2 / 2
        linear = self._project_raster(precision, self._deviates, power=2)
        window_count = len(blocks.index)
        fading = [window_count / 20, window_count / 20, window_count / 200, window_count / 5]
        return (1 + np.concatenate([fading, [len(blocks) / 5], linear])) ** -0.5


def _to_fading(deviates: Floats) -> Fading:
    values = _FADING_LOW + (_FADING_HIGH - _FADING_LOW) * expit(_FADING_CENTER + deviates)
    return Fading(*values.tolist())


def _build_bearing_basis(width_deg: float) -> Floats:
    centers = np.linspace(0, 360, round(360 / width_deg), endpoint=False)
    return _build_basis(wrap_degrees(BEARINGS_DEG[:, None] - centers), width_deg)


def _build_basis(separation: Floats, width: float) -> Floats:
    """Return Gaussian bumps whose weighted sum has unit variance for standard normal weights."""
    bumps = np.exp(-np.minimum((separation / width) ** 2, 50))
    return bumps / np.linalg.norm(bumps, axis=1, keepdims=True)
