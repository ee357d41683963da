"""How well `m_profiles` reconstructs real ducts from the variables that ERA5 provides.

Each radiosonde ascent is reduced to its surface values, the 16 pressure levels and the variables
of its lowest trapping layer. These are exact here, so the figures exclude ERA5's own error.
"""

import io
import tarfile

import numpy as np
import xarray as xr

from benchmarks.measure import DATA
from seaken.environment.profiles import m_profiles
from seaken.environment.refractivity import (
    CURVATURE_N_PER_M,
    compute_modified_refractivity,
    compute_refractivity,
    compute_saturation_pressure_hpa,
)
from seaken.environment.variables import LEVELS_HPA

TOP_M = 2500


def read_soundings(top_m=TOP_M):
    """Return the pressure, height, temperature and vapour pressure of each ascent."""
    soundings = []
    with tarfile.open(DATA / "weather" / "soundings-us-coast.tar.gz") as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            rows = archive.extractfile(member).read().decode().split("%RAW%")[1].split("%END%")[0]
            table = np.loadtxt(io.StringIO(rows), delimiter=",")[:, :4]
            p, z, celsius, dew = table[(table > -900).all(1) & (table[:, 1] < top_m)].T
            soundings.append(
                (p, z, celsius + 273.15, compute_saturation_pressure_hpa(dew + 273.15))
            )
    return soundings


def make_cell(p, z, n, **layer):
    levels = np.array([level for level in LEVELS_HPA if p[-1] <= level <= p[0]], float)
    heights = np.interp(-np.log(levels), -np.log(p), z)
    on_levels = {"height_m": heights, "refractivity": np.interp(heights, z, n)}
    variables = {name: ("level", values) for name, values in on_levels.items()}
    cell = xr.Dataset(variables | layer | {"surface_refractivity": n[0], "terrain_mean": z[0]})
    return cell.assign_coords(level=levels).expand_dims(["lat", "lon"], (-2, -1))


def find_lowest_layer(z, m):
    """Return ERA5's duct variables, or None if no layer traps."""
    falling = np.diff(m) < 0
    if not (falling & (z[1:] < TOP_M)).any():
        return None
    base = falling.argmax()
    top = base + falling[base:].argmin()
    return {
        "duct": 1,
        "tplb": z[base] - z[0],
        "tplt": z[top] - z[0],
        "dctb": np.interp(m[top], m[: base + 1], z[: base + 1]) - z[0],
        "dndza": CURVATURE_N_PER_M + (m[base] - m[top]) / (z[top] - z[base]),
    }


def main():
    results = {"levels alone": [], "with the duct variables": []}
    for p, z, t, e in read_soundings(6000):
        n = compute_refractivity(p, t, e)
        m = compute_modified_refractivity(n, z)
        if (layer := find_lowest_layer(z, m)) is None:
            continue
        heights = np.arange(z[0], z[0] + layer["tplt"] + 200, 2.0)
        inside = (heights >= z[0] + layer["tplb"]) & (heights <= z[0] + layer["tplt"])
        for rows, known in zip(results.values(), ({}, layer), strict=True):
            reconstructed = m_profiles(make_cell(p, z, n, **known), heights)[0, 0]
            traps = (np.diff(reconstructed[inside]) < -1e-4).any()
            rows.append((traps, np.std(reconstructed - np.interp(heights, z, m))))
    for name, rows in results.items():
        traps, errors = np.transpose(rows)
        print(
            f"{name}: {traps.sum():.0f} of {len(rows)} layers trap; error of the profile's shape "
            f"{np.mean(errors):.2f} M-units on average, {errors.max():.2f} at worst"
        )


if __name__ == "__main__":
    main()
