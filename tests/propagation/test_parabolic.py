import numpy as np
import pytest

from seaken.propagation.p2001.smooth_sea import compute_diffraction_loss_db
from seaken.propagation.parabolic import (
    MAX_LOSS_DB,
    STANDARD_GRADIENT,
    WAVELENGTH_M,
    WAVENUMBER,
    Mesh,
    Solver,
)


def solve_bearing(solver, profile, max_range_km, ground=None):
    range_km = solver.mesh.step_km * np.arange(1, max_range_km / solver.mesh.step_km + 0.5)
    columns = np.zeros((1, len(range_km)), int)
    ground_m = None if ground is None else ground(range_km)[None]
    return range_km, solver.compute_loss_db(
        profile(solver.mesh.heights_m)[None], columns, ground_m
    )[0]


def compute_standard_m(z):
    return 320 + STANDARD_GRADIENT * z


def make_duct(base_m, thickness_m, drop):
    return lambda z: compute_standard_m(z) - drop * np.clip((z - base_m) / thickness_m, 0, 1)


@pytest.fixture(scope="module")
def solver():
    return Solver(188, 15)


@pytest.mark.parametrize(
    ("antenna_m", "first_km", "last_km"), [(188, 50, 150), (30, 30, 100), (1200, 180, 240)]
)
def test_a_standard_atmosphere_gives_p2001s_diffraction(antenna_m, first_km, last_km):
    range_km, loss = solve_bearing(Solver(antenna_m, 15), compute_standard_m, last_km)
    shadow = range_km >= first_km
    assert loss[shadow] == pytest.approx(
        compute_diffraction_loss_db(range_km[shadow], antenna_m, 15), abs=1.5
    )


@pytest.mark.parametrize("ship_m", [15, 150])
def test_a_flat_sea_gives_the_two_ray_result_away_from_its_nulls(ship_m):
    solver = Solver(188, ship_m)
    range_km, loss = solve_bearing(solver, np.zeros_like, 150)
    x = 1000 * range_km
    factor = np.abs(2 * np.sin(WAVENUMBER * 188 * ship_m / x))
    compared = (range_km > (188 + ship_m) / solver.mesh.max_angle_mrad) & (
        (factor > 0.5) | (range_km > 40)
    )
    two_rays = 20 * np.log10(4 * np.pi * x / WAVELENGTH_M / factor)
    assert compared.sum() > 45
    assert loss[compared] == pytest.approx(two_rays[compared], abs=1)


def test_deep_shadow_has_no_numerical_floor_above_sensitivity(solver):
    range_km, loss = solve_bearing(solver, compute_standard_m, 1000)
    assert loss[range_km >= 210].min() > 200
    assert loss[-1] == MAX_LOSS_DB


def test_a_deep_duct_guides_and_a_thin_one_of_the_same_gradient_does_not(solver):
    assert solve_bearing(solver, make_duct(0, 200, 55), 400)[1][-1] < 145
    assert solve_bearing(solver, make_duct(0, 40, 11), 400)[1][-1] > 200


@pytest.mark.parametrize("duct", [(0, 200, 50), (150, 80, 45), (400, 100, 35)])
def test_loss_converges_with_finer_mesh(solver, duct):
    range_km, loss = solve_bearing(solver, make_duct(*duct), 300)
    _, fine = solve_bearing(Solver(188, 15, Mesh(12, 200, 0.5)), make_duct(*duct), 300)
    assert np.percentile(np.abs(loss - fine[4::5])[range_km > 15], 90) < 1


def test_a_ridge_casts_a_shadow_and_a_mountain_ends_the_bearing(solver):
    def compute_shadow_loss(height_m):
        return solve_bearing(solver, compute_standard_m, 50, lambda km: height_m * (km == 30))[1][
            -1
        ]

    knife_edge_db = 110.6 + 20.5  # free space, and ITU-R P.526 at v = 2.4
    assert (
        compute_shadow_loss(0) + 3 < compute_shadow_loss(300) == pytest.approx(knife_edge_db, abs=4)
    )
    assert compute_shadow_loss(3000) == MAX_LOSS_DB


def test_bearings_do_not_affect_each_other(solver):
    profiles = np.stack(
        [shape(solver.mesh.heights_m) for shape in (compute_standard_m, make_duct(0, 200, 55))]
    )
    columns = np.repeat([[0], [1], [1]], 300, axis=1)
    columns[2, 50:] = -1
    loss = solver.compute_loss_db(profiles, columns)
    assert loss[1] == pytest.approx(solve_bearing(solver, make_duct(0, 200, 55), 750)[1], abs=0.01)
    assert loss[2, :50] == pytest.approx(loss[1, :50], abs=0.01)
    assert (loss[2, 50:] == MAX_LOSS_DB).all()
