"""Algorithm 1: the graph from a vessel's cell to the receiver, within a cone."""

from typing import NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

from seaken.geo.station import Station

SLOTS = 9
"""A cell's Moore neighborhood, row by row. Slot `k` is opposite slot `8 - k`."""
SELF = 4


class Cones(NamedTuple):
    """Concatenated graphs. Each graph's nodes are in search order, the vessel's first."""

    starts: NDArray[np.int64]
    """The offset of each graph's first node, followed by the total node count."""
    cell: NDArray[np.int64]
    neighbors: NDArray[np.int64]
    """(node, slot): the node in that adjacent cell, or the node itself if there is none."""
    linked: NDArray[np.bool_]
    """(node, slot): whether there is an incoming edge from that neighbor."""

    def to_edge_index(self) -> NDArray[np.int64]:
        """Return PyTorch Geometric's `edge_index`, shaped (2, edge): sources, then targets."""
        return np.stack([self.neighbors[self.linked], np.nonzero(self.linked)[0]])


def build_cones(station: Station, vessel_cells: NDArray[np.int64], aperture_deg: float) -> Cones:
    """Build one graph per cell in `vessel_cells` by breadth-first search toward the receiver.

    Cells on the straight line always count as inside the cone; otherwise a third of the searches
    would end at their first step. `aperture_deg` is the cone's full angle.
    """
    grid = station.grid
    receiver = int(grid.locate_cells(station.lat, station.lon))
    lon_scale = np.cos(np.radians((grid.lat + grid.lat[receiver // grid.columns]) / 2))
    cosine = np.cos(np.radians(aperture_deg / 2))
    cells = np.asarray(vessel_cells, np.int64)
    return Cones(*_search_cones(cells, receiver, grid.columns, lon_scale, cosine))


@numba.njit(cache=True)
def _search_cones(
    vessel_cells: NDArray[np.int64],
    receiver: int,
    columns: int,
    lon_scale: NDArray[np.float64],
    cosine: float,
) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.int64], NDArray[np.bool_]]:
    rows = len(lon_scale)
    starts = np.zeros(len(vessel_cells) + 1, np.int64)
    expanded_stop = np.zeros(len(vessel_cells), np.int64)
    cell, node_index = np.empty(rows * columns, np.int64), np.full(rows * columns, -1)
    for graph, vessel_cell in enumerate(vessel_cells):
        head = first = starts[graph]
        if len(cell) < first + rows * columns:
            cell = np.concatenate((cell, np.empty_like(cell)))
        cell[first], node_index[vessel_cell], stop = vessel_cell, first, first + 1
        while head < stop and node_index[receiver] < first:
            for slot in range(SLOTS):
                other = _get_neighbor(cell[head], slot, rows, columns)
                is_new = other >= 0 and node_index[other] < first
                if is_new and _is_inside_cone(
                    other, vessel_cell, receiver, columns, lon_scale, cosine
                ):
                    cell[stop], node_index[other] = other, stop
                    stop += 1
            head += 1
        starts[graph + 1], expanded_stop[graph] = stop, head

    neighbors = np.empty((starts[-1], SLOTS), np.int64)
    linked = np.zeros((starts[-1], SLOTS), np.bool_)
    node_index[:] = -1
    for graph in range(len(vessel_cells)):
        for node in range(starts[graph], starts[graph + 1]):
            node_index[cell[node]] = node
        for node in range(starts[graph], starts[graph + 1]):
            for slot in range(SLOTS):
                other = _get_neighbor(cell[node], slot, rows, columns)
                in_graph = other >= 0 and node_index[other] >= starts[graph]
                neighbors[node, slot] = node_index[other] if in_graph else node
                is_edge = in_graph and slot != SELF and node_index[other] < expanded_stop[graph]
                linked[node, slot] = is_edge
    return starts, cell[: starts[-1]], neighbors, linked


@numba.njit(cache=True)
def _get_neighbor(cell: int, slot: int, rows: int, columns: int) -> int:
    row, column = cell // columns + slot // 3 - 1, cell % columns + slot % 3 - 1
    return row * columns + column if 0 <= row < rows and 0 <= column < columns else -1


@numba.njit(cache=True)
def _is_inside_cone(
    cell: int,
    vessel_cell: int,
    receiver: int,
    columns: int,
    lon_scale: NDArray[np.float64],
    cosine: float,
) -> bool:
    north, east = cell // columns - vessel_cell // columns, cell % columns - vessel_cell % columns
    to_north = receiver // columns - vessel_cell // columns
    to_east = receiver % columns - vessel_cell % columns
    off_line = abs(north * to_east - east * to_north) / max(abs(to_north), abs(to_east))
    if off_line <= 0.5 and north * to_north + east * to_east > 0:
        return True
    scale = lon_scale[vessel_cell // columns] ** 2
    along = north * to_north + scale * east * to_east
    lengths = (north**2 + scale * east**2) * (to_north**2 + scale * to_east**2)
    return along >= cosine * np.sqrt(lengths)
