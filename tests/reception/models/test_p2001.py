import numpy as np
import pytest

from seaken.environment.terrain import Terrain
from seaken.geo.geodesy import compute_distance_km
from seaken.geo.station import Station
from seaken.propagation.profiles import select_ship_positions
from seaken.reception.models.p2001 import P2001Model


class Ridge(Terrain):
    """Open sea, except for a north-south ridge."""

    def __init__(self, lon=99.0, height_m=1000.0):
        self.lon, self.height_m = lon, height_m

    def is_sea(self, lat, lon):
        return np.abs(lon - self.lon) + 0 * lat > 0.05

    def interpolate_heights_m(self, lat, lon):
        return self.height_m * ~self.is_sea(lat, lon)


def make_station(lat, lon, **settings):
    area = {"south": lat - 1.5, "north": lat + 1.5, "west": lon - 1.5, "east": lon + 1.5}
    return Station(id="a", lat=lat, lon=lon, area=area, **{"antenna_height_m": 50, **settings})


def predict_map(station, terrain=None):
    (maps,) = P2001Model().predict(station, terrain or Ridge())
    return maps[0]


@pytest.mark.parametrize(("lat", "lon"), [(55, 0), (-17, 180), (78, 10)])
def test_probability_decreases_with_range_symmetrically(lat, lon):
    station = make_station(lat, lon)
    probability = predict_map(station)
    ranges = compute_distance_km(lat, lon, *station.grid.get_centres()).reshape(probability.shape)
    assert probability[ranges < 40].min() > 0.99
    assert probability[ranges > 140].max() < 0.2
    np.testing.assert_allclose(probability, probability[:, ::-1], atol=0.01)


def test_a_ridge_blocks_reception():
    probability = predict_map(make_station(0, 0), Ridge(lon=0.12))
    assert probability[6, 8] < 0.5 < 0.95 < probability[6, 4]


@pytest.mark.parametrize(
    "improvement",
    [{"antenna_height_m": 200}, {"gain_dbi": 9}, {"climate": {"troposcatter_zone": 3}}],
)
def test_height_gain_and_climate_increase_coverage(improvement):
    assert (
        predict_map(make_station(0, 0, **improvement)).sum()
        > predict_map(make_station(0, 0)).sum() + 1
    )


def test_a_ship_in_a_coastal_cell_is_on_its_water():
    grid, terrain = make_station(0, 0).grid, Ridge(lon=0.25)
    lat, lon = select_ship_positions(*grid.get_centres(), terrain)
    assert terrain.is_sea(lat, lon).all()
    assert (grid.locate_cells(lat, lon) == np.arange(grid.size)).all()
    assert (lon != grid.get_centres()[1]).sum() == grid.rows


def test_an_antenna_below_the_ground_logs_a_warning(caplog):
    assert np.isfinite(predict_map(make_station(0, 0), Ridge(lon=0, height_m=80))).all()
    assert "height above sea level" in caplog.text
