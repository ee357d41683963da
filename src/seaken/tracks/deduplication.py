"""Detection of duplicates of one transmission, as delivered by several stations or feeds."""

import numpy as np
from numpy.typing import NDArray

from seaken.ais.compilation import jit_kernel

SAME_STATION_S = 2.5
"""Below the shortest reporting interval of a stationary vessel."""
OTHER_STATION_S = 6.0
"""Allows for clock skew between stations, but is below a slow vessel's 10 s reporting interval."""
MOVING_S = 30.0
"""A moving vessel cannot report an identical position twice, so its window is longer."""
MOVING_KN = 1.0
LOOK_BACK_ROWS = 64


def find_originals(
    seconds: NDArray[np.float64],
    content: NDArray[np.uint64],
    station: NDArray[np.uint64],
    sog: NDArray[np.float64],
) -> NDArray[np.int64]:
    """Return, per report, the row of the first reception of its transmission (usually itself).

    Rows are sorted by MMSI and time. `content` hashes the transmitted fields, including the MMSI.
    """
    original = np.arange(len(seconds))
    _link_duplicates(seconds, content, station, sog, original)
    return original


@jit_kernel
def _link_duplicates(
    seconds: NDArray[np.float64],
    content: NDArray[np.uint64],
    station: NDArray[np.uint64],
    sog: NDArray[np.float64],
    original: NDArray[np.int64],
) -> None:
    for row in range(len(seconds)):
        for earlier in range(row - 1, max(row - LOOK_BACK_ROWS, 0) - 1, -1):
            if not 0 <= seconds[row] - seconds[earlier] <= MOVING_S:
                break
            if content[earlier] == content[row]:
                first = original[earlier]
                window = SAME_STATION_S if station[first] == station[row] else OTHER_STATION_S
                if seconds[row] - seconds[first] <= (MOVING_S if sog[row] >= MOVING_KN else window):
                    original[row] = first
                break
