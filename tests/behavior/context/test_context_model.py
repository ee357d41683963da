import numpy as np
import polars as pl
import pytest

from seaken.behavior.classify import classify_tracks
from seaken.behavior.context.neighbors import compute_hourly_positions, find_neighbors
from seaken.behavior.default.model import GraphModel
from seaken.behavior.registry import find_model_file, load_model, save_model
from seaken.errors import SeakenError
from seaken.learning.model_file import write_model_file
from tests.behavior.sketches import METRES_PER_DEGREE, make_voyage

INLAND = {"lat": 48.5, "lon": -3.5}


def make_vessels(*rows):
    schema = {"mmsi": pl.Int64, "ship_type": pl.Int16, "length_m": pl.Float64}
    return pl.DataFrame(list(rows), schema, orient="row")


def get_behaviors(tracks, vessels, model="default"):
    classified = classify_tracks(tracks, load_model(model), vessels)
    return classified["behavior"].unique(maintain_order=True).to_list()


def make_sheering_track():
    """Return a vessel that heads north into a current and yaws 3 degrees about its bow."""
    tracks = make_voyage(("moored", 600), mmsi=1, **INLAND)
    yaw = np.radians(3) * np.sin(np.arange(600) / 11) * np.cos(np.arange(600) / 47)
    east_deg = -150 * yaw / METRES_PER_DEGREE / np.cos(np.radians(INLAND["lat"]))
    return tracks.with_columns(pl.col("lon") + east_deg, heading=np.degrees(yaw).round() % 360)


def test_sheering_ship_in_river_is_anchored_but_tug_is_not():
    assert get_behaviors(make_sheering_track(), make_vessels((1, 70, 200))) == ["anchored"]
    assert get_behaviors(make_sheering_track(), make_vessels((1, 31, 25))) == ["moored"]


def test_fixed_ship_at_quay_that_coastline_lacks_is_moored():
    tracks = make_voyage(("moored", 600), mmsi=1, lat=1.24, lon=103.62)
    assert get_behaviors(tracks, make_vessels((1, 70, 300))) == ["moored"]


def test_craft_alongside_anchored_ship_is_moored():
    ship = make_voyage(("anchored", 300), mmsi=1)
    craft = make_voyage(("anchored", 300), mmsi=2, lat=48.0004)
    vessels = make_vessels((1, 80, 250), (2, 80, 60))
    assert get_behaviors(pl.concat([ship, craft]), vessels) == ["anchored", "moored"]
    assert get_behaviors(craft, vessels) == ["anchored"]


def test_neighbors_are_vessels_at_rest_nearby():
    tracks = pl.concat(
        [
            make_voyage(("moored", 60), mmsi=1),
            make_voyage(("moored", 60), mmsi=2, lat=48.001),
            make_voyage(("moored", 60), mmsi=3, lat=48.01),
            make_voyage(("underway", 60), mmsi=4),
        ]
    )
    neighbors = find_neighbors(compute_hourly_positions(tracks), make_vessels())
    assert neighbors["mmsi"].to_list() == [1, 2]
    assert neighbors["nearest_m"].to_list() == pytest.approx([111, 111], abs=2)


def test_file_without_second_stage_uses_motion_alone(tmp_path):
    save_model(load_model().network, tmp_path / "network", {})
    assert isinstance(load_model(tmp_path / "network"), GraphModel)


def test_forest_with_invalid_index_is_rejected(tmp_path):
    file = find_model_file("default")
    file.arrays["stops.children"] = file.arrays["stops.children"] + 1
    write_model_file(file, tmp_path / "model")
    with pytest.raises(SeakenError, match="do not fit"):
        load_model(tmp_path / "model")
