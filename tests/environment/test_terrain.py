import gzip
import itertools
import zipfile

import numpy as np
import pytest

from seaken.environment.cube import open_cube
from seaken.environment.raster import read_heights
from seaken.environment.terrain import open_terrain
from seaken.errors import SeakenError
from seaken.geo.coastline import is_land
from seaken.geo.station import Station
from seaken.pipelines.reception.maps import predict_reception
from tests.environment.made_up import make_station, write_geotiff


def read_srtm(shared, tile):
    return np.fromfile(shared / f"terrain/{tile}.hgt", ">i2").reshape(1201, 1201)


@pytest.mark.parametrize("name", ["N43E006.hgt", "N43E006.tiff", "N43E007.hgt"])
def test_real_tiles_match_their_bytes(shared, name):
    row, column = np.mgrid[:1201:7, :1201:7]
    lat, lon, stored = (
        44 - row / 1200,
        int(name[4:7]) + column / 1200,
        read_srtm(shared, name[:7])[::7, ::7],
    )
    expected = np.where(is_land(lat, lon), stored, stored.clip(0))
    heights = open_terrain(shared / "terrain" / name).interpolate_heights_m(lat, lon)
    np.testing.assert_allclose(heights[stored > -32768], expected[stored > -32768], atol=0.01)


def test_real_voids_take_their_neighbours_heights(shared):
    stored, terrain = read_srtm(shared, "N43E007"), open_terrain(shared / "terrain/N43E007.hgt")
    voids = np.argwhere(stored == -32768)
    assert len(voids) == 4
    for row, column in voids:
        neighbours = stored[row - 2 : row + 3, column - 2 : column + 3]
        height = terrain.interpolate_heights_m(44 - row / 1200, 7 + column / 1200)
        assert neighbours[neighbours > -32768].min() <= height <= neighbours.max()


def test_real_cell_statistics(shared):
    pixels = read_srtm(shared, "N43E006")[151:451, 450:750]
    cell = open_cube(make_station(6, 43, 8, 44), terrain=shared / "terrain").sel(lat=43.75, lon=6.5)
    actual = [float(cell[f"terrain_{name}"]) for name in ("mean", "std", "min", "max")]
    assert actual == pytest.approx(
        [pixels.mean(), pixels.std(), pixels.min(), pixels.max()], rel=3e-3
    )


def test_negative_heights_are_clipped_at_sea_but_not_on_land(tmp_path):
    write_geotiff(tmp_path / "holland.tif", np.full((100, 100), -5, "i2"), 4, 53, 0.01)
    assert open_terrain(tmp_path).interpolate_heights_m([52.8, 52.2], [4.1, 4.8]).tolist() == [
        0,
        -5,
    ]


def test_sea_with_no_tile_counts_in_a_cell(tmp_path):
    write_geotiff(tmp_path / "half.tif", np.full((100, 100), 80, "i2"), 5, 39, 0.01)
    cell = open_terrain(tmp_path).compute_statistics(make_station(5, 38.5, 5, 38.5).grid)
    assert [values.item() for values in cell.values()] == pytest.approx([40, 40, 0, 80])


def test_uncovered_land_is_logged(tmp_path, caplog):
    write_geotiff(tmp_path / "a.tif", np.ones((4, 4), "i2"), 5, 39, 0.25)
    assert open_terrain(tmp_path).interpolate_heights_m([38.5, 46], [5.5, 8]).tolist() == [1, 0]
    assert "do not cover the land at 46.00, 8.00" in caplog.text


def test_projected_file_is_reprojected(tmp_path):
    northward = np.tile(np.arange(100, 0, -1, "i2")[:, None] * 10, 100)
    write_geotiff(tmp_path / "utm.tif", northward, 495_000, 5_000_000, 100, crs="EPSG:32632")
    assert open_terrain(tmp_path).interpolate_heights_m(45.1085, 9.0) == pytest.approx(505, abs=12)


def test_compressed_tiles_across_the_antimeridian(tmp_path):
    west, east = (np.full((1201, 1201), height, ">i2").tobytes() for height in (100, 300))
    (tmp_path / "S17E179.hgt.gz").write_bytes(gzip.compress(west, 1))
    with zipfile.ZipFile(tmp_path / "S17W180.SRTMGL3.hgt.zip", "w") as archive:
        archive.writestr("S17W180.hgt", east)
    terrain = open_terrain(tmp_path)
    assert terrain.interpolate_heights_m(-16.5, [179.9, -179.9, 180.1]).tolist() == [100, 300, 300]
    means = terrain.compute_statistics(make_station(179.75, -16.5, -179.75, -16.5).grid)[
        "terrain_mean"
    ]
    assert means[0] == pytest.approx([100, 200, 300], abs=1)


def test_heights_are_read_from_multiple_blocks(tmp_path):
    write_geotiff(tmp_path / "wide.tif", np.tile(np.arange(3000, dtype="i2"), (2, 1)), 8, 46, 0.001)
    heights = open_terrain(tmp_path).interpolate_heights_m(45.999, [8.1005, 9.3005, 10.9005])
    assert heights == pytest.approx([100, 1300, 2900])


@pytest.mark.parametrize(
    ("name", "cause"),
    [("N43E007.hgt", "not a valid"), ("hills.tif", "not a valid"), ("hills.png", "no terrain")],
)
def test_invalid_file_error_includes_the_path(tmp_path, name, cause):
    (tmp_path / name).write_bytes(b"\0" * 1000)
    with pytest.raises(SeakenError, match=f"{name}: {cause}"):
        open_terrain(tmp_path / name)


def test_no_files_give_flat_land_and_a_coast():
    terrain = open_terrain()
    assert terrain.interpolate_heights_m([46, 43], 7).tolist() == [0, 0]
    assert terrain.is_sea([46, 43], 7).tolist() == [False, True]


def test_missing_terrain_error_includes_the_path(tmp_path):
    with pytest.raises(SeakenError, match="absent: no such file or directory"):
        open_terrain(tmp_path / "absent")


@pytest.mark.parametrize("model", ["p2001", "parabolic"])
def test_a_map_reads_each_of_many_tiles_about_once(tmp_path, model):
    for west, north in itertools.product(range(-146, -134), range(-4, 6)):
        write_geotiff(tmp_path / f"{west}_{north}.tif", np.ones((4, 4), "f4"), west, north, 0.25)
    read_heights.cache_clear()
    predict_reception(Station(id="a", lat=0, lon=-140, antenna_height_m=30), model, None, tmp_path)
    assert 120 <= read_heights.cache_info().misses < 180
