"""The feature cube: weather, refractivity, terrain and the antenna, on a station's grid."""

import functools
from collections.abc import Callable
from datetime import datetime
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray
from xarray.backends import BackendArray
from xarray.core import indexing

from seaken.environment.derived import Block, find_derivable_variables
from seaken.environment.terrain import STATISTICS, Terrain, compute_land_fraction, open_terrain
from seaken.environment.variables import Values
from seaken.errors import SeakenError
from seaken.files import PathLike
from seaken.geo.antenna import compute_gain_dbi
from seaken.geo.geodesy import compute_bearing_deg, compute_distance_km
from seaken.geo.station import Station, load_station
from seaken.tabular.times import parse_timestamp

if TYPE_CHECKING:
    from seaken.environment.weather.reader import WeatherReader

_GRID_DIMENSIONS = ("lat", "lon")
_BLOCK_CELL_HOURS = 60_000
_MAX_CACHED_ARRAYS = 8


def open_cube(
    station: Station | PathLike,
    weather: PathLike | None = None,
    terrain: Terrain | PathLike | None = None,
    start: str | datetime | None = None,
    end: str | datetime | None = None,
) -> xr.Dataset:
    """Open the features of each grid cell and hour. Missing inputs are logged and omitted.

    Args:
        station: A station, or the path of a station file. It defines the grid.
        weather: An ERA5 or forecast file, or a directory of them.
        terrain: An SRTM or GeoTIFF file, a directory of them, or an open `Terrain`.
        start: The first hour is the one that contains this time.
        end: Exclusive upper bound on the start of each hour.

    Returns:
        A lazily loaded dataset over (hour, level, lat, lon); (lat, lon) without `weather`.
    """
    station = load_station(station)
    grid = station.grid
    static = _build_static_variables(station, open_terrain(terrain))
    cube = xr.Dataset(static, coords={"lat": grid.lat, "lon": grid.lon})
    if weather is None:
        return cube
    from seaken.environment.weather.reader import WeatherReader

    first, stop = _parse_datetime64(start), _parse_datetime64(end)
    if first is not None and stop is not None and stop <= first:
        raise SeakenError(f"end ({end}) is not after start ({start})")
    reader = WeatherReader(weather, grid, None if first is None else first.astype("M8[h]"), stop)
    cube = cube.assign_coords(hour=reader.hours.astype("M8[ns]"))
    if len(reader.levels):
        cube = cube.assign_coords(level=("level", reader.levels, {"units": "hPa"}))
    variables = _HourlyVariables(reader).build_variables()
    hourly = {name: v for name, v in variables.items() if name not in cube.variables}
    cube = cube.assign(hourly | {"has_weather": xr.Variable(_GRID_DIMENSIONS, reader.covered)})
    cube.set_close(reader.close)
    return cube


def _parse_datetime64(timestamp: str | datetime | None) -> np.datetime64 | None:
    if timestamp is None:
        return None
    return np.datetime64(parse_timestamp(timestamp).replace(tzinfo=None), "s")


def _build_static_variables(station: Station, terrain: Terrain) -> dict[str, xr.Variable]:
    grid = station.grid
    path = station.lat, station.lon, grid.lat[:, None], grid.lon
    formulas: dict[str, Callable[[], NDArray[Any]]] = {
        "distance_km": lambda: compute_distance_km(*path),
        "bearing_deg": lambda: compute_bearing_deg(*path),
        "gain_dbi": lambda: compute_gain_dbi(station, compute_bearing_deg(*path)),
        "land_fraction": lambda: compute_land_fraction(grid),
    }
    if terrain.has_heights:
        statistics = functools.cache(lambda: terrain.compute_statistics(grid))
        formulas |= {n: functools.partial(lambda key: statistics()[key], n) for n in STATISTICS}
    readers = {n: functools.partial(_select_rows, functools.cache(f)) for n, f in formulas.items()}
    return {n: _build_lazy_variable(_GRID_DIMENSIONS, grid.shape, r) for n, r in readers.items()}


def _select_rows(plane: Callable[[], NDArray[Any]], rows: NDArray[np.intp]) -> Values:
    return plane()[rows]


class _HourlyVariables:
    """Stored and derived weather variables. The latest arrays are cached for the formulas."""

    def __init__(self, reader: WeatherReader) -> None:
        self._reader = reader
        self._derived = find_derivable_variables(reader.names, len(reader.levels))
        self._cache: dict[tuple[str, bytes], Values] = {}

    def build_variables(self) -> dict[str, xr.Variable]:
        reader = self._reader
        layouts = {n: (reader.get_units(n), reader.is_on_levels(n)) for n in reader.names}
        layouts |= {name: (item.units, item.on_levels) for name, item in self._derived.items()}
        return {name: self._build_variable(name, *layout) for name, layout in layouts.items()}

    def _build_variable(self, name: str, units: str, on_levels: bool) -> xr.Variable:
        vertical = {"level": len(self._reader.levels)} if on_levels else {}
        return _build_lazy_variable(
            ("hour", *vertical, *_GRID_DIMENSIONS),
            (len(self._reader.hours), *vertical.values(), *self._reader.covered.shape),
            functools.partial(self._get_values, name),
            {"units": units},
        )

    def _get_values(self, name: str, rows: NDArray[np.intp]) -> Values:
        reader, key = self._reader, (name, rows.tobytes())
        if (values := self._cache.get(key)) is None:
            if name in self._derived:
                pressure = reader.levels.astype(np.float32)[:, None, None]
                block = Block(lambda other: self._get_values(other, rows), reader.names, pressure)
                values = self._derived[name].formula(block)
            else:
                values = reader.read_variable(name, reader.hours[rows])
            self._cache = dict([*self._cache.items(), (key, values)][-_MAX_CACHED_ARRAYS:])
        return values


def _build_lazy_variable(
    dimensions: tuple[str, ...],
    shape: tuple[int, ...],
    read: Callable[[NDArray[np.intp]], Values],
    attributes: dict[str, str] | None = None,
) -> xr.Variable:
    array = indexing.LazilyIndexedArray(_LazyRowArray(shape, read))
    return xr.Variable(dimensions, array, attributes)


class _LazyRowArray(BackendArray):
    """An array computed in blocks of rows, so that a long read allocates little but its result."""

    def __init__(self, shape: tuple[int, ...], read: Callable[[NDArray[np.intp]], Values]) -> None:
        self.shape, self.dtype, self._read_rows = shape, np.dtype(np.float32), read

    def __deepcopy__(self, memo: dict[int, object]) -> _LazyRowArray:
        """Return `self`: the array is immutable, and its open files cannot be copied."""
        return self

    def __getitem__(self, key: indexing.ExplicitIndexer) -> Values:
        return indexing.explicit_indexing_adapter(
            key, self.shape, indexing.IndexingSupport.OUTER, self._read_selection
        )

    def _read_selection(self, key: tuple[Any, ...]) -> Values:
        indices = [np.arange(size)[k] for size, k in zip(self.shape, key, strict=True)]
        result = np.empty([index.size for index in indices], np.float32)
        step = max(1, _BLOCK_CELL_HOURS // (self.shape[-2] * self.shape[-1]))
        for first in range(0, len(result), step):
            block = self._read_rows(np.atleast_1d(indices[0])[first : first + step])
            for axis, index in enumerate(indices[1:], 1):
                if not np.array_equal(index, np.arange(self.shape[axis])):
                    block = block.take(np.atleast_1d(index), axis)
            result[first : first + step] = block
        return result.reshape([index.size for index in indices if index.ndim])
