import numpy as np
import pytest

from seaken.environment.cube import open_cube
from seaken.environment.features import feature_blocks, feature_names
from seaken.errors import SeakenError
from tests.environment.made_up import (
    LON,
    STATION,
    make_era5,
    make_hours,
    make_standard_atmosphere,
    write_datasets,
)


def compute_first_row(tmp_path, **variables):
    cube = open_cube(STATION, write_datasets(tmp_path, make_era5(**variables)))
    [(_, block)] = feature_blocks(cube)
    assert np.isfinite(block).all()
    return dict(zip(feature_names(cube), block[0, :, :5].round(4).tolist(), strict=True))


def test_blocks_are_hours_by_features_by_cells(tmp_path):
    values = np.arange(5 * 25).reshape(5, 5, 5)
    write_datasets(
        tmp_path, make_era5(range(5), t2m=values[:, ::-1]), make_standard_atmosphere(times=range(5))
    )
    cube = open_cube(STATION, tmp_path)
    times, blocks = zip(*feature_blocks(cube, ["r_925", "t2m"], hours_per_block=2), strict=True)
    assert (np.concatenate(times) == make_hours(range(5))).all()
    assert [block.shape for block in blocks] == [(2, 2, 25), (2, 2, 25), (1, 2, 25)]
    assert np.concatenate(blocks)[:, 1].ravel().tolist() == list(range(125))
    assert (blocks[0][:, 0] == 50).all()


def test_directions_become_sine_and_cosine(tmp_path):
    row = compute_first_row(tmp_path, mwd=[0, 90, 180, 360, np.nan])
    assert (row["mwd_sin"], row["mwd_cos"]) == ([0, 1, 0, 0, 0], [1, 0, -1, 1, 0])


def test_categories_become_flags(tmp_path):
    row = compute_first_row(tmp_path, ptype=[0, 1, 5, 5, np.nan])
    assert (row["ptype_1"], row["ptype_5"]) == ([0, 1, 0, 0, 0], [0, 0, 1, 1, 0])


def test_land_cells_are_flagged_and_imputed(tmp_path):
    row = compute_first_row(tmp_path, sst=[290, 292, np.nan, 290, 292], swh=[1, 1, np.nan, 1, 1])
    assert (row["sst"][2], row["swh"][2]) == (291, 0)
    assert row["sst_known"] == row["waves_known"] == [1, 1, 0, 1, 1]


def test_no_duct_differs_from_a_duct_at_the_surface(tmp_path):
    row = compute_first_row(tmp_path, tplb=[0, -1, 0, 0, 0], tplt=100, dndza=0.357)
    assert row["tplb"][:2] == [0, 0]
    assert row["duct"][:2] == [1, 0]
    assert row["duct_deficit"][:2] == [20, 0]


def test_cells_without_weather_take_the_mean(tmp_path):
    assert compute_first_row(tmp_path, lon=LON[:2], t2m=[280, 290])["t2m"] == [
        280,
        290,
        285,
        285,
        285,
    ]


def test_error_lists_missing_inputs(tmp_path):
    cube = open_cube(STATION, write_datasets(tmp_path, make_standard_atmosphere()))
    with pytest.raises(SeakenError, match="mwd; the 900 hPa level; terrain files"):
        feature_blocks(cube, ["t_1000", "mwd_sin", "mwd_cos", "t_900", "terrain_max"])


def test_all_nan_hour_is_rejected(tmp_path):
    with pytest.raises(SeakenError, match="t2m at 2024-05-01T01:00"):
        compute_first_row(tmp_path, t2m=np.array([290, np.nan, 290])[:, None, None])


def test_no_weather_gives_one_block():
    [(times, block)] = feature_blocks(open_cube(STATION), ["distance_km"])
    assert np.isnat(times).all()
    assert block[0, 0, 0] == 0
