"""The `p2001` model: the fraction of an average year in which the link budget closes."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from seaken.environment.terrain import Terrain
from seaken.geo.antenna import compute_gain_dbi
from seaken.geo.geodesy import compute_bearing_deg
from seaken.geo.station import Station
from seaken.propagation.link_budget import AIS_FREQUENCY_MHZ, compute_max_loss_db
from seaken.propagation.p2001.digital_maps import read_map_values
from seaken.propagation.p2001.inputs import Array, Radio
from seaken.propagation.p2001.loss import Paths
from seaken.propagation.profiles import (
    build_terrain_profiles,
    get_station_ground_m,
    select_ship_positions,
)
from seaken.reception.models.base import Maps

if TYPE_CHECKING:
    import xarray as xr

PATHS_PER_BATCH = 256


class P2001Model:
    name = "p2001"
    uses_weather = False

    def predict(
        self, station: Station, terrain: Terrain, cube: xr.Dataset | None = None
    ) -> Iterator[Maps]:
        fractions = np.empty(station.grid.size)
        for cells, paths, budget in iter_cell_paths(station, terrain):
            fractions[cells] = paths.share_of_time(budget)
        yield fractions.reshape(1, *station.grid.shape)


def iter_cell_paths(
    station: Station, terrain: Terrain
) -> Iterator[tuple[np.ndarray, Paths, Array]]:
    """Yield batches of cell indices, their paths and their maximum tolerable loss in dB.

    Batches are ordered by bearing, so that a terrain file is read about once.
    """
    ground, centres = get_station_ground_m(station, terrain), np.array(station.grid.get_centres())
    clockwise = np.argsort(compute_bearing_deg(station.lat, station.lon, *centres))
    for cells in np.array_split(clockwise, -(-len(clockwise) // PATHS_PER_BATCH)):
        lat, lon = select_ship_positions(centres[0, cells], centres[1, cells], terrain)
        bearings = compute_bearing_deg(station.lat, station.lon, lat, lon)[:, None]
        profiles = build_terrain_profiles(station, ground, terrain, lat, lon)
        radio = Radio(
            AIS_FREQUENCY_MHZ / 1000,
            tx_height_m=station.ship_antenna_height_m,
            rx_height_m=station.antenna_height_m - ground,
            tx_gain_dbi=station.ship_gain_dbi,
            rx_gain_dbi=compute_gain_dbi(station, bearings),
        )
        maps = read_map_values(station.climate, profiles, radio)
        yield cells, Paths(profiles, radio, maps), compute_max_loss_db(station, bearings)
