import numpy as np
import polars as pl
import pytest
import rasterio
import xarray as xr

from seaken.events.density import count_cell_hours, to_density_table
from seaken.events.rasters import write_raster
from tests.events.scenes import classify_scene, make_track


def compute_table(track, by=None):
    return to_density_table(count_cell_hours(classify_scene(track), 0.1, by), 0.1)


@pytest.mark.parametrize("interval_min", [0.5, 45])
def test_hours_do_not_depend_on_the_reporting_interval(interval_min):
    density = compute_table(
        make_track(1, (10.05, 20), (3, (10.05, 20.3)), interval_min=interval_min)
    )
    assert density.rows() == [(10.05, lon, pytest.approx(1), 1) for lon in (20.05, 20.15, 20.25)]


def test_rasters_are_georeferenced_across_the_antimeridian(tmp_path):
    legs = (2, "anchored"), (2, (10.25, 180.05))
    density = compute_table(make_track(1, (10.05, 179.95), *legs), "behavior")
    for name in ("d.tif", "d.nc"):
        write_raster(density, tmp_path / name, 0.1, "behavior")
    with rasterio.open(tmp_path / "d.tif") as file:
        assert (file.descriptions, file.shape) == (("anchored", "underway"), (3, 2))
        assert next(file.sample([(179.95, 10.05)])) == pytest.approx([2, 0.5])
    with xr.open_dataset(tmp_path / "d.nc") as dataset:
        hours = dataset["vessel_hours"]
        assert hours.sel(behavior="anchored", lat=10.05, lon=179.95) == pytest.approx(2)
        assert np.sum(hours) == pytest.approx(density.select(pl.sum("vessel_hours")).item())
