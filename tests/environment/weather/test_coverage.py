import logging

import numpy as np
import pytest

from seaken.environment.cube import open_cube
from seaken.errors import SeakenError
from tests.environment.made_up import (
    LON,
    STATION,
    make_era5,
    make_hours,
    make_standard_atmosphere,
    write_datasets,
)


def test_missing_hour_is_logged_and_not_interpolated(tmp_path, caplog):
    cube = open_cube(STATION, write_datasets(tmp_path, make_era5([0, 1, 3, 4], t2m=290)))
    assert (cube["hour"] == make_hours([0, 1, 3, 4])).all()
    assert "no weather for 1 hour(s): 2024-05-01T02:00" in caplog.text


def test_incomplete_hour_is_logged_with_the_missing_variable(tmp_path, caplog):
    cube = open_cube(
        STATION, write_datasets(tmp_path, make_standard_atmosphere(), make_era5([0, 2], sst=290))
    )
    assert (cube["hour"] == make_hours([0, 2])).all()
    assert "Missing are sst: 2024-05-01T01:00" in caplog.text


def test_missing_variables_and_levels_are_logged(tmp_path, caplog):
    caplog.set_level(logging.INFO)
    cube = open_cube(STATION, write_datasets(tmp_path, make_standard_atmosphere()))
    assert "dndza" not in cube
    assert "dndza" in caplog.text
    assert "levels: 900, 875, 825" in caplog.text


def test_start_and_end_select_hours_and_log_uncovered_hours(tmp_path, caplog):
    write_datasets(tmp_path, make_era5(t2m=290))
    cube = open_cube(STATION, tmp_path, start="2024-05-01T01:30", end="2024-05-01T05:00")
    assert (cube["hour"] == make_hours([1, 2])).all()
    assert "2024-05-01T03:00 to 2024-05-01T04:00" in caplog.text
    with pytest.raises(SeakenError, match="It has 2024-05-01T00:00 to 2024-05-01T02:00"):
        open_cube(STATION, tmp_path, start="2025-01-01")


def test_files_without_common_hours_are_rejected(tmp_path):
    with pytest.raises(SeakenError, match="t2m: 2024-05-01T00:00; sst: 2024-05-01T05:00"):
        open_cube(
            STATION, write_datasets(tmp_path, make_era5([0], t2m=290), make_era5([5], sst=290))
        )


def test_time_invariant_variable_is_broadcast_to_all_hours(tmp_path):
    cube = open_cube(
        STATION, write_datasets(tmp_path, make_era5(t2m=290), make_era5([-999], tvh=3))
    )
    assert cube["tvh"].values[:, 0, 0].tolist() == [3, 3, 3]


def test_uncovered_cells_are_logged_and_nan(tmp_path, caplog):
    cube = open_cube(STATION, write_datasets(tmp_path, make_era5(lon=LON[:3], t2m=290)))
    assert (cube["t2m"].notnull() == cube["has_weather"]).all()
    assert "covers 15 of the area's 25 cells" in caplog.text


def test_files_are_merged_in_time_and_space(tmp_path):
    west, east, later = (
        make_era5(lon=LON[:3], sp=1),
        make_era5(lon=LON[3:], sp=2),
        make_era5([3], sp=3),
    )
    pressure = open_cube(STATION, write_datasets(tmp_path, later, west, east))["sp"]
    assert pressure[:, 0].values.tolist() == [[1, 1, 1, 2, 2]] * 3 + [[3] * 5]


def test_nan_hour_is_logged_on_read(tmp_path, caplog):
    write_datasets(tmp_path, make_era5(t2m=np.array([290, np.nan, 290])[:, None, None]))
    open_cube(STATION, tmp_path).load()
    assert "t2m has missing values, first at 2024-05-01T01:00" in caplog.text
