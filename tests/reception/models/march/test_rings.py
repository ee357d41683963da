import numpy as np
import pytest
import torch

from seaken.geo.geodesy import compute_bearing_deg, compute_distance_km
from seaken.geo.station import Station
from seaken.reception.models.march.inputs import compute_duct_depth, compute_mode_count
from seaken.reception.models.march.network import March, Tree
from seaken.reception.models.march.rings import build_rings
from seaken.reception.models.march.static_features import StaticFeatures, compute_static_inputs


def interpolate_values(interpolation, values):
    return (values[interpolation.sources] * interpolation.weights).sum(1)


def make_station(lat, lon):
    return Station(id="a", lat=lat, lon=lon, antenna_height_m=50)


@pytest.mark.parametrize("position", [(43.6, 7.05), (-17.0, 179.9), (78.2, 15.6)])
def test_interpolation_between_cells_and_points_round_trips(position):
    station = make_station(*position)
    path = (*position, *station.grid.get_centres())
    ranges, rings = (
        compute_distance_km(*path),
        build_rings(station, np.arange(station.grid.size), 0.06),
    )
    assert np.allclose(
        interpolate_values(rings.to_cells, rings.range_km), ranges.clip(10), atol=0.01
    )
    east, inner = ranges * np.sin(np.radians(compute_bearing_deg(*path))), ranges < 500
    assert (
        np.abs(
            interpolate_values(rings.to_cells, interpolate_values(rings.from_cells, east)) - east
        )[inner].max()
        < 5
    )


def test_a_cell_prediction_depends_only_on_its_path():
    station = make_station(0, 0)
    grid, cells = station.grid, np.arange(station.grid.size)
    static = StaticFeatures(compute_static_inputs(station, np.zeros(grid.size)), cells)
    torch.manual_seed(0)
    network, x = March(2, 8, grid.size), torch.randn(grid.size, 1, 2, requires_grad=True)
    ship, zero = grid.locate_cells(np.array([2.0]), np.array([2.0])), torch.tensor([0])
    full = Tree.from_rings(build_rings(station, cells, 0.06), cells, cells, static)
    log_odds = network(x, full, torch.tensor(ship), zero)
    pruned = Tree.from_rings(build_rings(station, ship, 0.06), cells, ship, static)
    assert torch.allclose(network(x, pruned, zero, zero), log_odds, atol=1e-6)

    has_gradient = torch.autograd.grad(log_odds.sum(), x)[0].abs().sum((1, 2)).numpy() > 0
    lat, lon = (centres[has_gradient] for centres in grid.get_centres())
    assert np.abs(lat - lon).max() <= 0.75
    assert (lat.min(), lat.max()) == pytest.approx((0, 2.25), abs=0.25)


def test_a_surface_duct_guides_162_mhz_at_the_textbook_cutoff():
    """The longest wave guided is 2.5 mm x depth (m) x sqrt(deficit): a phase integral of 3/4."""
    deficit = np.array([25.0])
    depth = 1.85 / 2.514e-3 / np.sqrt(deficit)
    assert compute_mode_count(deficit, 0, depth) == pytest.approx(0.75, rel=0.01)


def test_an_antenna_is_in_a_duct_between_its_floor_and_its_top():
    layer = [np.array([value]) for value in (1.0, 11.775, 300.0, 50.0)]
    depths = [compute_duct_depth(height, *layer)[0] for height in (100, 200, 300, 350, 400)]
    assert depths == pytest.approx([-11.775, 0, 11.775, 0, -5.8875], abs=1e-6)
