import numpy as np
import pytest

from seaken.environment.cube import open_cube
from seaken.environment.profiles import iter_m_profiles, m_profiles
from seaken.errors import SeakenError
from tests.environment.made_up import (
    LON,
    STATION,
    make_era5,
    make_standard_atmosphere,
    write_datasets,
)

HEIGHTS = np.arange(3000.0)
STANDARD_SLOPE = 0.11775


def open_first_hour(directory, *data):
    return open_cube(STATION, write_datasets(directory, *data)).isel(hour=0)


def compute_profile(directory, *data):
    return m_profiles(open_first_hour(directory, *data), HEIGHTS)[0, 0].astype(float)


def test_profile_interpolates_surface_and_level_values(tmp_path):
    hour = open_first_hour(
        tmp_path, make_standard_atmosphere(), make_era5(t2m=288, d2m=280, sp=101_325)
    )
    cell = hour.isel(lat=0, lon=0)
    heights = cell["height_m"].values
    expected = [cell["surface_refractivity"], *(cell["refractivity"].values + 0.157 * heights)]
    np.testing.assert_allclose(m_profiles(hour, [0, *heights])[0, 0], expected, atol=0.01)


def test_levels_under_the_ground_are_ignored(tmp_path):
    atmosphere = make_standard_atmosphere()
    atmosphere["r"][:, 0] = 100
    assert (np.diff(compute_profile(tmp_path, atmosphere, make_era5(sp=94_000))) > 0.1).all()


def test_an_elevated_duct_has_the_shape_that_era5_gives(tmp_path):
    m = compute_profile(
        tmp_path, make_standard_atmosphere(), make_era5(dctb=400, tplb=600, tplt=700, dndza=0.407)
    )
    assert m[600] - m[700] == pytest.approx(25, abs=0.01)
    assert m[400] == pytest.approx(m[700], abs=0.01)
    assert (np.flatnonzero(np.diff(m) < -1e-3) == np.arange(600, 700)).all()


def test_deficit_resolved_by_levels_is_not_counted_twice(tmp_path):
    atmosphere = make_standard_atmosphere()
    atmosphere["r"][:, :3], atmosphere["r"][:, 3:] = 90, 40
    coarse = compute_profile(tmp_path, atmosphere)
    m = compute_profile(tmp_path, atmosphere, make_era5(tplb=600, tplt=650, dndza=0.65))
    assert m[600] - m[650] == pytest.approx(24.65, abs=0.01)
    assert m[2000] - m[0] == pytest.approx(coarse[2000] - coarse[0], abs=0.01)


def test_surface_based_duct_extends_to_sea_level(tmp_path):
    m = compute_profile(
        tmp_path, make_standard_atmosphere(), make_era5(dctb=0, tplb=200, tplt=300, dndza=0.257)
    )
    assert m[300] <= m[0] + 1e-3


def test_trapping_is_removed_where_era5_has_no_duct(tmp_path):
    humid_surface = make_standard_atmosphere(), make_era5(t2m=295, d2m=294, sp=101_325)
    assert np.diff(compute_profile(tmp_path, *humid_surface)).min() < -0.1
    assert (
        np.diff(
            compute_profile(tmp_path, *humid_surface, make_era5(tplb=-1, tplt=-1, dndza=-1))
        ).min()
        > -1e-3
    )


def test_duct_variables_alone_are_set_in_a_standard_atmosphere(tmp_path):
    slope = np.diff(compute_profile(tmp_path, make_era5(tplb=0, tplt=100, dndza=0.357)))
    np.testing.assert_allclose(slope, np.where(HEIGHTS[1:] <= 100, -0.2, STANDARD_SLOPE), atol=1e-3)


def test_cells_without_weather_are_standard(tmp_path):
    hour = open_first_hour(
        tmp_path,
        make_standard_atmosphere(lon=LON[:2]),
        make_era5(lon=LON[:2], sp=101_325, tplb=0, tplt=99, dndza=1),
    )
    np.testing.assert_allclose(m_profiles(hour, [0, 1000])[0, 4], [315, 432.75])


def test_weather_without_upper_air_variables_is_rejected(tmp_path):
    with pytest.raises(SeakenError, match=r"temperature \(t\) and humidity"):
        compute_profile(tmp_path, make_era5(t2m=290))


def test_streamed_profiles_equal_per_hour_profiles(tmp_path, monkeypatch):
    monkeypatch.setattr("seaken.environment.profiles._BLOCK_CELL_HOURS", 50)
    layer = {"tplb": 300, "tplt": np.array([350, 400, 450])[:, None, None], "dndza": 0.3}
    surface = make_era5(t2m=290, d2m=285, sp=99_000, msl=101_000, dctb=100, u10=3, **layer)
    cube = open_cube(STATION, write_datasets(tmp_path, make_standard_atmosphere(), surface))
    expected = [m_profiles(cube.isel(hour=hour), HEIGHTS) for hour in range(3)]
    np.testing.assert_array_equal(list(iter_m_profiles(cube, HEIGHTS)), expected)
