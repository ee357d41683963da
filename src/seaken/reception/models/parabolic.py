"""The `parabolic` model: reception from hourly refractivity, by the parabolic equation."""

from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

from seaken.environment.terrain import Terrain
from seaken.geo.station import Station
from seaken.propagation.coverage import Coverage, Margins
from seaken.reception.models.base import Maps

if TYPE_CHECKING:
    import xarray as xr

SPREAD_DB = 6.0
"""Standard deviation of signals about the solver's value: fading, antennas and weather error."""
HOURS_PER_BLOCK = 24


class ParabolicModel:
    """P = Phi(link margin / `SPREAD_DB`), where Phi is the standard normal distribution."""

    name = "parabolic"
    uses_weather = True

    def predict(
        self, station: Station, terrain: Terrain, cube: xr.Dataset | None
    ) -> Iterator[Maps]:
        coverage = Coverage(station, terrain)

        def predict_map(refractivity: NDArray[np.floating] | None) -> Maps:
            margins = coverage.compute_margins_db(refractivity)
            return coverage.compute_cell_means(margins, _to_probability).reshape(station.grid.shape)

        if cube is None:
            yield predict_map(None)[None]
            return
        from seaken.environment.profiles import iter_m_profiles

        profiles = iter_m_profiles(cube, coverage.heights_m)
        maps = (predict_map(m.reshape(station.grid.size, -1)) for m in profiles)
        while block := list(islice(maps, HOURS_PER_BLOCK)):
            yield np.stack(block)


def _to_probability(margin_db: Margins) -> NDArray[np.floating]:
    return ndtr(margin_db / SPREAD_DB)
