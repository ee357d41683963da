from pathlib import Path

import numpy as np
import pytest

import seaken
from seaken.geo.station import Station
from tests.reception import ducts


@pytest.fixture(scope="module")
def weather(tmp_path_factory):
    return ducts.write_weather(tmp_path_factory.mktemp("march") / "weather.nc")


def test_format_version_1_predictions_are_unchanged(weather):
    file = Path(__file__).with_name("first-release.model")
    maps = seaken.predict_reception(ducts.STATION, model=file, weather=weather).values
    assert [maps[0, 2, 4], maps[1, 2, 8]] == pytest.approx([0.0042, 0.01209], abs=1e-5)


def test_a_blocked_cell_is_learned_and_keeps_its_offset_in_a_smaller_area(weather):
    labels, position = ducts.build_labels(), {"lat": -30.5, "lon": 179.5}
    is_blocked = (labels["lat"] == position["lat"]) & (labels["lon"] == position["lon"])
    labels = labels.with_columns(labels["heard"] * ~is_blocked)
    settings = {"members": 1, "epochs": 3, "learning_rate": 0.03}
    model = seaken.train_reception(labels, ducts.STATION, weather=weather, settings=settings)
    full = seaken.predict_reception(ducts.STATION, model=model, weather=weather)
    assert full.sel(position).max() < 0.5 < full.sel(lat=-31, lon=179.5).min()

    smaller = Station(**ducts.STATION.model_dump() | {"area": ducts.AREA | {"east": -179.5}})
    cropped = seaken.predict_reception(smaller, model=model, weather=weather).isel(lon=slice(4))
    assert np.allclose(cropped, full.isel(lon=slice(4)), atol=1e-4)
