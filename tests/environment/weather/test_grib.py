import sys
from datetime import datetime

import numpy as np
import pytest

from seaken.environment.cube import open_cube
from seaken.errors import SeakenError
from tests.environment.made_up import STATION, encode_grib_message, make_station

pytest.importorskip("eccodes")

RUN, NEXT_RUN = datetime(2024, 5, 1, 0), datetime(2024, 5, 1, 12)
ONES = np.ones((5, 5))


def test_later_run_has_priority_regardless_of_file_order(tmp_path):
    (tmp_path / "a").write_bytes(encode_grib_message(291 * ONES, "2t", NEXT_RUN))
    (tmp_path / "b").write_bytes(
        b"".join(encode_grib_message(280 * ONES, "2t", RUN, s) for s in (9, 12))
    )
    assert open_cube(STATION, tmp_path)["t2m"][:, 0, 0].values.tolist() == [280, 291]


def test_accumulated_precipitation_becomes_hourly(tmp_path):
    for step, total in ((0, 0), (3, 0.003), (6, 0.009), (9, 0.009)):
        (tmp_path / str(step)).write_bytes(encode_grib_message(total * ONES, "tp", RUN, step))
    rain = open_cube(STATION, tmp_path)["tp"][:, 0, 0]
    np.testing.assert_allclose(rain, [0, 0.001, 0.002, 0], atol=1e-8)


def test_global_grid_starting_at_180(tmp_path):
    lon = np.arange(-180, 180, 0.25)
    path = tmp_path / "globe"
    path.write_bytes(
        encode_grib_message(np.tile(lon + 500, (2, 1)), "gh", RUN, level=1000, west=-180)
    )
    height = open_cube(make_station(179.5, 39, -179.75, 39), path)["z"].squeeze() / 9.80665
    np.testing.assert_allclose(height - 500, [179.5, 179.75, -180, -179.75], atol=0.01)


def test_truncated_file_is_rejected(tmp_path):
    (tmp_path / "cut").write_bytes((2 * encode_grib_message(np.eye(5), "2t", RUN))[:-20])
    with pytest.raises(SeakenError, match="truncated"):
        open_cube(STATION, tmp_path)


def test_non_ascii_path_is_read(tmp_path):
    (tmp_path / "météo").write_bytes(encode_grib_message(280 * ONES, "2t", RUN))
    assert (open_cube(STATION, tmp_path)["t2m"] == 280).all()


def test_model_levels_are_rejected(tmp_path):
    (tmp_path / "a").write_bytes(
        encode_grib_message(ONES, "t", RUN, level=137, typeOfLevel="hybrid")
    )
    with pytest.raises(SeakenError, match="model levels"):
        open_cube(STATION, tmp_path)


def test_error_names_the_missing_extra(tmp_path, monkeypatch):
    (tmp_path / "a").write_bytes(b"GRIB")
    monkeypatch.setitem(sys.modules, "eccodes", None)
    with pytest.raises(SeakenError, match=r"pip install .*\[grib\]"):
        open_cube(STATION, tmp_path)
