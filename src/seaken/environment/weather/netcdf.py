"""NetCDF weather: the Climate Data Store's old and new layouts, and what cfgrib or CDO write."""

import functools
import itertools
import logging
import math
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import netCDF4
import numpy as np
from numpy.typing import NDArray

from seaken.environment.variables import Floats, Values, get_short_name
from seaken.environment.weather.field import (
    HOURS_PER_READ,
    SURFACE,
    Field,
    make_corrupt_file_error,
    make_ensemble_error,
    make_model_levels_error,
)
from seaken.errors import SeakenError

log = logging.getLogger(__name__)

MAGIC = (b"CDF\x01", b"CDF\x02", b"CDF\x05", b"\x89HDF")

_TIME = ("valid_time", "time", "hour")
_LEVEL = ("pressure_level", "level", "isobaricinhpa", "plev", "lev")
_MEMBER = {"number", "realization", "member"}


class _Axes(NamedTuple):
    """The name of the file's dimension for each axis, or None."""

    time: str | None
    level: str | None
    lat: str
    lon: str


class DatasetCache:
    """Keeps the most recently read file open, since its variables are read consecutively."""

    def __init__(self) -> None:
        self._key: tuple[Path, int] | None = None
        self._file: Any = None

    def open(self, path: Path) -> netCDF4.Dataset:
        key = path, os.getpid()  # a forked worker must not share its parent's file offset
        if key != self._key:
            self.close()
            self._file, self._key = netCDF4.Dataset(path), key
            self._file.set_auto_maskandscale(False)
        return self._file

    def close(self) -> None:
        if self._key:
            self._key = None
            self._file.close()


def read_netcdf_fields(path: Path, source: str, datasets: DatasetCache) -> list[Field]:
    """List the gridded variables of a file. Reading their values reopens it."""
    try:
        file = datasets.open(path)
        _check_product(file, source)
        data_bytes = sum(v.size * np.dtype(v.dtype).itemsize for v in file.variables.values())
        if file.data_model.startswith("NETCDF3") and data_bytes > path.stat().st_size:
            raise make_corrupt_file_error(source, "its variables exceed the file size")
        return list(_iter_fields(file, functools.partial(datasets.open, path), source))
    except (OSError, RuntimeError, UnicodeError) as error:
        raise make_corrupt_file_error(source, getattr(error, "strerror", error)) from None
    finally:
        datasets.close()


def _find_coordinate(file: netCDF4.Dataset, names: tuple[str, ...]) -> Any:
    by_lowercase_name = {name.lower(): variable for name, variable in file.variables.items()}
    return next((by_lowercase_name[name] for name in names if name in by_lowercase_name), None)


def _check_product(file: netCDF4.Dataset, source: str) -> None:
    level = _find_coordinate(file, _LEVEL)
    description = " ".join(str(getattr(level, key, "")) for key in ("long_name", "standard_name"))
    if any(word in description for word in ("model_level", "model level", "hybrid")) or (
        {"model_level", "hybrid"} & file.dimensions.keys()
    ):
        raise make_model_levels_error(source)
    if any(len(file.dimensions[name]) > 1 for name in _MEMBER & file.dimensions.keys()):
        raise make_ensemble_error(source)


def _iter_fields(file: netCDF4.Dataset, reopen: Callable[[], Any], source: str) -> Iterator[Field]:
    time, level = _find_coordinate(file, _TIME), _find_coordinate(file, _LEVEL)
    lat = _find_coordinate(file, ("latitude", "lat"))
    lon = _find_coordinate(file, ("longitude", "lon"))
    if lat is None or lon is None or lat.ndim != 1 or lon.ndim != 1 or time is None:
        raise SeakenError(
            f"{source}: weather needs a time and a grid of latitude by longitude, and this has: "
            f"{', '.join(file.dimensions)}. Download it again as gridded ERA5"
        )
    innermost = [(v.dimensions or [None])[-1] if v is not None else None for v in (time, level)]
    axes = _Axes(innermost[0], innermost[1], lat.dimensions[0], lon.dimensions[0])
    times, latitudes, longitudes = _read_times(time, source), _read_floats(lat), _read_floats(lon)
    for name, variable in file.variables.items():
        dimensions = set(variable.dimensions)
        if not {axes.lat, axes.lon} <= dimensions or np.dtype(variable.dtype).kind not in "fiu":
            continue
        extra = dimensions - {*axes, *time.dimensions, "expver"}
        if any(len(file.dimensions[d]) > 1 for d in extra) or (name == "tp" and time.ndim > 1):
            log.warning("%s: omitted %s with dimensions %s", source, name, variable.dimensions)
            continue
        for run in itertools.product(*map(range, time.shape[:-1])):
            fixed = dict(zip(time.dimensions, run, strict=False))
            steps = np.atleast_1d(times[run])
            yield Field(
                name=get_short_name(name),
                units=str(getattr(variable, "units", "")),
                source=source,
                times=steps,
                levels=_read_levels(level, variable),
                lat=latitudes,
                lon=longitudes,
                read=functools.partial(_read_block, reopen, source, name, axes, fixed),
                steps_per_read=_get_steps_per_read(variable, axes.time),
                issued=float(steps.min().astype(np.int64)) if run else math.inf,
            )


def _get_steps_per_read(variable: Any, time: str | None) -> int:
    chunked = time in variable.dimensions and isinstance(variable.chunking(), list)
    chunk: int = variable.chunking()[variable.dimensions.index(time)] if chunked else 1
    return chunk * max(1, HOURS_PER_READ // chunk)


def _read_floats(coordinate: Any) -> Floats:
    return np.atleast_1d(np.asarray(coordinate[...], float))


def _read_levels(level: Any, variable: Any) -> Floats:
    """Return levels in hPa. A scalar level coordinate does not apply to surface variables."""
    if level is None:
        return np.array([SURFACE])
    is_isobaric = getattr(variable, "GRIB_typeOfLevel", "isobaricInhPa") == "isobaricInhPa"
    if level.dimensions[0] in variable.dimensions if level.ndim else is_isobaric:
        is_pascal = str(getattr(level, "units", "")).lower() == "pa"
        return _read_floats(level) / (100 if is_pascal else 1)
    return np.array([SURFACE])


def _read_times(time: Any, source: str) -> NDArray[np.datetime64]:
    try:
        timestamps = netCDF4.num2date(
            time[...],
            time.units,
            getattr(time, "calendar", "standard"),
            only_use_cftime_datetimes=False,
            only_use_python_datetimes=True,
        )
    except (AttributeError, ValueError, TypeError, OverflowError) as error:
        raise SeakenError(f"{source}: its times cannot be read ({error})") from None
    return (np.asarray(timestamps, "M8[s]") + np.timedelta64(30, "s")).astype("M8[m]")


def _read_block(
    reopen: Callable[[], Any],
    source: str,
    name: str,
    axes: _Axes,
    fixed: dict[str, int],
    *window: slice,
) -> Values:
    """Read a block, preferring final values (expver 1) to preliminary ones."""
    indexers: dict[Any, slice | int] = {**dict(zip(axes, window, strict=True)), **fixed}
    try:
        file = reopen()
        variable = file[name]
        if file.data_model.startswith("NETCDF4"):
            variable.set_var_chunk_cache(0)  # blocks are cached after regridding
        versions = np.argsort(file["expver"][:]) if "expver" in variable.dimensions else [0]
        values, *others = (_unpack_values(variable, indexers | {"expver": v}) for v in versions)
    except (OSError, RuntimeError, UnicodeError) as error:
        raise make_corrupt_file_error(source, error) from None
    for other in others:
        values = np.where(np.isnan(values), other, values)
    present = [d for d in variable.dimensions if d in axes]
    ordered = values.transpose([present.index(d) for d in axes if d in present])
    return np.expand_dims(ordered, tuple(i for i, d in enumerate(axes) if d not in present))


def _unpack_values(variable: Any, indexers: dict[Any, Any]) -> Values:
    stored = variable[tuple(indexers.get(d, 0) for d in variable.dimensions)]
    attrs = {a: variable.getncattr(a) for a in variable.ncattrs() if not a.startswith("GRIB")}
    values = stored.astype(np.float32, copy=False)
    if "scale_factor" in attrs or "add_offset" in attrs:
        exact = stored * float(attrs.get("scale_factor", 1)) + float(attrs.get("add_offset", 0))
        values = exact.astype(np.float32)
    default_fill = netCDF4.default_fillvals[stored.dtype.str[1:]]
    for missing in {attrs.get("_FillValue", default_fill), attrs.get("missing_value", np.nan)}:
        if not np.isnan(missing):
            values[stored == missing] = np.nan
    return values
