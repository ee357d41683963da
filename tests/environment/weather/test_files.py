"""Real downloads, each compared with a direct read by other code."""

import zipfile

import numpy as np
import pytest
import xarray as xr
from scipy.interpolate import RegularGridInterpolator

from seaken.environment.cube import open_cube
from seaken.errors import SeakenError
from tests.environment.made_up import STATION, make_era5, make_station, write_datasets

NAMES = {
    "valid_time": "hour",
    "time": "hour",
    "pressure_level": "level",
    "isobaricInhPa": "level",
    "latitude": "lat",
    "longitude": "lon",
}


def rename_dimensions(data):
    return data.rename(
        {
            source_name: canonical_name
            for source_name, canonical_name in NAMES.items()
            if source_name in data.dims
        }
    )


def open_matching_cube(path, direct, **times):
    lat, lon = direct["lat"].values, direct["lon"].values
    return open_cube(make_station(lon.min(), lat.min(), lon.max(), lat.max()), path, **times)


def assert_variables_close(cube, direct):
    assert len(direct.data_vars)
    for name, variable in direct.items():
        expected = variable.sel({d: cube[d].values for d in variable.dims}).transpose(
            *cube[name].dims
        )
        np.testing.assert_allclose(cube[name], expected, rtol=1e-6, atol=1e-12, err_msg=name)


def interpolate_with_scipy(direct, cube):
    """Return SciPy's bilinear values at the cube's cells, and NaN outside the file."""
    ordered = direct.sortby("lat").transpose("lat", "lon", ...)
    interpolator = RegularGridInterpolator(
        (ordered["lat"].values, ordered["lon"].values), ordered.values, bounds_error=False
    )
    values = interpolator(tuple(np.meshgrid(cube["lat"], cube["lon"], indexing="ij")))
    return np.moveaxis(values, (0, 1), (-2, -1))


@pytest.mark.parametrize(
    "name",
    ["old-levels-mexico", "old-levels-black-sea", "old-surface-black-sea", "new-levels-java"],
)
def test_netcdf_on_the_station_grid(shared, name):
    path = shared / "weather" / f"{name}.nc"
    direct = rename_dimensions(xr.load_dataset(path))
    cube = open_matching_cube(path, direct)
    assert (cube["hour"] == direct["hour"]).all()
    assert_variables_close(cube, direct)


def test_a_zip_saved_as_netcdf(shared, tmp_path):
    path = shared / "weather/new-zip-surface-java.nc"
    zipfile.ZipFile(path).extractall(tmp_path)
    for member in tmp_path.iterdir():
        direct = rename_dimensions(xr.load_dataset(member))
        assert_variables_close(open_matching_cube(path, direct), direct)


def test_final_and_preliminary_hours_are_joined(shared):
    path = shared / "weather/old-expver-riviera.nc"
    direct = rename_dimensions(xr.load_dataset(path))
    assert direct["u100"].sel(expver=1).isnull().any()
    cube = open_matching_cube(path, direct)
    assert cube["u100"].notnull().all()
    assert_variables_close(cube, direct.sel(expver=1).fillna(direct.sel(expver=5, drop=True)))


def test_surface_and_level_files_merge_into_one_cube(shared, tmp_path):
    for path in shared.glob("weather/old-*-black-sea.nc"):
        (tmp_path / path.name).symlink_to(path)
    cube = open_cube(make_station(27, 40, 41, 45), tmp_path)
    assert cube["t"].shape == (16, 3, 21, 57)
    assert cube["sst"].shape == (16, 21, 57)


def test_a_grid_off_the_quarter_degrees(shared):
    path = shared / "weather/old-levels-sicily.nc"
    cube = open_cube(make_station(15.5, 38, 16, 38.5), path)
    direct = rename_dimensions(xr.load_dataset(path))["t"].sel(level=cube["level"].values)
    np.testing.assert_allclose(cube["t"], interpolate_with_scipy(direct, cube), rtol=1e-6)


def test_one_degree_grid_preserves_land_mask_and_coastal_values(shared):
    path = shared / "weather/new-surface-mumbai.nc"
    direct = rename_dimensions(xr.load_dataset(path))
    cube = open_matching_cube(path, direct)
    np.testing.assert_allclose(cube["t2m"], interpolate_with_scipy(direct["t2m"], cube), rtol=1e-6)
    assert_variables_close(cube.sel(lat=direct["lat"], lon=direct["lon"]), direct)
    assert cube["sst"].isnull().any()
    assert cube["sst"].sel(lat=19, lon=72.5).notnull().all()
    assert cube["sst"].min() >= direct["sst"].min() - 1e-3


def read_grib(path, **keys):
    pytest.importorskip("cfgrib")
    options = {"indexpath": "", "filter_by_keys": keys}
    return xr.load_dataset(path, engine="cfgrib", backend_kwargs=options, decode_timedelta=True)


def test_grib_with_specific_humidity_only(shared):
    path = shared / "weather/levels-korea.grb"
    direct = rename_dimensions(read_grib(path))
    cube = open_matching_cube(path, direct).isel(hour=0)
    assert_variables_close(cube, direct)
    assert cube["r"].min() >= 0
    assert 95 < cube["r"].max() < 106


def test_grib_from_0_to_360_across_greenwich(shared):
    path = shared / "weather/global-0-360.grib"
    direct = rename_dimensions(read_grib(path))["t"]
    cube = open_cube(make_station(-2, 50, 2, 51), path)
    expected = direct.sel(lat=cube["lat"].values, lon=cube["lon"].values % 360)
    np.testing.assert_allclose(cube["t"].squeeze(), expected, rtol=1e-6)


def test_grib_that_mixes_analyses_and_steps_keeps_every_variable(shared, tmp_path):
    """Uses only the file's first day, for speed."""
    data, path = (shared / "weather/mixed-steps-yukon.grib").read_bytes(), tmp_path / "day.grib"
    path.write_bytes(data[: data.index(b"GRIB", len(data) // 31)])
    cube = open_cube(make_station(-139, 64.25, -137.5, 65.5), path)
    assert {"tp", "ssrd", "strd", "t2m", "d2m", "u10", "v10", "tco3", "tcwv"} <= set(cube)
    rain = read_grib(path, shortName="tp")["tp"].stack(hour=["time", "step"])
    rain = rename_dimensions(rain.isel(hour=np.isin(rain["valid_time"], cube["hour"])))
    assert rain.max() > 0
    np.testing.assert_allclose(cube["tp"], interpolate_with_scipy(rain, cube), atol=1e-9)


def test_a_forecast_is_read_at_its_valid_times(shared):
    path = shared / "weather/ifs-forecast.grib"
    direct = read_grib(path, shortName="t")["t"].stack(hour=["time", "step"])
    cube = open_cube(make_station(10, 50, 20, 60), path)
    assert (cube["hour"].values == direct["valid_time"].values).all()
    direct = rename_dimensions(direct).sel(level=cube["level"].values).transpose("hour", ...)
    np.testing.assert_allclose(cube["t"], interpolate_with_scipy(direct, cube), rtol=1e-6)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("model-levels.nc", "model levels"),
        ("ensemble.nc", "ensemble members"),
        ("soundings-us-coast.tar.gz", "no gridded weather"),
        ("old-levels-mexico.nc", "none of the station's area"),
    ],
)
def test_unsupported_product_error_includes_the_path(shared, name, cause):
    with pytest.raises(SeakenError, match=f"{name}: .*{cause}"):
        open_cube(STATION, shared / "weather" / name)


@pytest.mark.parametrize("file_format", ["NETCDF4", "NETCDF3_64BIT"])
def test_truncated_file_is_rejected(tmp_path, file_format):
    make_era5(range(48), t2m=290).to_netcdf(path := tmp_path / "cut.nc", format=file_format)
    path.write_bytes(path.read_bytes()[:-2000])
    with pytest.raises(SeakenError, match="truncated or corrupt"):
        open_cube(STATION, path)


def test_skipped_files_in_a_directory_are_logged(tmp_path, caplog):
    (tmp_path / "notes.txt").write_text("May")
    assert "t2m" in open_cube(STATION, write_datasets(tmp_path, make_era5(t2m=290)))
    assert "notes.txt" in caplog.text


def test_other_names_units_and_orders(tmp_path):
    rising = np.arange(5.0)
    data = make_era5(levels=[100000, 85000], temperature=rising).rename(
        valid_time="time", pressure_level="plev", latitude="lat", longitude="lon"
    )
    data["temperature"].attrs["units"], data["plev"].attrs["units"] = "degC", "Pa"
    cube = open_cube(
        STATION, write_datasets(tmp_path, data.transpose("lon", "time", "lat", "plev"))
    )
    assert cube["level"].values.tolist() == [1000, 850]
    np.testing.assert_allclose(cube["t"][0, 0, 0], rising + 273.15)


def test_surface_geopotential_is_a_separate_variable(tmp_path):
    cube = open_cube(
        STATION, write_datasets(tmp_path, make_era5(z=5), make_era5(levels=[1000], z=1000, t=290))
    )
    assert (cube["z"] == 1000).all()
    assert (cube["z_surface"] == 5).all()


def test_two_cubes_can_open_the_same_file(shared):
    station, path = make_station(110, -8, 111, -7), shared / "weather/new-levels-java.nc"
    first = open_cube(station, path)
    first["z"].load()
    for _ in range(3):
        with open_cube(station, path) as other:
            temperature = other["t"].values
    np.testing.assert_array_equal(first["t"], temperature)
