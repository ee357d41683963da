import numpy as np
import pytest

from seaken.environment.terrain import open_terrain
from seaken.errors import SeakenError
from seaken.pipelines.fetch import fetch_terrain
from tests.environment.made_up import write_geotiff


def serve_tile(server, tmp_path, corner, west, south, height):
    name = f"Copernicus_DSM_COG_30_{corner}_00_DEM"
    tile = write_geotiff(tmp_path / "t.tif", np.full((10, 10), height, "f4"), west, south + 1, 0.1)
    server.files[f"/{name}/{name}.tif"] = tile.read_bytes()


def test_tiles_across_180_can_be_read(server, out, tmp_path, cli):
    serve_tile(server, tmp_path, "S17_00_E179", 179, -17, 100)
    serve_tile(server, tmp_path, "S17_00_W180", -180, -17, 200)
    area = "179.5,-16.75,-179.5,-16.25"
    assert cli("fetch", "terrain", "--bbox", area, "--url", server.url, "--out", out).code == 0
    assert open_terrain(out).interpolate_heights_m(-16.5, [179.5, -179.5]).tolist() == [100, 200]


def test_sea_tiles_are_not_requested_and_missing_tiles_are_logged(server, out, tmp_path, caplog):
    serve_tile(server, tmp_path, "N43_00_E007", 7, 43, 100)
    assert len(fetch_terrain(out, bbox=(7.25, 42.25, 8.5, 43.75), url=server.url)) == 1
    assert not any("N42_00_E007" in path for path in server.list_requests())
    assert "N42_00_E008" in caplog.text


@pytest.mark.parametrize(
    ("bbox", "cause"),
    [("7.3,43.3,7.6,43.6", "none of the tiles"), ("-40,30,-39,31", "all sea"), (None, "--bbox")],
)
def test_area_without_tiles_is_rejected(server, out, bbox, cause):
    with pytest.raises(SeakenError, match=cause):
        fetch_terrain(out, bbox=bbox, url=server.url)
