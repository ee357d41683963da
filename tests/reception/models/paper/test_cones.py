from collections import deque

import numpy as np
import pytest

from seaken.geo.station import Station
from seaken.reception.models.paper.cones import build_cones
from tests.reception.ducts import STATION

ARCTIC = Station(
    id="n",
    lat=78,
    lon=5,
    antenna_height_m=30,
    area={"west": 2, "south": 77, "east": 8, "north": 79},
)


def run_algorithm_1(ship, receiver, inside, grid):
    """The paper's pseudocode, line by line."""
    seen, queue, edges = {ship}, deque([ship]), set()
    while queue and receiver not in seen:
        cell = queue.popleft()
        row, column = divmod(cell, grid.columns)
        for r in range(max(row - 1, 0), min(row + 2, grid.rows)):
            for c in range(max(column - 1, 0), min(column + 2, grid.columns)):
                if (other := r * grid.columns + c) != cell and other in inside:
                    edges.add((cell, other))
                    if other not in seen:
                        seen.add(other)
                        queue.append(other)
    return edges


@pytest.mark.parametrize("station", [STATION, ARCTIC])
@pytest.mark.parametrize("aperture", [1, 30, 120])
def test_cones_contain_the_receiver_and_match_algorithm_1(station, aperture):
    grid = station.grid
    receiver = int(grid.locate_cells(station.lat, station.lon))
    for ship in range(0, grid.size, 4):
        cones = build_cones(station, np.array([ship]), aperture)
        assert cones.cell[0] == ship
        assert receiver in cones.cell
        edges = set(map(tuple, cones.cell[cones.to_edge_index()].T))
        assert edges == run_algorithm_1(ship, receiver, set(cones.cell), grid)


def test_aperture_is_the_full_cone_angle():
    grid = STATION.grid
    ship = grid.locate_cells(STATION.lat, STATION.lon) + 7
    for aperture, first_column_with_neighbours in ((30, 5), (60, 3), (120, 1)):
        row, column = np.divmod(build_cones(STATION, np.array([ship]), aperture).cell, grid.columns)
        off_axis = column[row != ship // grid.columns]
        assert ship % grid.columns - off_axis.max() == first_column_with_neighbours
