"""The 0.25 degree grid, whose cells are centred on ERA5's points."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from seaken.errors import SeakenError
from seaken.geo.box import Box
from seaken.geo.geodesy import Numbers, Position, wrap_degrees

CELL_DEG = 0.25
CELLS_AROUND_EARTH = 1440
MAX_CELLS = 100_000


def get_cell_number(degrees: ArrayLike) -> NDArray[np.int64]:
    """Return a latitude or longitude in units of `CELL_DEG`, rounded to the nearest integer."""
    return np.floor(np.asarray(degrees) / CELL_DEG + 0.5).astype(np.int64)


@dataclass(frozen=True)
class Grid:
    """A block of cells. Flat cell indices run west to east, then south to north."""

    first_row: int
    first_column: int
    rows: int
    columns: int

    @classmethod
    def from_box(cls, box: Box) -> Self:
        """Return the grid of all cells that intersect `box`."""
        west = wrap_degrees(box.west)
        south, north, first, last = get_cell_number(
            [box.south, box.north, west, west + box.width_deg]
        )
        shape = int(north - south + 1), min(int(last - first + 1), CELLS_AROUND_EARTH)
        if math.prod(shape) > MAX_CELLS:
            raise SeakenError(
                f"the area contains {math.prod(shape):,} cells and the limit is {MAX_CELLS:,}. "
                "Specify a smaller area"
            )
        return cls(int(south), int(first), *shape)

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows, self.columns

    @property
    def size(self) -> int:
        return self.rows * self.columns

    @property
    def lat(self) -> NDArray[np.float64]:
        """Row centres, ascending."""
        return (self.first_row + np.arange(self.rows, dtype=np.float64)) * CELL_DEG

    @property
    def lon(self) -> NDArray[np.float64]:
        """Column centres, ascending; they exceed 180 on a grid that crosses the antimeridian."""
        return (self.first_column + np.arange(self.columns, dtype=np.float64)) * CELL_DEG

    def get_centres(self) -> Position[NDArray[np.float64]]:
        """Return every cell's centre by flat index, with longitudes in [-180, 180)."""
        lon = wrap_degrees(self.lon)
        return Position(np.repeat(self.lat, self.columns), np.tile(lon, self.rows))

    def locate_cells(self, lat: Numbers, lon: Numbers) -> NDArray[np.int64]:
        """Return the flat index of each point's cell, or -1 outside the grid."""
        row = get_cell_number(lat) - self.first_row
        column = (get_cell_number(lon) - self.first_column) % CELLS_AROUND_EARTH
        inside = (row >= 0) & (row < self.rows) & (column < self.columns)
        return np.where(inside, row * self.columns + column, -1)
