"""Radials from a station across its grid."""

import numpy as np
from numpy.typing import NDArray

from seaken.geo.geodesy import (
    Numbers,
    Position,
    compute_bearing_deg,
    compute_destination,
    compute_distance_km,
    wrap_degrees,
)
from seaken.geo.grid import CELL_DEG, Grid, get_cell_number
from seaken.geo.station import Station

BEARING_COUNT = 180
MAX_RANGE_KM = 2000.0
_OFFSETS_DEG = (np.arange(4) - 1.5) / 4 * CELL_DEG


def sample_cell_points(grid: Grid) -> Position[NDArray[np.float64]]:
    """Return 4 x 4 evenly spaced points in each cell, shaped (cell, point)."""
    lat, lon = grid.get_centres()
    return Position(
        np.clip(lat[:, None] + np.repeat(_OFFSETS_DEG, 4), -90, 90),
        wrap_degrees(lon[:, None] + np.tile(_OFFSETS_DEG, 4)),
    )


class Radials:
    """Samples on evenly spaced bearings, one per range step, shaped (bearing, step).

    Attributes:
        cells: Index of each sample's nearest cell; -1 after the radial's last required sample.
        cell_points: Latitudes and longitudes of 4 x 4 points per cell, shaped (cell, point).
        cell_point_samples: Flat index of the sample nearest to each of `cell_points`.
    """

    def __init__(self, station: Station, step_km: float) -> None:
        self._origin, self._step_km, grid = (station.lat, station.lon), step_km, station.grid
        self.cell_points = sample_cell_points(grid)
        farthest_km = compute_distance_km(*self._origin, *self.cell_points).max()
        self.bearing_deg = np.arange(BEARING_COUNT) * 360 / BEARING_COUNT
        self.range_km = step_km * np.arange(1, min(farthest_km + 20, MAX_RANGE_KM) // step_km + 2)
        self.cell_point_samples = self.locate_samples(*self.cell_points)

        lat, lon = self.compute_positions()
        middle = grid.lon.mean()
        row = get_cell_number(lat) - grid.first_row
        column = get_cell_number(middle + wrap_degrees(lon - middle)) - grid.first_column
        nearest = np.ravel_multi_index((row, column), grid.shape, mode="clip")
        required = grid.locate_cells(lat, lon) >= 0
        required.flat[self.cell_point_samples] = True
        required[:, -1] = False  # the last sample represents all greater ranges
        active = np.logical_or.accumulate(required[:, ::-1], axis=1)[:, ::-1]
        self.cells = np.where(active, nearest, -1)

    def compute_positions(self, offset_km: float = 0.0) -> Position[NDArray[np.float64]]:
        """Return the position of every sample, moved outward by `offset_km`."""
        range_km = self.range_km + offset_km
        return compute_destination(*self._origin, self.bearing_deg[:, None], range_km)

    def get_bearing_index(self, lat: Numbers, lon: Numbers) -> NDArray[np.int64]:
        """Return the index of the bearing nearest to each point."""
        turns = compute_bearing_deg(*self._origin, lat, lon) / 360
        return np.rint(turns * BEARING_COUNT).astype(np.int64) % BEARING_COUNT

    def locate_samples(self, lat: Numbers, lon: Numbers) -> NDArray[np.int64]:
        """Return the flat index of the sample nearest to each point."""
        steps = np.rint(compute_distance_km(*self._origin, lat, lon) / self._step_km)
        step_index = np.clip(steps.astype(np.int64), 1, len(self.range_km)) - 1
        return self.get_bearing_index(lat, lon) * len(self.range_km) + step_index
