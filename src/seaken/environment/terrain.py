"""Ground heights from elevation files or, without them, from the coastline alone."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from seaken.environment.variables import Floats
from seaken.errors import SeakenError
from seaken.files import PathLike
from seaken.geo.coastline import is_land
from seaken.geo.grid import CELL_DEG, CELLS_AROUND_EARTH, Grid, get_cell_number

if TYPE_CHECKING:
    from seaken.environment.raster import Block

log = logging.getLogger(__name__)

STATISTICS = ("terrain_mean", "terrain_std", "terrain_min", "terrain_max")

_SUFFIXES = (".hgt", ".hgt.zip", ".hgt.gz", ".tif", ".tiff")
_SAMPLES_PER_CELL_SIDE = 10


class Terrain:
    """Heights above sea level. Points that no file covers are at 0 m."""

    def __init__(self, blocks: Sequence[Block] = ()) -> None:
        self._blocks = blocks
        self._warned = not blocks

    @property
    def has_heights(self) -> bool:
        return bool(self._blocks)

    def is_sea(self, lat: Floats | float, lon: Floats | float) -> NDArray[np.bool_]:
        """Return whether points are on the sea or a lake, according to the coastline."""
        return ~is_land(lat, lon)

    def interpolate_heights_m(self, lat: Floats | float, lon: Floats | float) -> Floats:
        """Return the heights at points. One call reads each block at most once."""
        lat, lon = np.broadcast_arrays(lat, lon)
        y, x, heights = lat.ravel(), lon.ravel(), np.full(lat.size, np.nan)
        for block, inside in self._locate_points(y, x):
            if (unknown := inside[np.isnan(heights[inside])]).size:
                heights[unknown] = block.interpolate_heights(y[unknown], x[unknown])
        self._warn_uncovered_land(y, x, np.isnan(heights))
        return np.nan_to_num(heights).reshape(lat.shape)

    def compute_statistics(self, grid: Grid) -> dict[str, Floats]:
        """Return the mean, standard deviation, minimum and maximum height in each cell.

        Water that no file covers counts as 0 m, since tile sets omit the open sea.
        """
        count, total, squares, low, high = self._compute_cell_moments(grid)
        lat, lon = _sample_cells(grid)
        covered = np.zeros(lat.shape, bool)
        for _, inside in self._locate_points(lat.ravel(), lon.ravel()):
            covered.flat[inside] = True
        self._warn_uncovered_land(lat.ravel(), lon.ravel(), ~covered.ravel())
        known, open_sea = covered.sum(-1), (~covered & ~is_land(lat, lon)).sum(-1)
        weight = np.where(open_sea, known / np.maximum(known + open_sea, 1), 1) / count.clip(1)
        mean, has_zero = total * weight, (open_sea > 0) | (count == 0)
        values = (
            mean,
            np.sqrt(np.maximum(squares * weight - mean**2, 0)),
            np.where(has_zero, np.minimum(low, 0), low),
            np.where(has_zero, np.maximum(high, 0), high),
        )
        return dict(zip(STATISTICS, values, strict=True))

    def _compute_cell_moments(self, grid: Grid) -> Floats:
        """Return each cell's pixel count, sum, sum of squares, minimum and maximum."""
        from seaken.environment.raster import read_heights

        moments = np.zeros((5, *grid.shape))
        moments[3], moments[4] = np.inf, -np.inf
        for block in self._blocks:
            lat, lon = block.compute_centres()
            rows = get_cell_number(lat) - grid.first_row
            columns = (get_cell_number(lon) - grid.first_column) % CELLS_AROUND_EARTH
            for row, row_slice in _iter_cell_slices(rows, grid.rows):
                for column, column_slice in _iter_cell_slices(columns, grid.columns):
                    pixels = read_heights(block)[row_slice, column_slice]
                    if (pixels := pixels[~np.isnan(pixels)].astype(float)).size:
                        cell = moments[:, row, column]
                        squares = np.einsum("i,i", pixels, pixels)
                        cell[:3] += np.array([pixels.size, pixels.sum(), squares])
                        cell[3:] = min(cell[3], pixels.min()), max(cell[4], pixels.max())
        return moments

    def _locate_points(self, lat: Floats, lon: Floats) -> Iterator[tuple[Block, NDArray[np.intp]]]:
        """Yield each block with the indices of the points inside it."""
        if not self._blocks:
            return
        order = np.argsort(lat)
        lat, lon = lat[order], lon[order] % 360
        for block in self._blocks:
            box = block.box
            band = slice(np.searchsorted(lat, box.south), np.searchsorted(lat, box.north, "right"))
            east = lon[band] - box.west % 360
            inside = ((east >= 0) & (east <= box.width_deg)) | (east <= box.width_deg - 360)
            yield block, order[band][inside]

    def _warn_uncovered_land(self, lat: Floats, lon: Floats, unknown: NDArray[np.bool_]) -> None:
        if not self._warned and (land := is_land(lat[unknown], lon[unknown])).any():
            self._warned = True
            log.warning(
                "the terrain files do not cover the land at %.2f, %.2f. Uncovered land is at 0 m",
                lat[unknown][land][0],
                lon[unknown][land][0],
            )


def open_terrain(path: Terrain | PathLike | None = None) -> Terrain:
    """Open an SRTM `.hgt` or GeoTIFF file, a directory of them, or, for None, flat terrain."""
    if isinstance(path, Terrain):
        return path
    if path is None:
        log.info("no terrain files: using the offline coastline, with all land flat at sea level")
        return Terrain()
    from seaken.environment.raster import list_blocks

    path = Path(path)
    if not path.exists():
        raise SeakenError(
            f"{path}: no such file or directory. To download terrain: seaken fetch terrain"
        )
    candidates = sorted(path.rglob("[!.]*")) if path.is_dir() else [path]
    if not (files := [file for file in candidates if file.name.lower().endswith(_SUFFIXES)]):
        raise SeakenError(f"{path}: no terrain files. Expected a suffix in {', '.join(_SUFFIXES)}")
    return Terrain([block for file in files for block in list_blocks(file)])


def compute_land_fraction(grid: Grid) -> Floats:
    """Return the fraction of each cell that is land, according to the coastline."""
    return is_land(*_sample_cells(grid)).mean(-1)


def _sample_cells(grid: Grid) -> tuple[Floats, Floats]:
    """Return evenly spaced points in each cell, shape (row, column, point)."""
    side = _SAMPLES_PER_CELL_SIDE
    offsets = ((np.arange(side) + 0.5) / side - 0.5) * CELL_DEG
    lat, lon = np.broadcast_arrays(
        np.clip(grid.lat[:, None, None] + np.repeat(offsets, side), -90, 90),
        grid.lon[:, None] + np.tile(offsets, side),
    )
    return lat, lon


def _iter_cell_slices(cells: NDArray[np.int64], limit: int) -> Iterator[tuple[int, slice]]:
    """Yield each cell index in [0, `limit`) with the slice of pixels inside that cell."""
    starts = [0, *np.flatnonzero(np.diff(cells)) + 1]
    for start, stop in zip(starts, [*starts[1:], len(cells)], strict=True):
        if 0 <= cells[start] < limit:
            yield int(cells[start]), slice(start, stop)
