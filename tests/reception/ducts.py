"""A small scenario across the 180th meridian, where a duct in some hours doubles the range."""

import numpy as np
import polars as pl

from seaken.geo.geodesy import compute_distance_km
from seaken.geo.station import Station
from tests.environment.made_up import make_era5, make_hours

AREA = {"west": 179.0, "south": -31.0, "east": -179.0, "north": -29.5}
STATION = Station(id="a", lat=-30.75, lon=179.25, antenna_height_m=30, area=AREA)
STATION_FILE = 'id = "a"\nlat = -30.75\nlon = 179.25\nantenna_height_m = 30\n[area]\n' + "".join(
    f"{side} = {degrees}\n" for side, degrees in AREA.items()
)
HOURS = np.arange(0, 6 * 24, 2)
DUCTING = np.random.default_rng(0).random(len(HOURS)) < 0.5


def write_weather(path, without=()):
    duct = DUCTING[:, None, None]
    layer = {"dctb": 0, "dndza": 0.3, "dndzn": 0.35, "tplb": 40, "tplt": 190}
    values = {name: np.where(duct, value, -1) for name, value in layer.items()} | {"t2m": 290}
    grid = STATION.grid
    make_era5(HOURS, grid.lat[::-1], grid.lon, **values).drop_vars(without).to_netcdf(path)
    return path


def build_labels():
    """Return a label for every cell in every hour."""
    lat, lon = STATION.grid.get_centres()
    range_km = np.where(DUCTING, 160, 70)[:, None]
    received = compute_distance_km(STATION.lat, STATION.lon, lat, lon) < range_km
    return pl.DataFrame(
        {
            "hour": np.repeat(make_hours(HOURS), len(lat)),
            "lat": np.tile(lat, len(HOURS)),
            "lon": np.tile(lon, len(HOURS)),
            "heard": received.ravel().astype(np.int8),
        }
    )
