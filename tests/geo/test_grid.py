import numpy as np
import pytest

from seaken.errors import SeakenError
from seaken.geo.box import Box
from seaken.geo.geodesy import compute_bearing_deg, compute_destination, compute_distance_km
from seaken.geo.grid import Grid


def test_the_papers_area_has_2405_cells():
    assert Grid.from_box(Box(3, 36, 19, 45)).shape == (37, 65)


def test_cells_are_centred_on_quarter_degrees_across_the_antimeridian():
    grid = Grid.from_box(Box(179, -1, -179, 1))
    cells = grid.locate_cells(np.array([0.12, 0.13, 0.0]), np.array([-179.9, 179.8, 170.0]))
    lat, lon = grid.get_centres()
    assert list(zip(lat[cells[:2]], lon[cells[:2]], strict=True)) == [(0, -180), (0.25, 179.75)]
    assert cells[2] == -1


def test_oversized_grid_is_rejected():
    with pytest.raises(SeakenError, match="limit"):
        Grid.from_box(Box(-180, -90, 180, 90))


@pytest.mark.parametrize(("lat", "lon"), [(78, 15), (-41, 179), (88, 0)])
def test_box_from_radius_contains_the_circle(lat, lon):
    assert (
        Box.from_radius(lat, lon, 600)
        .contains(*compute_destination(lat, lon, np.arange(360), 599))
        .all()
    )


def test_great_circle_from_los_angeles_to_new_york():
    """The worked example of Williams' Aviation Formulary: 0.623585 rad, initial bearing 66."""
    ends = 33.95, -118.4, 40 + 38 / 60, -(73 + 47 / 60)
    assert compute_distance_km(*ends) == pytest.approx(0.623585 * 6371.0088, rel=1e-5)
    assert compute_bearing_deg(*ends) == pytest.approx(66, abs=0.2)
