"""ERA5 variables of a simulated atmosphere, in the Climate Data Store's NetCDF layout."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import netCDF4
import numpy as np
from numpy.typing import NDArray

from seaken.environment.refractivity import (
    CURVATURE_N_PER_M,
    compute_dew_point_k,
    compute_relative_humidity,
)
from seaken.environment.variables import LEVELS_HPA, NO_DUCT, SINGLE_LEVEL, VARIABLES, WAVES
from seaken.geo.grid import Grid
from seaken.simulate.atmosphere import Atmosphere
from seaken.simulate.fields import Field

MODEL_LEVELS_M = (10 + 250 * (1.083 ** np.arange(31) - 1)).astype(np.float32)
"""Spaced like ERA5's model levels: 21 m apart at the surface, 200 m apart near 2.5 km."""
LEVELS = np.array(LEVELS_HPA, np.float32)
FILES = {
    "single-levels.nc": tuple(name for name in SINGLE_LEVEL if name not in WAVES),
    "waves.nc": WAVES,
    "pressure-levels.nc": ("t", "r"),
}


def compute_era5_variables(
    state: Atmosphere, land: NDArray[np.float32], hour: int
) -> dict[str, Field]:
    """Return one hour of the paper's variables by short name, shaped (cell) or (level, cell)."""
    wind = np.hypot(state.wind_east[hour], state.wind_north[hour])
    at_sea = np.where(land < 0.5, np.float32(1), np.float32(np.nan))
    wave_height = np.hypot(0.021 * wind**2, 0.3) * at_sea
    wave_direction = np.degrees(np.arctan2(-state.wind_east[hour], -state.wind_north[hour])) % 360
    _, temperature, vapor = state.compute_profile(hour, state.compute_level_heights_m(hour, LEVELS))
    return {
        "u10": state.wind_east[hour],
        "v10": state.wind_north[hour],
        "t2m": state.temperature_k[hour],
        "d2m": np.minimum(compute_dew_point_k(state.vapor_hpa[hour]), state.temperature_k[hour]),
        "sp": 100 * state.pressure_hpa[hour],
        "msl": 100 * state.pressure_hpa[hour],
        **compute_duct_variables(state.compute_m_profile(hour, MODEL_LEVELS_M), MODEL_LEVELS_M),
        "mwd": wave_direction * at_sea,
        "mwp": 2 + 3 * np.sqrt(wave_height),
        "hmax": 1.9 * wave_height,
        "swh": wave_height,
        "tp": state.rain_m[hour],
        "ptype": (state.rain_m[hour] > 0).astype(np.float32),
        "sst": state.sea_k[hour] * at_sea,
        "cvh": 0.4 * land,
        "cvl": 0.5 * land,
        "lai_hv": 3.0 * land,
        "lai_lv": 1.8 * land,
        "tvh": np.float32(19) * (land >= 0.5),  # interrupted forest
        "tvl": np.float32(1) * (land >= 0.5),  # crops
        "t": temperature.T,
        "r": np.minimum(compute_relative_humidity(vapor, temperature), 100).T,
    }


def compute_duct_variables(m: Field, heights_m: NDArray[np.float32]) -> dict[str, Field]:
    """Return ERA5's five duct variables for each M profile's lowest trapping layer; -1 if none.

    Gradients are minus dN/dz. A height of 0 means that the layer or duct reaches the surface.
    """
    lapse = CURVATURE_N_PER_M - np.diff(m) / np.diff(heights_m)
    ducted = np.flatnonzero((lapse > CURVATURE_N_PER_M).any(axis=1))
    variables = np.full((5, len(m)), NO_DUCT, np.float32)
    m, lapse, rows = m[ducted], lapse[ducted], np.arange(len(ducted))
    trapping, interval = lapse > CURVATURE_N_PER_M, np.arange(lapse.shape[1])
    base = trapping.argmax(axis=1)
    ended = ~trapping & (interval > base[:, None])
    top = np.where(ended.any(axis=1), ended.argmax(axis=1), len(interval))
    m_top = m[rows, top]

    below = (m[:, :-1] < m_top[:, None]) & (interval < base[:, None])
    floor = np.where(below, interval, 0).max(axis=1, initial=0)
    duct_base = heights_m[floor] + np.divide(
        m_top - m[rows, floor],
        CURVATURE_N_PER_M - lapse[rows, floor],
        out=-heights_m[floor],
        where=below.any(axis=1),
    )
    variables[:, ducted] = (
        duct_base,
        CURVATURE_N_PER_M + (m[rows, base] - m_top) / (heights_m[top] - heights_m[base]),
        lapse.max(axis=1, initial=0, where=trapping & (interval < top[:, None])),
        np.where(base > 0, heights_m[base], 0),
        heights_m[top],
    )
    return dict(zip(("dctb", "dndza", "dndzn", "tplb", "tplt"), variables, strict=True))


class Era5Files:
    """Open output files. Waves are on every second point, as on ERA5's 0.5 degree grid."""

    def __init__(self, files: dict[str, netCDF4.Dataset], grid: Grid) -> None:
        self._files, self._grid = files, grid

    def write_hours(self, first_hour: int, hours: list[dict[str, Field]]) -> None:
        for name, file in self._files.items():
            rows, columns, _, _ = _select_points(self._grid, name)
            cells = rows[:, None] * self._grid.columns + columns
            for variable in FILES[name]:
                values = np.stack([hour[variable] for hour in hours]).take(cells, axis=-1)
                file[variable][first_hour : first_hour + len(hours)] = values


@contextmanager
def create_era5_files(
    directory: Path, grid: Grid, start: datetime, hours: int
) -> Iterator[Era5Files]:
    directory.mkdir()
    with ExitStack() as stack:
        files = {
            name: stack.enter_context(netCDF4.Dataset(directory / name, "w")) for name in FILES
        }
        for name, file in files.items():
            _, _, lat, lon = _select_points(grid, name)
            seconds = int(start.timestamp()) + 3600 * np.arange(hours)
            _define_variables(file, FILES[name], seconds, lat, lon)
        yield Era5Files(files, grid)


class _Points(NamedTuple):
    rows: NDArray[np.int64]
    columns: NDArray[np.int64]
    lat: NDArray[np.floating]
    lon: NDArray[np.floating]


def _select_points(grid: Grid, file: str) -> _Points:
    """Return a file's grid rows (north first) and columns, with their coordinates."""
    step = 2 if FILES[file] is WAVES else 1

    def select_axis(first: int, count: int) -> NDArray[np.int64]:
        return np.arange(-(first % step), count + step - 1, step)

    rows = select_axis(grid.first_row, grid.rows)[::-1]
    columns = select_axis(grid.first_column, grid.columns)
    lat, lon = (grid.first_row + rows) * 0.25, (grid.first_column + columns) * 0.25
    return _Points(rows.clip(0, grid.rows - 1), columns.clip(0, grid.columns - 1), lat, lon)


def _define_variables(
    file: netCDF4.Dataset, names: tuple[str, ...], seconds: NDArray, lat: NDArray, lon: NDArray
) -> None:
    file.set_fill_off()
    file.setncatts({"Conventions": "CF-1.7", "source": "Simulated by seaken. Not real weather."})
    axes = {
        "valid_time": (seconds, "time", "seconds since 1970-01-01"),
        "pressure_level": (LEVELS.astype(float), "air_pressure", "hPa"),
        "latitude": (lat, "latitude", "degrees_north"),
        "longitude": (lon, "longitude", "degrees_east"),
    }
    if "t" not in names:
        del axes["pressure_level"]
    for name, (values, standard_name, units) in axes.items():
        file.createDimension(name, len(values))
        axis = file.createVariable(name, values.dtype, (name,))
        axis.setncatts({"standard_name": standard_name, "units": units})
        axis[:] = values
    file["valid_time"].calendar = "proleptic_gregorian"
    file.createVariable("number", "i8").assignValue(0)
    file.createVariable("expver", str, ("valid_time",))[:] = np.full(len(seconds), "0001", object)
    for name in names:
        variable = file.createVariable(name, "f4", tuple(axes), fill_value=np.float32(np.nan))
        variable.setncatts({"units": VARIABLES[name].units, "coordinates": "number expver"})
