import numpy as np
import pytest

from seaken.errors import SeakenError
from seaken.geo.climate import Climate
from seaken.propagation.p2001 import digital_maps
from seaken.propagation.p2001.digital_maps import read_map_values
from seaken.propagation.p2001.inputs import Profiles, Radio
from seaken.propagation.p2001.loss import Paths

RADIO = Radio(0.162, 15, 15)


def make_northward_path(lat, lon):
    """Return a sea path two degrees long."""
    distance = np.linspace(0, np.radians(2) * 6371, 21)[None]
    ends = np.full((1, 1), lat), np.full((1, 1), lon)
    return Profiles(distance, 0 * distance, np.ones((1, 21), int), *ends, 0.0)


@pytest.fixture(scope="module")
def map_directory(tmp_path_factory):
    """Synthetic maps in ITU's layout."""
    map_directory = tmp_path_factory.mktemp("maps")
    lat, lon = np.meshgrid(np.linspace(90, -90, 121), np.linspace(0, 360, 241), indexing="ij")
    zones = np.zeros((360, 720))
    zones[200:] = 3  # south of 10 S
    maps = {
        "DN_Median": 50 + lat / 10,
        "DN_SupSlope": lon / 10,
        "DN_SubSlope": 7 + 0 * lat,
        "dndz_01": -400 + 0 * lat,
        "TropoClim": zones,
        "surfwv_50_fixed": 12 + 0 * lat,
        "Esarain_Pr6_v5": np.full((161, 321), 20),
        "Esarain_Mt_v5": np.full((161, 321), 1000),
        "Esarain_Beta_v5": np.full((161, 321), 0.5),
        **{name: 9 - 2 * n + 0 * lat for n, name in enumerate(digital_maps.FOES_MAPS)},
    }
    for name, values in maps.items():
        np.savetxt(map_directory / f"{name}.txt", values, "%g")
    return map_directory


def test_values_are_read_at_the_middle_of_the_path(map_directory):
    profiles = make_northward_path(-31, -20)
    values = read_map_values(Climate(maps=map_directory), profiles, RADIO)
    assert values.median_gradient.item() == pytest.approx(-47)
    assert values.super_refractive_slope.item() == pytest.approx(34)
    assert values.rain_percent.item() == pytest.approx(20 * (1 - np.exp(-0.0079 * 500 / 20)))
    assert np.ravel(values.foes_mid_mhz).tolist() == [9, 7, 5, 3]
    losses = Paths(profiles, RADIO, values).losses([0.5, 50, 90]).total[0]
    assert 130 < losses[0] < losses[1] < losses[2] < 200


@pytest.mark.parametrize(("lat", "zone"), [(-30, 3), (-10.4, 3), (20, 0)])
def test_a_common_volume_over_sea_takes_the_zone_of_an_end_on_land(map_directory, lat, zone):
    assert (
        read_map_values(
            Climate(maps=map_directory), make_northward_path(lat, 180), RADIO
        ).troposcatter_zone
        == zone
    )


def test_a_key_in_the_station_file_overrides_its_map(map_directory):
    values = read_map_values(
        Climate(maps=map_directory, gradient_65m=-100), make_northward_path(0, 0), RADIO
    )
    assert (values.gradient_65m, values.sub_refractive_slope.item()) == (-100, 7)


def test_missing_or_malformed_map_is_rejected(tmp_path):
    with pytest.raises(SeakenError, match=r"DN_Median\.txt is missing"):
        read_map_values(Climate(maps=tmp_path), make_northward_path(0, 0), RADIO)
    (tmp_path / "DN_Median.txt").write_text("1 2 3")
    with pytest.raises(SeakenError, match="121 rows of 241"):
        read_map_values(Climate(maps=tmp_path), make_northward_path(0, 0), RADIO)
