import numpy as np
import pytest

from benchmarks.soundings import read_soundings
from seaken.environment.refractivity import (
    compute_dew_point_k,
    compute_modified_refractivity,
    compute_refractivity,
    compute_relative_humidity,
    compute_saturation_pressure_hpa,
    compute_thickness_m,
    convert_relative_humidity,
    convert_specific_humidity,
)


def test_dry_air_at_sea_level():
    assert compute_refractivity(1013.25, 288.15, 0) == pytest.approx(272.87, abs=0.01)


@pytest.mark.parametrize(("celsius", "hpa"), [(0.01, 6.117), (20, 23.39), (30, 42.47)])
def test_saturation_matches_the_steam_tables(celsius, hpa):
    assert compute_saturation_pressure_hpa(celsius + 273.15) == pytest.approx(hpa, rel=2e-3)


def test_cold_air_saturates_over_ice():
    """0.380 hPa at -30 C, where water would give 0.51."""
    assert convert_relative_humidity(100, 243.15) == pytest.approx(0.380, rel=0.01)


def test_dew_point_inverts_saturation():
    assert compute_dew_point_k(compute_saturation_pressure_hpa(285.0)) == pytest.approx(285)


def test_thickness_matches_the_standard_atmosphere():
    """ICAO puts 1000 hPa at 111 m and 850 hPa at 1,457 m."""
    assert compute_thickness_m(1000, 850, 283.05, 0) == pytest.approx(1346, abs=1)


def test_relative_humidity_matches_era5(shared):
    import xarray as xr

    real = xr.load_dataset(shared / "weather/old-levels-mexico.nc").sel(level=slice(500, 700))
    actual = compute_relative_humidity(
        convert_specific_humidity(real["q"], real["level"]), real["t"]
    )
    assert abs(actual - real["r"]).median() < 0.2


@pytest.fixture
def soundings(shared):
    return read_soundings()


def test_thickness_matches_real_soundings(soundings):
    errors = [
        compute_thickness_m(p[:-1], p[1:], (t[:-1] + t[1:]) / 2, (e[:-1] + e[1:]) / 2).sum()
        - np.ptp(z)
        for p, z, t, e in soundings
    ]
    assert np.median(np.abs(errors)) < 5


def test_real_soundings_have_ducts(soundings):
    """The data set documents 38 of 87, with no height limit stated. ERA5's limit is 2.5 km."""
    profiles = [
        compute_modified_refractivity(compute_refractivity(p, t, e), z) for p, z, t, e in soundings
    ]
    assert sum((np.diff(m) < 0).any() for m in profiles) == pytest.approx(38, abs=3)
