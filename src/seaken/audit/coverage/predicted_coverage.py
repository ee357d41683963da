"""A reception model's hourly predictions for one station."""

import numpy as np
from numpy.typing import NDArray

from seaken.audit.features.track_samples import Floats
from seaken.geo.station import Station
from seaken.reception.models.calibrated import CalibratedModel
from seaken.reception.output.range_contours import BEARINGS_DEG, compute_ranges_km

type Hours = NDArray[np.int64]
"""Hours since the Unix epoch."""


class PredictedCoverage:
    """`probability` is (len(hours) + 1, cells). The last map serves all hours not in `hours`.

    `calibration` scores single receptions, whichever model made the maps.
    """

    def __init__(
        self,
        station: Station,
        hours: Hours,
        probability: NDArray[np.floating],
        calibration: CalibratedModel,
    ) -> None:
        self.station, self.grid, self.calibration = station, station.grid, calibration
        self.hours, self.probability = hours, probability
        self.ranges_km = compute_ranges_km(probability, self.grid, station, [0.5])[:, 0]

    def get_map_index(self, hours: Hours) -> NDArray[np.intp]:
        known = np.isin(hours, self.hours)
        return np.where(known, np.searchsorted(self.hours, hours), len(self.hours))

    def get_range_km(self, hours: Hours, bearing: Floats) -> Floats:
        """Return the range at which the reception probability is 0.5."""
        radial = np.round(bearing / BEARINGS_DEG[1]).astype(int) % len(BEARINGS_DEG)
        return self.ranges_km[self.get_map_index(hours), radial]
