"""The per-cell inputs of `march` that do not vary with time."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from seaken.geo.antenna import compute_gain_dbi
from seaken.geo.geodesy import compute_bearing_deg, compute_distance_km
from seaken.geo.station import Station
from seaken.propagation.link_budget import compute_radio_horizon_km
from seaken.reception.training.dataset import Examples
from seaken.reception.training.feature_cache import Values

STATIC_INPUT_COUNT = 4


class StaticFeatures(NamedTuple):
    inputs: Values
    training_cells: NDArray[np.int64]
    """Each cell's index in the training grid, which may be larger."""


def compute_traffic(training: Examples, station: Station) -> Values:
    """Return the fraction of hours in which each cell has a label, a proxy for vessel density."""
    counts = np.bincount(training.cell, minlength=station.grid.size)
    return (counts / len(training.hours)).astype(np.float32)


def compute_static_inputs(station: Station, traffic: Values) -> Values:
    """Return log range, linear range, antenna gain and traffic as (cell, input), each near 0."""
    path = station.lat, station.lon, *station.grid.get_centres()
    horizons = compute_distance_km(*path) / compute_radio_horizon_km(station)
    gain = compute_gain_dbi(station, compute_bearing_deg(*path)) - station.gain_dbi
    columns = [
        np.log(horizons + 0.25) - 1.2,
        horizons / 4 - 1,
        gain / 5,
        3 * np.sqrt(traffic) - 1.5,
    ]
    return np.column_stack(columns).astype(np.float32)
