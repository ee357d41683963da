import numpy as np
import pytest

from seaken.behavior.default.simulated import (
    sample_noise,
    simulate_anchored,
    simulate_drifting,
    simulate_moored,
)


def simulate_legs(simulate_leg):
    rng = np.random.default_rng(0)
    return [simulate_leg(rng) for _ in range(40)]


def test_ou_noise_has_unit_variance_and_requested_correlation():
    noise = sample_noise(np.random.default_rng(0), 200_000, 10)
    assert noise.std() == pytest.approx(1, abs=0.03)
    assert np.corrcoef(noise[:-10], noise[10:])[0, 1] == pytest.approx(1 / np.e, abs=0.03)


def test_anchored_motion_is_bounded_and_opposite_to_turn():
    for leg in simulate_legs(simulate_anchored):
        bow = np.exp(1j * leg.heading)
        assert np.abs(leg.position).max() < 1000
        assert np.vdot(bow - bow.mean(), leg.position).real < 0


def test_displacement_is_large_when_drifting_and_small_when_moored():
    assert np.median([abs(leg.position[-1]) for leg in simulate_legs(simulate_drifting)]) > 2000
    assert np.median([np.abs(leg.position).max() for leg in simulate_legs(simulate_moored)]) < 5
