"""Read weather files onto the station's grid, in blocks of hours."""

import functools
import logging
import math
import shutil
import tempfile
import threading
import weakref
from collections import defaultdict
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from seaken.environment.variables import TIME_INVARIANT, VARIABLES, Floats, Values, get_kind
from seaken.environment.weather.chunk_cache import ChunkCache
from seaken.environment.weather.coverage import Hours, find_common_coverage
from seaken.environment.weather.field import SURFACE, Field
from seaken.environment.weather.files import find_fields
from seaken.environment.weather.netcdf import DatasetCache
from seaken.environment.weather.regrid import Regridder
from seaken.errors import SeakenError
from seaken.files import PathLike
from seaken.geo.geodesy import wrap_degrees
from seaken.geo.grid import Grid

log = logging.getLogger(__name__)

_CHUNK_CELL_HOURS = 2_000_000

_FILE_LOCK = threading.Lock()
"""Neither HDF5 nor ecCodes is thread-safe."""


class WeatherReader:
    """The files at a path as one hourly series. Where fields overlap, the latest issue is used."""

    def __init__(
        self,
        path: PathLike,
        grid: Grid,
        start: np.datetime64 | None = None,
        end: np.datetime64 | None = None,
    ) -> None:
        temporary_directory = Path(tempfile.mkdtemp(prefix="seaken-"))
        weakref.finalize(self, shutil.rmtree, temporary_directory, ignore_errors=True)
        self._datasets, self._chunks = DatasetCache(), ChunkCache()
        weakref.finalize(self, self._chunks.clear)
        weakref.finalize(self, self._datasets.close)
        self._grid = grid
        self._regridders: dict[Field, Regridder] = {}
        self._fields: dict[str, list[Field]] = defaultdict(list)
        self._warned_names: set[str] = set()
        with _FILE_LOCK:
            self._index_fields(find_fields(path, temporary_directory, self._datasets), str(path))
        coverage = find_common_coverage(self._fields, start, end, str(path))
        self.hours, self.levels, self.names = coverage.hours, coverage.levels, coverage.names
        self._time_ranges = {
            name: np.array([(field.times.min(), field.times.max()) for field in fields]).T
            for name, fields in self._fields.items()
        }
        self.covered = self._compute_coverage_mask(coverage.required or self.names)
        if not self.covered.all():
            log.warning(
                "the weather covers %s of the area's %s cells, and the rest have none",
                f"{self.covered.sum():,}",
                f"{grid.size:,}",
            )

    def close(self) -> None:
        """Close the open files. A later read reopens them."""
        with _FILE_LOCK:
            self._datasets.close()
            self._chunks.clear()

    def is_on_levels(self, name: str) -> bool:
        return SURFACE not in self._fields[name][0].levels

    def get_units(self, name: str) -> str:
        return VARIABLES[name].units if name in VARIABLES else self._fields[name][0].units

    def read_variable(self, name: str, hours: Hours) -> Values:
        """Return a variable as (hour, lat, lon) or (hour, level, lat, lon)."""
        levels = self.levels if self.is_on_levels(name) else np.array([SURFACE])
        if name in TIME_INVARIANT:
            hours = self._find_stored_hours(name, hours)
        values = np.full((len(hours), len(levels), *self._grid.shape), np.nan, np.float32)
        started, done = np.zeros((2, *values.shape[:2]), bool)
        for field in self._find_overlapping_fields(name, hours):
            order = np.argsort(field.times, kind="stable")
            ranks = np.searchsorted(field.times, hours, sorter=order)
            steps = order[ranks.clip(max=len(order) - 1)]
            level_indices = np.flatnonzero(np.isin(levels, field.levels))
            pending = (field.times[steps] == hours) & ~done[:, level_indices].all(1)
            covered, length = self._regridders[field].covered, self._get_chunk_length(field)
            for chunk in np.unique(steps[pending] // length):
                rows = np.flatnonzero(pending & (steps // length == chunk))
                index = np.ix_(rows, level_indices)
                load = functools.partial(self._read_chunk, field, levels[level_indices], int(chunk))
                with _FILE_LOCK:
                    block = self._chunks.get_rows((field, chunk), load, steps[rows] % length)
                if started[index].any():
                    block = np.where(np.isnan(values[index]), block, values[index])
                values[index], started[index] = block, True
                done[index] |= covered[self.covered].all()
        self._warn_missing_values(name, hours, values)
        return values if self.is_on_levels(name) else values[:, 0]

    def _index_fields(self, fields: list[Field], source: str) -> None:
        """Index the fields that overlap the grid by name, in descending order of `issued`."""
        by_grid: dict[tuple[bytes, bytes], Regridder] = {}
        for field in sorted(fields, key=lambda field: field.issued)[::-1]:
            if not (field.times.size and field.lat.size and field.lon.size):
                continue
            if (key := (field.lat.tobytes(), field.lon.tobytes())) not in by_grid:
                by_grid[key] = Regridder(field.lat, field.lon, self._grid)
            if by_grid[key].covered.any():
                self._regridders[field] = by_grid[key]
                self._fields[field.name].append(field)
        if not self._fields:
            raise SeakenError(
                f"{source}: it covers {_format_extent(fields[0].lat, fields[0].lon)}, and none "
                f"of the station's area, {_format_extent(self._grid.lat, self._grid.lon)}"
            )

    def _find_overlapping_fields(self, name: str, hours: Hours) -> list[Field]:
        first, last = self._time_ranges[name]
        overlapping = np.flatnonzero((first <= hours.max()) & (last >= hours.min()))
        return [self._fields[name][index] for index in overlapping]

    def _compute_coverage_mask(self, names: list[str]) -> NDArray[np.bool_]:
        covered = np.ones(self._grid.shape, bool)
        for name in names:
            fields = self._find_overlapping_fields(name, self.hours) or self._fields[name]
            covered &= np.any([r.covered for r in {self._regridders[f] for f in fields}], axis=0)
        return covered

    def _find_stored_hours(self, name: str, hours: Hours) -> Hours:
        stored = np.sort(np.concatenate([field.times for field in self._fields[name]]))
        return stored[np.searchsorted(stored, hours).clip(max=len(stored) - 1)]

    def _get_chunk_length(self, field: Field) -> int:
        """Return the hours per read: one compressed chunk, or an equal division of a large one."""
        regrid = self._regridders[field]
        window_size = math.prod(
            a.window.stop - a.window.start for a in (regrid.rows, regrid.columns)
        )
        cell_hours = field.steps_per_read * max(window_size, self._grid.size)
        return math.ceil(field.steps_per_read / math.ceil(cell_hours / _CHUNK_CELL_HOURS))

    def _read_chunk(self, field: Field, levels: Floats, chunk_index: int) -> Values:
        regrid, length = self._regridders[field], self._get_chunk_length(field)
        level_indices = (field.levels == levels[:, None]).argmax(1)
        block = field.read(
            slice(chunk_index * length, (chunk_index + 1) * length),
            slice(level_indices.min(), level_indices.max() + 1),
            regrid.rows.window,
            regrid.columns.window,
        )
        if not np.array_equal(level_indices, level_indices.min() + np.arange(block.shape[1])):
            block = block[:, level_indices - level_indices.min()]
        if (conversion := field.conversion) != (1, 0):
            block = block * conversion[0] + conversion[1]
        return regrid(field.name, block)

    def _warn_missing_values(self, name: str, hours: Hours, values: Values) -> None:
        if name not in self._warned_names and get_kind(name) in ("smooth", "duct"):
            gaps = (np.isnan(values).any(1) & self.covered).any((1, 2))
            if gaps.any():
                self._warned_names.add(name)
                log.warning("%s has missing values, first at %s", name, hours[gaps][0])


def _format_extent(lat: Floats, lon: Floats) -> str:
    west, east = wrap_degrees(lon[[0, -1]])
    return f"latitudes {lat.min():g} to {lat.max():g} and longitudes {west:g} to {east:g}"
