import numpy as np
import pytest

from benchmarks.p2001 import (
    RAIN_DEPENDENT_COLUMNS,
    compute_sea_path_errors,
    compute_validation_errors,
)
from seaken.errors import SeakenError
from seaken.geo.climate import Climate
from seaken.propagation.p2001.inputs import MapValues, Profiles, Radio, Zone
from seaken.propagation.p2001.loss import Paths
from seaken.propagation.p2001.smooth_sea import compute_diffraction_loss_db, compute_scatter_loss_db


def make_paths(lengths_km, hill_m=0.0, lat=43.5):
    distance = np.linspace(0, np.asarray(lengths_km, float), 201, axis=1)
    height = hill_m * np.exp(-(((np.arange(201) - 120) / 5.0) ** 2)) * np.ones_like(distance)
    zone = np.where(height > 1, Zone.INLAND, Zone.SEA)
    profiles = Profiles(distance, height, zone, lat, 7.0, 90.0)
    return Paths(profiles, Radio(0.162, 15, 188), MapValues.from_settings(Climate()))


def test_matches_the_validation_tables_of_itu(shared):
    errors = compute_validation_errors(shared / "p2001")
    assert errors.height == 1772
    assert errors["Lb"].max() < 0.1
    assert errors.drop(RAIN_DEPENDENT_COLUMNS).to_numpy().max() < 1e-6


def test_matches_the_sea_paths_of_py2001(shared):
    errors = compute_sea_path_errors(shared / "p2001")
    assert errors.height == 385
    assert errors["Lb"].max() < 0.1
    assert errors.select("Lbfs", "Ld", "Lba", "Lbs", "Q0ca", "FlagLos50").to_numpy().max() < 1e-6


def test_vectorized_losses_equal_scalar_losses():
    lengths, percents = [5, 40, 90, 400], [0.01, 10, 50, 99.9]
    vectorized = make_paths(lengths, hill_m=60).losses(percents).total
    scalar = [[make_paths([km], 60).losses(p).total.item() for p in percents] for km in lengths]
    np.testing.assert_allclose(vectorized, scalar, atol=1e-9)


def test_the_share_of_time_inverts_the_loss():
    paths = make_paths([90, 120, 200, 300])
    percent = np.array([[90.0], [50.0], [5.0], [0.2]])
    fractions = paths.share_of_time(paths.losses(percent).total)
    np.testing.assert_allclose(100 * fractions, percent[:, 0], rtol=0.01)


def test_share_of_time_saturates_at_one_and_zero():
    assert make_paths([5, 900]).share_of_time(np.array([[200], [120]])).tolist() == [1, 0]


def test_a_hill_adds_loss():
    assert make_paths([60], hill_m=500).losses(50).total > make_paths([60]).losses(50).total + 10


def test_loss_is_symmetric_in_latitude():
    north, south = (make_paths([150], lat=lat).losses([1, 50]).total for lat in (78, -78))
    np.testing.assert_allclose(north, south)


def test_smooth_sea_losses_agree_with_the_whole_method():
    ranges = np.array([80.0, 150.0, 400.0])
    paths, median = make_paths(ranges), np.array([[50.0]])
    radius = paths.geometry.radius_km
    diffraction = paths.free_space_db + paths.compute_diffraction(median).total
    actual = compute_diffraction_loss_db(ranges, 188, 15, earth_radius_km=radius)
    np.testing.assert_allclose(actual, diffraction[:, 0], atol=0.01)
    np.testing.assert_allclose(
        compute_scatter_loss_db(ranges, 188, 15), paths.compute_scatter_db(median)[:, 0], atol=0.05
    )


@pytest.mark.parametrize("ghz", [0.01, 2.0])
def test_frequencies_outside_vhf_are_rejected(ghz):
    with pytest.raises(SeakenError, match="outside 30 to 300 MHz"):
        Radio(ghz, 15, 188)


def test_invalid_inputs_are_rejected():
    with pytest.raises(SeakenError, match="above the ground"):
        Radio(0.162, 0, 188)
    with pytest.raises(SeakenError, match="rise from 0"):
        make_paths([0])
    with pytest.raises(SeakenError, match="between 0 and 100"):
        make_paths([10]).losses(101)
