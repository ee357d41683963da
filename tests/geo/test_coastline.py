import numpy as np
import pytest
import shapely

from seaken.geo.box import Box
from seaken.geo.coastline import coastline, distance_to_land_km, distance_to_shore_km, is_land
from seaken.geo.geodesy import compute_distance_km
from seaken.geo.shoreline_data import read_rings

LAND = {
    "Paris": (48.85, 2.35),
    "Spitsbergen": (78.1, 16.5),
    "Taveuni": (-16.85, -179.97),
    "pole": (-90, 0),
}
WATER = {
    "Isfjorden": (78.3, 15.2),
    "Lake Superior": (47.7, -87.5),
    "Koro Sea": (-17.5, 180),
    "pole": (90, 0),
}


def test_known_land_and_water_positions():
    assert is_land(*np.transpose([*LAND.values()])).all()
    assert not is_land(*np.transpose([*WATER.values()])).any()


def test_invalid_position_is_not_land_and_has_nan_distance():
    assert is_land([np.nan, 91, 48.85], [0, 181, 362.35]).tolist() == [False, False, True]
    assert np.isnan(distance_to_land_km(np.nan, 0))
    assert is_land([], []).shape == distance_to_land_km([], []).shape == (0,)


def test_land_mask_matches_srtm(shared):
    heights = np.fromfile(shared / "terrain/N43E007.hgt", ">i2").reshape(1201, 1201)
    step = np.arange(1201) / 1200
    assert (is_land(44 - step[:, None], 7 + step) == (heights != 0)).mean() > 0.995


@pytest.mark.parametrize(
    "box", [Box(9.5, 54.5, 11, 55.5), Box(179, -17.5, -179, -16), Box(14, 78, 17, 79)]
)
def test_coastline_rings_match_land_mask(box):
    rng = np.random.default_rng(0)
    lat, lon = (
        rng.uniform(box.south, box.north, 4000),
        box.west + rng.uniform(0, box.width_deg, 4000),
    )
    inside = sum(shapely.contains_xy(shapely.Polygon(ring), lon, lat) for ring in coastline(box))
    assert 0.05 < is_land(lat, lon).mean() < 0.95
    assert (inside % 2 == is_land(lat, lon)).mean() > 0.995


def test_open_sea_has_no_rings():
    assert coastline(Box(-40, 30, -39, 31)) == []


def test_distance_matches_brute_force_search():
    lon, lat = read_rings(Box(8, 41, 10, 43.5)).vertices.astype(float).T
    for point in ((43.5, 7.3), (42.2, 8.3), (42.2, 9.1)):
        assert distance_to_shore_km(*point) == pytest.approx(
            compute_distance_km(*point, lat, lon).min(), abs=0.1
        )
    assert distance_to_land_km(42.2, 9.1) == 0


def test_point_nemo_is_2688_km_from_land():
    assert distance_to_land_km(-48.877, -123.393) == pytest.approx(2688, rel=0.005)


def test_antimeridian_cut_is_not_a_shoreline():
    assert distance_to_shore_km(67, 179.99) > 50
