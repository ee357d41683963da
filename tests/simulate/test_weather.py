import numpy as np
import pytest

from seaken.geo.station import Station
from seaken.simulate.climates import CLIMATES
from seaken.simulate.era5 import LEVELS, MODEL_LEVELS_M, compute_duct_variables
from seaken.simulate.weather import Weather

AREA = {"south": -1, "north": 1, "west": -141, "east": -139}
OCEAN = Station(id="buoy", lat=0, lon=-140, antenna_height_m=50, area=AREA)
HOURS = 31 * np.arange(200)


def make_weather(climate="mediterranean"):
    land = np.zeros(OCEAN.grid.size, np.float32)
    return Weather(OCEAN, land, CLIMATES[climate], np.random.default_rng(0))


def find_ducts(atmosphere):
    m = atmosphere.compute_m_profile(slice(None), MODEL_LEVELS_M)
    return compute_duct_variables(m.reshape(-1, len(MODEL_LEVELS_M)), MODEL_LEVELS_M)


def test_climates_differ_in_their_ducts():
    base = {
        name: find_ducts(make_weather(name).compute_atmosphere(HOURS))["dctb"] for name in CLIMATES
    }
    assert 0.1 < (base["temperate"] >= 0).mean() < 0.35 < (base["mediterranean"] >= 0).mean() < 0.65
    assert (base["upwelling"] > 0).mean() > 3 * (base["upwelling"] == 0).mean()
    assert (base["desert"] == 0).mean() > (base["desert"] > 0).mean()


def test_many_ducts_are_too_thin_to_guide_ais():
    """A duct of depth d traps wavelengths up to 3.77e-3 d sqrt(M deficit), and AIS's is 1.85 m."""
    ducts = find_ducts(make_weather().compute_atmosphere(HOURS))
    deficit = (ducts["dndza"] - 0.157) * (ducts["tplt"] - ducts["tplb"])
    longest_m = 3.77e-3 * (ducts["tplt"] - ducts["dctb"]) * np.sqrt(deficit)
    assert 0.3 < (longest_m[ducts["tplb"] >= 0] < 1.85).mean() < 0.9


def test_weather_is_correlated_over_hours_but_not_days():
    now, soon, later = (
        make_weather().compute_atmosphere(HOURS + h).layers[0].strength.ravel() for h in (0, 1, 240)
    )
    assert np.corrcoef(now, soon)[0, 1] > 0.95
    assert abs(np.corrcoef(now, later)[0, 1]) < 0.25


def test_the_reanalysis_finds_most_ducts_but_not_all():
    weather = make_weather()
    atmosphere = weather.compute_atmosphere(HOURS)
    true, analyzed = (
        find_ducts(state)["tplb"] >= 0
        for state in (atmosphere, weather.simulate_reanalysis(atmosphere, HOURS))
    )
    assert 0.7 < analyzed[true].mean() < 0.95


def test_level_heights_invert_the_pressure_profile():
    atmosphere = make_weather().compute_atmosphere(HOURS[:1])
    assert atmosphere.compute_profile(0, atmosphere.compute_level_heights_m(0, LEVELS))[0][
        0
    ] == pytest.approx(LEVELS, abs=0.01)
