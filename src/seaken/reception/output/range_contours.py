"""Reception maps as range by bearing."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from seaken.geo.geodesy import compute_destination, compute_distance_km
from seaken.geo.grid import Grid
from seaken.geo.station import Station

BEARINGS_DEG = np.arange(0, 360, 5)
STEP_KM = 5


def compute_ranges_km(
    probability: NDArray[np.floating], grid: Grid, station: Station, levels: Sequence[float]
) -> NDArray[np.float64]:
    """Return the furthest range that attains each level, over (hour, level, bearing).

    `probability` is shaped (hour, cell).
    """
    max_range_km = compute_distance_km(station.lat, station.lon, *grid.get_centres()).max()
    steps_km = np.arange(STEP_KM, max_range_km + 2 * STEP_KM, STEP_KM)
    points = compute_destination(station.lat, station.lon, BEARINGS_DEG[:, None], steps_km)
    cells = grid.locate_cells(*points)
    thresholds = np.array(levels)[:, None, None]
    covered = ((hour[cells] >= thresholds) & (cells >= 0) for hour in probability)
    return np.stack([np.where(mask, steps_km, 0).max(-1) for mask in covered])
