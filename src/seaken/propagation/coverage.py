"""A station's link margin on all bearings, for one atmospheric state."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from seaken.environment.terrain import Terrain
from seaken.geo.station import Station
from seaken.propagation.link_budget import compute_max_loss_db
from seaken.propagation.p2001.smooth_sea import compute_diffraction_loss_db, compute_scatter_loss_db
from seaken.propagation.parabolic import MAX_LOSS_DB, STANDARD_GRADIENT, WAVELENGTH_M, Solver
from seaken.propagation.radials import Radials

STANDARD_RADIUS_KM = 1000 / STANDARD_GRADIENT
STEEP_WITHIN_KM = 150.0

type Margins = NDArray[np.float32]
"""Median received power above the receiver's sensitivity in dB, shaped (bearing, step)."""


class Coverage:
    """The parabolic solver on a station's radials, with the weather-independent terms cached."""

    def __init__(self, station: Station, terrain: Terrain, scatter: bool = True) -> None:
        antenna_m, ship_m = station.antenna_height_m, station.ship_antenna_height_m
        self._solver = Solver(antenna_m, ship_m)
        mesh = self._solver.mesh
        self.heights_m = mesh.heights_m
        self.radials = radials = Radials(station, mesh.step_km)
        range_km, bearing_deg = radials.range_km, radials.bearing_deg
        self._budget_db = compute_max_loss_db(station, bearing_deg)[:, None].astype(np.float32)

        ground = _sample_max_ground_m(radials, terrain, mesh.step_km)
        self._ground_m = ground if ground.any() else None
        rise_mrad = (ground - antenna_m) / range_km - 500 * range_km / STANDARD_RADIUS_KM
        horizon_mrad = np.maximum.accumulate(rise_mrad, axis=1)

        # Rays too steep for the mesh: close to the antenna, and over high ground nearby.
        self._near = (antenna_m + ship_m) / range_km > mesh.max_angle_mrad
        steep = self._near | (horizon_mrad > 0.6 * mesh.max_angle_mrad)
        classical_db = compute_diffraction_loss_db(range_km, antenna_m, ship_m)
        classical_db = classical_db + _compute_edge_loss_db(range_km, ground, antenna_m, ship_m)
        steep &= range_km <= STEEP_WITHIN_KM
        ceiling_db = np.where(steep, classical_db, MAX_LOSS_DB)
        if scatter:
            scatter_db = compute_scatter_loss_db(
                range_km, antenna_m, ship_m, station.climate, horizon_mrad=horizon_mrad
            )
            ceiling_db = -10 * np.log10(10 ** (-ceiling_db / 10) + 10 ** (-scatter_db / 10))
        self._floor = (10 ** (-ceiling_db / 10)).astype(np.float32)
        self._steep = steep

        # A water point's nearest sample may be on a hill, with far lower loss: exclude those.
        at_sea = terrain.is_sea(*radials.cell_points)
        rank = at_sea * (1 + (ground.ravel()[radials.cell_point_samples] < ship_m))
        included = rank == rank.max(axis=1, keepdims=True)
        self._weights = (included / included.sum(axis=1, keepdims=True)).astype(np.float32)

    def compute_margins_db(self, refractivity: NDArray[np.floating] | None = None) -> Margins:
        """Solve for M-units shaped (cell, `heights_m`), or for a standard atmosphere if None."""
        columns = self.radials.cells
        if refractivity is None:
            refractivity, columns = STANDARD_GRADIENT * self.heights_m[None], np.minimum(columns, 0)
        loss = self._solver.compute_loss_db(refractivity, columns, self._ground_m)
        loss[:, self._near] = MAX_LOSS_DB
        power = np.exp(loss * np.float32(-np.log(10) / 10))
        power = np.where(self._steep, np.maximum(power, self._floor), power + self._floor)
        return self._budget_db + 10 * np.log10(power)

    def compute_cell_means(
        self, margins: Margins, to_probability: Callable[[Margins], NDArray[np.floating]]
    ) -> NDArray[np.floating]:
        """Average `to_probability` over each cell's water points, or all points if it has none."""
        probabilities = to_probability(margins.ravel()[self.radials.cell_point_samples])
        return (probabilities * self._weights).sum(axis=1)


def _sample_max_ground_m(radials: Radials, terrain: Terrain, step_km: float) -> NDArray[np.float32]:
    """Return the maximum terrain height within half a step of each sample."""
    ground = np.zeros(radials.cells.shape, np.float32)
    used = radials.cells >= 0
    positions = [radials.compute_positions(km) for km in np.linspace(-0.4, 0.4, 5) * step_km]
    lat, lon = np.array(positions).swapaxes(0, 1)[:, :, used]
    ground[used] = terrain.interpolate_heights_m(lat, lon).max(axis=0, initial=0)
    return ground


def _compute_edge_loss_db(
    range_km: NDArray[np.float64], ground_m: NDArray[np.float32], antenna_m: float, ship_m: float
) -> NDArray[np.float64]:
    """Return the principal edge's knife-edge loss, up to `STEEP_WITHIN_KM` (ITU-R P.526).

    J(v) = 6.9 + 20 log(sqrt((v - 0.1)^2 + 1) + v - 0.1)
    """
    max_nu = np.full(ground_m.shape, -0.78)
    for end in range(1, np.searchsorted(range_km, STEEP_WITHIN_KM, side="right")):
        before, after = range_km[:end], range_km[end] - range_km[:end]
        edges_m = ground_m[:, :end] + 500 * before * after / STANDARD_RADIUS_KM
        ray_m = (antenna_m * after + (ground_m[:, end, None] + ship_m) * before) / range_km[end]
        v = (edges_m - ray_m) * np.sqrt(0.002 * range_km[end] / (WAVELENGTH_M * before * after))
        max_nu[:, end] = v.max(axis=1, initial=-0.78, where=ground_m[:, :end] > 0)
    return np.maximum(6.9 + 20 * np.log10(np.hypot(max_nu - 0.1, 1) + max_nu - 0.1), 0)
