"""The parabolic solver's accuracy, and the cost of a map: python -m benchmarks.parabolic"""

import tempfile

import numpy as np

from benchmarks.measure import measure_call
from seaken.environment.cube import open_cube
from seaken.environment.terrain import Terrain, compute_land_fraction
from seaken.pipelines.simulate import PAPER_STATION, simulate_world
from seaken.propagation.p2001.smooth_sea import compute_diffraction_loss_db
from seaken.propagation.parabolic import STANDARD_GRADIENT, WAVELENGTH_M, WAVENUMBER, Mesh, Solver
from seaken.propagation.radials import Radials
from seaken.reception.models.parabolic import ParabolicModel
from seaken.simulate.climates import CLIMATES
from seaken.simulate.weather import Weather

ANTENNA_M, SHIP_M = 188.0, 15.0
FINE = Mesh(12.0, 240, 0.5)


def compare_with_formulas(solver: Solver) -> None:
    range_km = solver.mesh.step_km * np.arange(1, 401)
    profiles = np.outer([STANDARD_GRADIENT, 0], solver.mesh.heights_m)
    round_earth, flat = solver.compute_loss_db(profiles, np.repeat([[0], [1]], 400, axis=1))

    error = round_earth - compute_diffraction_loss_db(range_km, ANTENNA_M, SHIP_M)
    max_error = np.abs(error[(range_km >= 50) & (range_km <= 150)]).max()
    print(f"P.2001 smooth-sea diffraction, 50 to 150 km: within {max_error:.2f} dB")
    print(f"least loss from 210 to 1,000 km: {round_earth[range_km >= 210].min():.0f} dB")

    x = 1000 * range_km
    factor = np.abs(2 * np.sin(WAVENUMBER * ANTENNA_M * SHIP_M / x))
    error = flat - 20 * np.log10(4 * np.pi * x / WAVELENGTH_M / factor)
    max_error = np.abs(error[(range_km >= 12) & (range_km <= 150)]).max()
    print(f"two rays over a flat sea, 12 to 150 km: within {max_error:.2f} dB")


def compare_with_finer_mesh(solver: Solver) -> None:
    land = compute_land_fraction(PAPER_STATION.grid).ravel().astype(np.float32)
    weather = Weather(PAPER_STATION, land, CLIMATES["mediterranean"], np.random.default_rng(0))
    atmosphere = weather.compute_atmosphere(53 * np.arange(30))
    fine = Solver(ANTENNA_M, SHIP_M, FINE)
    columns, errors = Radials(PAPER_STATION, solver.mesh.step_km).cells[45:110:8], []
    for hour in range(30):
        default, finer = (
            active.compute_loss_db(atmosphere.compute_m_profile(hour, active.mesh.heights_m), cells)
            for active, cells in ((solver, columns), (fine, columns.repeat(5, axis=1)))
        )
        finer = finer[:, 4::5]
        errors.append(np.abs(default - finer)[(finer > 140) & (finer < 170)])
    median, high = np.percentile(np.concatenate(errors), [50, 90])
    print(f"a finer mesh, simulated ducts, 140-170 dB: median {median:.2f} dB, 90% {high:.2f} dB")


def measure_map_cost() -> None:
    with tempfile.TemporaryDirectory() as directory:
        world = simulate_world(directory, days=2, seed=0, ships=1)
        cube = open_cube(PAPER_STATION, world.weather, Terrain())
        cost = measure_call(lambda: list(ParabolicModel().predict(PAPER_STATION, Terrain(), cube)))
    print(f"48 maps of 2,405 cells from NetCDF: {cost}; {cost.cpu_s / 48:.3f} CPU s per map")


if __name__ == "__main__":
    compare_with_formulas(Solver(ANTENNA_M, SHIP_M))
    compare_with_finer_mesh(Solver(ANTENNA_M, SHIP_M))
    measure_map_cost()
