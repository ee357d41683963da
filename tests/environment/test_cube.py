import logging
import tracemalloc

import numpy as np
import pytest
import xarray as xr

from seaken.environment.cube import open_cube
from seaken.errors import SeakenError
from seaken.geo.station import Station
from tests.environment.made_up import (
    STATION,
    make_era5,
    make_standard_atmosphere,
    make_station,
    write_datasets,
)


def test_station_only_cube_has_distance_and_gain_and_logs_missing_terrain(caplog):
    caplog.set_level(logging.INFO)
    station = Station(
        id="a", lat=-17, lon=180, antenna_height_m=9, azimuth_deg=90, beamwidth_deg=60
    )
    cube = open_cube(station)
    assert cube["distance_km"].sel(lat=-18, lon=180) == pytest.approx(111.2, abs=0.1)
    assert cube["gain_dbi"].sel(lat=-17, lon=181) == pytest.approx(2.15, abs=0.01)
    assert cube["gain_dbi"].sel(lat=-17, lon=179) == pytest.approx(-17.85)
    assert cube["land_fraction"].sel(lat=-17.75, lon=178) == 1
    assert "terrain_mean" not in cube
    assert "offline coastline" in caplog.text


def test_lazy_selection_equals_loaded_selection(tmp_path):
    atmosphere = make_standard_atmosphere(times=range(30))
    atmosphere["t"] += np.random.default_rng(0).normal(size=atmosphere["t"].shape).astype("f4")
    write_datasets(
        tmp_path, atmosphere.isel(valid_time=slice(7, None)), atmosphere.isel(valid_time=slice(7))
    )
    loaded = open_cube(STATION, tmp_path).load()
    np.testing.assert_array_equal(loaded["t"], atmosphere["t"][:, :, ::-1])
    for selection in (
        {"hour": 3, "level": 1},
        {"hour": [29, 2, 2], "lat": [3, 0], "lon": slice(None, None, -2)},
        {"hour": slice(0), "lat": 2},
    ):
        assert open_cube(STATION, tmp_path).isel(selection).load().identical(loaded.isel(selection))


def test_opening_reads_no_values(tmp_path):
    lat, lon = np.arange(36, 45.1, 0.25), np.arange(3, 19.1, 0.25)
    write_datasets(tmp_path, make_standard_atmosphere(times=range(200), lat=lat, lon=lon))
    station = make_station(3, 36, 19, 45)
    open_cube(station, tmp_path)
    tracemalloc.start()
    cube = open_cube(station, tmp_path)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < cube["t"].nbytes / 5


def test_hypsometric_heights_match_geopotential(shared, tmp_path):
    real = xr.load_dataset(shared / "weather/old-levels-mexico.nc").drop_encoding()
    station = make_station(-107, 16, -104, 17)
    expected = open_cube(station, shared / "weather/old-levels-mexico.nc")["height_m"]
    error = open_cube(station, write_datasets(tmp_path, real[["t", "r"]]))["height_m"] - expected
    assert abs(error - error.sel(level=1000)).max() < 5


def test_sea_level_pressure_anchors_the_heights(tmp_path):
    write_datasets(tmp_path, make_standard_atmosphere()[["t", "r"]], make_era5(msl=100_000))
    assert abs(open_cube(STATION, tmp_path)["height_m"].sel(level=1000)).max() < 0.01


def test_trapping_columns_over_mexico(shared):
    """The data set's documentation counts 443 of these columns."""
    station = make_station(-107.25, 15.75, -90.75, 21.5)
    cube = open_cube(station, shared / "weather/old-levels-mexico.nc")
    trapping = (cube["refractivity_gradient"].sel(level=slice(1000, 750)) <= -157).any("level")
    assert int(trapping.sum()) == pytest.approx(443, abs=3)


def test_the_heights_decide_whether_a_blended_gradient_is_a_duct(tmp_path):
    layer = make_era5(
        tplb=[0, 0, -1, 50, -1], tplt=[90, 90, 90, 50, -1], dndza=[0.3, 0.05, 0.3, 0.3, -1]
    )
    duct = open_cube(STATION, write_datasets(tmp_path, layer))["duct"]
    assert duct[0, 0].values.tolist() == [1, 1, 0, 0, 0]


def test_partially_loaded_cube_can_be_copied_and_saved(tmp_path):
    cube = open_cube(STATION, write_datasets(tmp_path, make_standard_atmosphere()))
    cube["t"].load()
    cube.copy(deep=True).to_netcdf(tmp_path / "cube.nc")
    assert xr.load_dataset(tmp_path / "cube.nc").equals(cube)


def test_celsius_without_units_attribute_is_rejected(tmp_path):
    cube = open_cube(STATION, write_datasets(tmp_path, make_era5(levels=[1000], t=15, r=50)))
    with pytest.raises(SeakenError, match="of 15 K"):
        cube["refractivity"].load()
