"""The cost of the paper's cube, from synthetic files in the Climate Data Store's layout.

python -m benchmarks.cube [month] [peer] [year] [profiles] [terrain] [coast]

Each case runs in a new process, so its figures include imports and its peak memory is its own.
"""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from benchmarks.measure import DATA, WORK_DIRECTORY, Cost, measure_call

STATION = Path(__file__).parents[1] / "examples" / "sophia-antipolis.toml"
DIRECTORY = WORK_DIRECTORY / "cube"
HOURS, MONTHS = 744, 12
FIRST_S = 1_704_067_200


def write_month(directory):
    """Write 31 days as the Climate Data Store does: 16-bit precision, in large deflated chunks."""
    import xarray as xr

    from seaken.environment.variables import LEVELS_HPA, SINGLE_LEVEL, WAVES

    rng = np.random.default_rng(0)

    def write_file(name, step, means, levels=None):
        coords = {
            "valid_time": (
                "valid_time",
                FIRST_S + 3600 * np.arange(HOURS),
                {"units": "seconds since 1970-01-01"},
            ),
            **({"pressure_level": np.array(levels, float)} if levels else {}),
            "latitude": np.arange(45, 35.9, -step),
            "longitude": np.arange(3, 19.1, step),
        }
        data = xr.Dataset(coords=coords)
        shape = [data.sizes[dimension] for dimension in coords]
        for key, (mean, spread) in means.items():
            walk = rng.integers(-300, 300, shape, np.int16).cumsum(-1, np.float32) / 4096
            data[key] = list(coords), (mean + spread * walk).astype(np.float32)
            chunks = [-(-size // (2 if levels else 1)) for size in shape]
            data[key].encoding = {"zlib": True, "complevel": 1, "chunksizes": chunks}
        data.to_netcdf(directory / f"{name}.nc")

    directory.mkdir(parents=True)
    distributions = {"sp": (1e5, 512), "msl": (1e5, 512), "tplt": (280, 64), "tplb": (90, 64)}
    distributions |= {"dndza": (0.16, 0.125), "ptype": (1, 0), "tvh": (3, 0), "tvl": (1, 0)}
    surface = {name: distributions.get(name, (285, 4)) for name in SINGLE_LEVEL}
    write_file("waves", 0.5, {name: surface.pop(name) for name in WAVES})
    write_file("surface", 0.25, surface)
    height = np.round(44331 * (1 - (np.array(LEVELS_HPA)[:, None, None] / 1013.25) ** 0.19))
    level_distributions = {"t": (288 - height // 154, 2), "r": (60, 16), "z": (10 * height, 64)}
    write_file("levels", 0.25, level_distributions, LEVELS_HPA)


def write_year(directory):
    """Write twelve copies of the month, with shifted times."""
    import netCDF4

    for month_index in range(MONTHS):
        for path in shutil.copytree(DIRECTORY / "month", directory / f"{month_index:02}").iterdir():
            with netCDF4.Dataset(path, "a") as file:
                file["valid_time"][:] += month_index * HOURS * 3600


def write_terrain(directory):
    """Link one real tile under the name of each tile in the paper's area."""
    directory.mkdir(parents=True)
    for south in range(35, 46):
        for west in range(2, 20):
            (directory / f"N{south}E{west:03}.hgt").symlink_to(DATA / "terrain" / "N43E006.hgt")


def measure_month():
    from seaken.environment.cube import open_cube

    cube = open_cube(STATION, DIRECTORY / "month").load()
    return f"{len(cube)} variables, {cube.nbytes / 1e6:,.0f} MB in memory"


def measure_peer():
    """Load the month with plain xarray, without per-kind regridding or static variables."""
    import xarray as xr

    from seaken.environment.refractivity import (
        GRAVITY,
        compute_refractivity,
        convert_relative_humidity,
    )

    levels, surface, waves = (
        xr.load_dataset(DIRECTORY / "month" / f"{name}.nc")
        for name in ("levels", "surface", "waves")
    )
    cube = xr.merge([levels, surface, waves.interp_like(surface)])
    vapor = convert_relative_humidity(cube["r"], cube["t"])
    cube["n"] = compute_refractivity(cube["pressure_level"], cube["t"], vapor)
    cube["height"] = cube["z"] / GRAVITY
    cube["gradient"] = cube["n"].diff("pressure_level") / cube["height"].diff("pressure_level")
    return f"{len(cube)} variables, {cube.nbytes / 1e6:,.0f} MB in memory"


def measure_year():
    from seaken.environment.cube import open_cube
    from seaken.environment.features import feature_blocks

    shapes = [block.shape for _, block in feature_blocks(open_cube(STATION, DIRECTORY / "year"))]
    return f"{sum(shape[0] for shape in shapes):,} hours of {shapes[0][1]} features streamed"


def measure_profiles():
    from seaken.environment.cube import open_cube
    from seaken.environment.profiles import m_profiles

    hour = open_cube(STATION, DIRECTORY / "month").isel(hour=0).load()
    return f"one hour on 256 heights: {measure_call(lambda: m_profiles(hour, np.arange(256) * 16))}"


def measure_terrain():
    from seaken.environment.cube import open_cube

    highest = open_cube(STATION, terrain=DIRECTORY / "terrain")["terrain_max"].values
    return f"statistics of {highest.size:,} cells"


def measure_coast():
    from seaken.geo.coastline import is_land

    lat, lon = np.linspace(36, 45, 1000)[:, None], np.linspace(3, 19, 1000)
    first = measure_call(lambda: is_land(lat[::10], lon[::10]), repeats=1)
    return f"first use {first}; then a million points {measure_call(lambda: is_land(lat, lon))}"


CASES = {
    "month": measure_month,
    "peer": measure_peer,
    "year": measure_year,
    "profiles": measure_profiles,
    "terrain": measure_terrain,
    "coast": measure_coast,
}
INPUT_WRITERS = {"month": write_month, "year": write_year, "terrain": write_terrain}


def run_in_subprocess(call):
    wall = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-c", f"from benchmarks.cube import *; {call}"])
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{call} failed")
    return Cost(time.perf_counter() - wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def main(names):
    for name, write in INPUT_WRITERS.items():
        if name in (*names, "month") and not (DIRECTORY / name).exists():
            run_in_subprocess(f"{write.__name__}(DIRECTORY / {name!r})")
    for name in names:
        print(f"{name}: {run_in_subprocess(f'print({CASES[name].__name__}())')}\n", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or list(CASES))
