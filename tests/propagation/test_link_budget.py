import pytest

from seaken.geo.station import Station
from seaken.propagation.link_budget import compute_max_loss_db


def test_the_budget_adds_power_gains_cable_and_sensitivity():
    station = Station(id="a", lat=0, lon=0, antenna_height_m=30, gain_dbi=6, cable_loss_db=3)
    assert compute_max_loss_db(station, 0.0) == pytest.approx(40.97 + 2 + 6 - 3 + 112, abs=0.01)


def test_half_a_beamwidth_off_axis_costs_3_db():
    station = Station(id="a", lat=0, lon=0, antenna_height_m=30, azimuth_deg=10, beamwidth_deg=60)
    assert compute_max_loss_db(station, 10.0) - compute_max_loss_db(
        station, 340.0
    ) == pytest.approx(3, abs=0.05)
