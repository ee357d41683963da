"""Smooth random fields that drift and evolve."""

import numpy as np
from numpy.typing import NDArray

from seaken.geo.geodesy import compute_bearing_deg, compute_distance_km
from seaken.geo.station import Station

type Field = NDArray[np.floating]
"""Float32 values shaped (hour, cell)."""

WAVE_COUNT = 48
DRIFT_KM_H = 12.0


def project_cells_km(station: Station) -> NDArray[np.float64]:
    """Return each cell's offset east (row 0) and north (row 1) of the station."""
    path = station.lat, station.lon, *station.grid.get_centres()
    bearing = np.radians(compute_bearing_deg(*path))
    return compute_distance_km(*path) * np.stack([np.sin(bearing), np.cos(bearing)])


class RandomField:
    """A near-Gaussian field of unit variance: a sum of random plane waves, advected eastward.

    Correlation falls to 0.6 over `scale_km` and, moving with the drift, to 1/e in `lifetime_h`.
    Hours can be evaluated in any order.
    """

    def __init__(
        self,
        rng: np.random.Generator,
        east_north_km: NDArray[np.float64],
        scale_km: float,
        lifetime_h: float,
    ) -> None:
        self._directions = rng.normal(size=(WAVE_COUNT, 2))
        wave_vectors = self._directions / scale_km
        self._frequencies = (
            rng.standard_t(2, WAVE_COUNT) / lifetime_h + DRIFT_KM_H * wave_vectors[:, 0]
        )
        phases = wave_vectors @ east_north_km + rng.uniform(0, 2 * np.pi, (WAVE_COUNT, 1))
        self._waves = np.vstack([np.cos(phases), np.sin(phases)]).astype(np.float32)

    def compute_values(self, hours: NDArray[np.integer]) -> Field:
        phase = np.outer(hours, self._frequencies)
        return self._sum_waves(np.cos(phase), np.sin(phase))

    def compute_gradient(self, hours: NDArray[np.integer], axis: int) -> Field:
        """Return the derivative eastward (0) or northward (1), scaled to unit variance."""
        phase, component = np.outer(hours, self._frequencies), self._directions[:, axis]
        return self._sum_waves(np.sin(phase) * component, -np.cos(phase) * component)

    def _sum_waves(self, cosines: NDArray[np.float64], sines: NDArray[np.float64]) -> Field:
        return (np.hstack([cosines, sines]) * np.sqrt(2 / WAVE_COUNT)).astype(
            np.float32
        ) @ self._waves
