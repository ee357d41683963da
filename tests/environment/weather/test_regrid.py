import numpy as np
import pytest

from seaken.environment.weather.regrid import Regridder
from seaken.geo.box import Box
from seaken.geo.grid import Grid


def regrid_row(name, values, lon=(0.0, 0.5), west=0.0, east=0.5):
    regrid = Regridder(np.array([0.0]), np.array(lon), Grid.from_box(Box(west, 0, east, 0)))
    return regrid(name, np.array([values], np.float32)[:, regrid.columns.window])[0]


def test_smooth_values_are_interpolated():
    assert regrid_row("t2m", [280, 290]).tolist() == [280, 285, 290]


def test_directions_are_interpolated_across_north():
    assert regrid_row("mwd", [350, 20])[1] == pytest.approx(5, abs=1e-3)


def test_categories_are_never_averaged():
    assert set(regrid_row("ptype", [1.0002, 4.9998])) == {1, 5}


def test_land_nan_does_not_propagate_to_adjacent_sea():
    np.testing.assert_array_equal(regrid_row("swh", [2, np.nan]), [2, 2, np.nan])


def test_no_duct_is_never_averaged_with_a_duct():
    assert set(regrid_row("tplt", [-1, 400])) == {-1, 400}


def test_packed_and_interpolated_duct_sentinels_are_normalized():
    lon = np.arange(4) / 4
    assert regrid_row("tplb", [-0.997, -0.02, np.nan, 80], lon, 0, 0.75).tolist() == [
        -1,
        0,
        -1,
        80,
    ]
    none, slightly_blended, heavily_blended, whole = regrid_row(
        "dndza", [-1, 0.15, -0.3, 0.25], lon, 0, 0.75
    )
    assert (none, whole) == (-1, 0.25)
    assert 0.157 < heavily_blended < slightly_blended < 0.19


def test_duct_gradients_of_the_opposite_sign_are_accepted():
    gradients = regrid_row("dndzn", [-1, -0.25, np.nan, -0.5], np.arange(4) / 4, 0, 0.75)
    assert gradients.tolist() == [-1, 0.25, -1, 0.5]


def test_extrapolation_is_limited_to_half_a_step():
    np.testing.assert_array_equal(regrid_row("swh", [1, 2], east=1), [1, 1.5, 2, 2, np.nan])


@pytest.mark.parametrize(
    ("lon", "values"),
    [((179.5, 180, 180.5), (1, 3, 5)), ((-180, -179.5, 179.5), (3, 5, 1))],
)
def test_across_the_180th_meridian(lon, values):
    assert regrid_row("t2m", values, lon, 179.5, -179.5).tolist() == [1, 2, 3, 4, 5]


def test_gap_in_a_grid_split_at_180_is_not_interpolated():
    assert np.isnan(regrid_row("t2m", (3, 5, 1), (-180, -179.5, 179.5))).all()
