"""The simulator's cost and its climates' duct rates: python -m benchmarks.simulate [DAYS]"""

import sys
import tempfile

import numpy as np

from benchmarks.measure import measure_command
from seaken.environment.terrain import Terrain, compute_land_fraction
from seaken.pipelines.simulate import PAPER_STATION
from seaken.propagation.coverage import Coverage
from seaken.simulate.climates import CLIMATES
from seaken.simulate.era5 import MODEL_LEVELS_M, compute_duct_variables
from seaken.simulate.spoofers import compute_true_range_km
from seaken.simulate.weather import Weather

HOURS = 37 * np.arange(100)
OPEN_SEA_BEARINGS = slice(80, 105)


def measure_duct_rates() -> None:
    """Sample the sea of the paper's area, at hours spaced to reduce correlation."""
    land = compute_land_fraction(PAPER_STATION.grid).ravel().astype(np.float32)
    coverage = Coverage(PAPER_STATION, Terrain())
    heights_m = coverage.heights_m.astype(np.float32)
    for name, climate in CLIMATES.items():
        atmosphere = Weather(
            PAPER_STATION, land, climate, np.random.default_rng(999)
        ).compute_atmosphere(HOURS)
        m = atmosphere.compute_m_profile(slice(None), MODEL_LEVELS_M)[:, land < 0.1]
        ducts = compute_duct_variables(m.reshape(-1, len(MODEL_LEVELS_M)), MODEL_LEVELS_M)
        base = ducts["dctb"]
        deficit = (ducts["dndza"] - 0.157) * (ducts["tplt"] - ducts["tplb"])
        longest_trapped_m = 3.77e-3 * (ducts["tplt"] - base) * np.sqrt(deficit)
        margins = [
            coverage.compute_margins_db(atmosphere.compute_m_profile(h, heights_m))
            for h in range(100)
        ]
        range_km = compute_true_range_km(coverage.radials, np.stack(margins))[:, OPEN_SEA_BEARINGS]
        print(
            f"{name}: surface-based {(base == 0).mean():.0%}, elevated {(base > 0).mean():.0%}, "
            f"too thin {(longest_trapped_m[base >= 0] < 1.85).mean():.0%} of them; "
            f"range at 10, 50, 90%: {np.percentile(range_km, [10, 50, 90]).round()} km"
        )


def measure_costs(days: int) -> None:
    scenes = {
        "3 days of a small scene": ("--days", 3, "--bbox", "5.5,41.5,10,44.5"),
        f"{days} days of the paper's area": ("--days", days),
    }
    for name, options in scenes.items():
        with tempfile.TemporaryDirectory() as directory:
            print(f"{name}: {measure_command('simulate', '--out', directory, *options)}")


if __name__ == "__main__":
    measure_costs(int(sys.argv[1]) if sys.argv[1:] else 30)
    measure_duct_rates()
