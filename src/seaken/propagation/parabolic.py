"""The narrow-angle parabolic equation over the sea, marched along many bearings at once.

    du/dx = i/(2k) d2u/dz2 + i k 1e-6 M(x, z) u,      u = 0 at the sea surface

Each step is split in two. One small matrix propagates the field exactly through a standard
atmosphere and the height and angle absorbers, so the deep shadow has no splitting error.
A phase screen then applies M's deviation from standard, and a mask zeroes the field below terrain.
With so few heights, one matrix product for all bearings replaces two sine transforms.
It is valid at 162 MHz, for angles up to `Mesh.max_angle_mrad`.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import expm
from threadpoolctl import ThreadpoolController

from seaken.propagation.link_budget import AIS_FREQUENCY_MHZ

WAVELENGTH_M = 299.792458 / AIS_FREQUENCY_MHZ
WAVENUMBER = 2 * math.pi / WAVELENGTH_M
MIN_ANTENNA_M = 6.0
"""Below about this height, a vertically polarised field over sea water stops decreasing."""
STANDARD_GRADIENT = 0.118
"""M-units per metre."""
CLEAR_M, ABSORBER_M = 800.0, 900.0
PASSBAND = 0.65
"""The fraction of the mesh's angular spectrum that is propagated without damping."""
MAX_LOSS_DB = 250.0
MIN_POWER = 1e-15
"""A bearing is dropped once its peak power is below this: about 100 dB below free space."""

_single_threaded = ThreadpoolController().wrap(limits=1, user_api="blas")
"""The products are so small that a second thread doubles their cost and saves little time."""


@dataclass(frozen=True)
class Mesh:
    """The heights and the range step."""

    spacing_m: float
    point_count: int
    step_km: float

    @classmethod
    def from_antenna_height(cls, height_m: float) -> Self:
        """Return a mesh undamped to `CLEAR_M` above the antenna that resolves its horizon ray."""
        scale = min(1.0, math.sqrt(1000.0 / height_m))
        points = 8 * math.ceil((height_m + CLEAR_M + ABSORBER_M) / (24.0 * scale) / 8)
        return cls(24.0 * scale, points, 2.5 * scale**2)

    @property
    def heights_m(self) -> NDArray[np.float64]:
        return self.spacing_m * np.arange(1, self.point_count + 1, dtype=np.float64)

    @property
    def max_angle_mrad(self) -> float:
        """The maximum accurately propagated angle, well inside the passband."""
        return 1000 * 0.7 * PASSBAND * WAVELENGTH_M / (2 * self.spacing_m)


class Solver:
    """Basic transmission loss at 162 MHz from one antenna to a ship's."""

    def __init__(self, antenna_m: float, ship_m: float, mesh: Mesh | None = None) -> None:
        self.mesh = mesh = mesh or Mesh.from_antenna_height(antenna_m)
        antenna_m, self._ship_m = max(antenna_m, MIN_ANTENNA_M), max(ship_m, MIN_ANTENNA_M)
        top = mesh.spacing_m * (mesh.point_count + 1)
        wavenumbers = np.pi / top * np.arange(1, mesh.point_count + 1)

        def evaluate_modes(heights_m: NDArray[np.float64] | float) -> NDArray[np.float64]:
            return np.sin(np.multiply.outer(heights_m, wavenumbers)) * math.sqrt(2 / top)

        nodes, weights = np.polynomial.legendre.leggauss(3 * mesh.point_count)
        nodes, weights = (nodes + 1) * top / 2, weights * top / 2
        depth = np.maximum(1 - (top - nodes) / ABSORBER_M, 0)
        medium = 1j * WAVENUMBER * 1e-6 * STANDARD_GRADIENT * nodes - 3e-3 * depth**5
        steepness = np.maximum(np.linspace(0, 1, mesh.point_count) - PASSBAND, 0) / (1 - PASSBAND)
        diffraction = -0.5j * wavenumbers**2 / WAVENUMBER - 2.5e-3 / mesh.step_km * steepness**3
        rate = np.diag(diffraction) + evaluate_modes(nodes).T * (medium * weights) @ evaluate_modes(
            nodes
        )

        to_heights = evaluate_modes(mesh.heights_m).T
        to_modes = to_heights.T * mesh.spacing_m
        source = evaluate_modes(antenna_m) * np.cos(np.pi / 2 * steepness) ** 2
        self._source = (source @ to_heights).astype(np.complex64)
        self._step = (to_modes @ expm(1000 * mesh.step_km * rate) @ to_heights).astype(np.complex64)
        self._at_ship = (to_modes @ evaluate_modes(self._ship_m)).astype(np.complex64)

    @_single_threaded
    def compute_loss_db(
        self,
        refractivity: NDArray[np.floating],
        columns: NDArray[np.integer],
        ground_m: NDArray[np.floating] | None = None,
    ) -> NDArray[np.float32]:
        """March the field outward along every bearing.

        Args:
            refractivity: M-units, shaped (profile, mesh height).
            columns: (bearing, step) row indices into `refractivity`; -1 after a bearing ends.
            ground_m: (bearing, step) terrain heights; None means sea everywhere.

        Returns:
            The loss in dB, shaped (bearing, step) and limited to `MAX_LOSS_DB`.
        """
        screens = self._build_screens(refractivity)
        lengths = (columns >= 0).sum(axis=1)
        received = np.zeros(columns.shape, np.float32)
        active = np.arange(len(columns))
        field = np.tile(self._source, (len(active), 1))
        for step in range(lengths.max()):
            if step % 8 == 0:
                keep = (lengths[active] > step) & (np.abs(field).max(axis=1) ** 2 > MIN_POWER)
                active, field = active[keep], field[keep]
                if not active.size:
                    break
            field = field @ self._step
            received[active, step] = np.abs(field @ self._at_ship)
            field *= screens[columns[active, step]]
            if ground_m is not None and (land := np.flatnonzero(ground_m[active, step] > 0)).size:
                ground = ground_m[active[land], step]
                received[active[land], step] = self._sample_above_ground(field[land], ground)
                field[land] *= self._compute_terrain_mask(ground)

        range_m = 1000 * self.mesh.step_km * np.arange(1, columns.shape[1] + 1, dtype=np.float32)
        spreading_db = 10 * np.log10(16 * math.pi**2 * range_m / WAVELENGTH_M**3)
        loss = spreading_db - 20 * np.log10(received * (columns >= 0) + np.float32(1e-20))
        return np.minimum(loss, MAX_LOSS_DB)

    def _build_screens(self, refractivity: NDArray[np.floating]) -> NDArray[np.complex64]:
        standard = (STANDARD_GRADIENT * self.mesh.heights_m).astype(np.float32)
        phase = np.asarray(refractivity, np.float32) - standard
        phase *= WAVENUMBER * self.mesh.step_km * 1e-3
        screens = np.empty(phase.shape, np.complex64)
        screens.real, screens.imag = np.cos(phase), np.sin(phase)
        return screens

    def _compute_terrain_mask(self, ground_m: NDArray[np.floating]) -> NDArray[np.float32]:
        """Return the fraction of each mesh point's height interval that is above the terrain."""
        clearance = (self.mesh.heights_m - ground_m[:, None]) / self.mesh.spacing_m
        return np.clip(clearance + 0.5, 0, 1).astype(np.float32)

    def _sample_above_ground(
        self, field: NDArray[np.complex64], ground_m: NDArray[np.floating]
    ) -> NDArray[np.floating]:
        """Interpolate the field amplitude at ship antenna height above terrain (rivers, lakes)."""
        distance = np.abs(self.mesh.heights_m - (ground_m + self._ship_m)[:, None])
        return (np.abs(field) * np.maximum(1 - distance / self.mesh.spacing_m, 0)).sum(axis=1)
