import numpy as np
import pytest

from seaken.environment.terrain import Terrain
from seaken.geo.geodesy import compute_distance_km
from seaken.geo.station import Station
from seaken.propagation.coverage import Coverage
from seaken.propagation.link_budget import compute_max_loss_db
from seaken.propagation.p2001.smooth_sea import compute_diffraction_loss_db, compute_scatter_loss_db
from seaken.propagation.radials import Radials

AREA = {"south": -3, "north": 3, "west": -143, "east": -137}
OCEAN = Station(id="buoy", lat=0, lon=-140, antenna_height_m=188, area=AREA)


class Ridge(Terrain):
    """A ridge 600 m high, 5 km east of the station."""

    def interpolate_heights_m(self, lat, lon):
        return 600.0 * (np.abs(lon + 139.955) < 0.01)


def compute_eastward_loss_db(coverage):
    return (
        compute_max_loss_db(OCEAN, 90)
        - coverage.compute_margins_db()[coverage.radials.get_bearing_index(0, -139)]
    )


def test_loss_is_diffraction_near_the_station_and_scatter_far_away():
    coverage = Coverage(OCEAN, Terrain())
    range_km, loss = coverage.radials.range_km, compute_eastward_loss_db(coverage)
    near, far = (range_km <= 100) & (abs(range_km - 15) > 6), range_km >= 220
    assert loss[near] == pytest.approx(compute_diffraction_loss_db(range_km[near], 188, 15), abs=3)
    assert loss[far] == pytest.approx(compute_scatter_loss_db(range_km[far], 188, 15), abs=0.2)


def test_scatter_can_be_disabled():
    coverage = Coverage(OCEAN, Terrain(), scatter=False)
    assert compute_eastward_loss_db(coverage)[coverage.radials.range_km > 250].min() > 205


def test_a_ridge_too_steep_for_the_mesh_adds_its_knife_edge_loss():
    """At 20 km v is 7.3, for which ITU-R P.526 gives 30 dB."""
    open_sea, shadowed = (
        compute_eastward_loss_db(Coverage(OCEAN, t)) for t in (Terrain(), Ridge())
    )
    assert shadowed[7] - open_sea[7] == pytest.approx(30, abs=3)


@pytest.mark.parametrize(("lat", "lon"), [(-17.0, 179.9), (78.2, 15.6)])
def test_every_cell_point_has_a_nearby_sample_in_a_nearby_cell(lat, lon):
    station = Station(id="far", lat=lat, lon=lon, antenna_height_m=50)
    radials = Radials(station, 2.5)
    sample_lat, sample_lon = (
        axis.ravel()[radials.cell_point_samples] for axis in radials.compute_positions()
    )
    offset_km = compute_distance_km(sample_lat, sample_lon, *radials.cell_points)
    assert (offset_km < 2.6 + 0.018 * compute_distance_km(lat, lon, *radials.cell_points)).all()
    cells = radials.cells.ravel()[radials.cell_point_samples]
    assert cells.min() >= 0
    assert (
        compute_distance_km(
            *(axis[cells] for axis in station.grid.get_centres()), *radials.cell_points
        ).max()
        < 40
    )
