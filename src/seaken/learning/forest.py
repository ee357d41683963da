"""Boosted trees as NumPy arrays, so that prediction does not import XGBoost."""

from typing import NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

BATCH_ROWS = 64


class Forest(NamedTuple):
    """The concatenated nodes of all trees. Both children of a leaf are the leaf itself."""

    roots: NDArray[np.int32]
    children: NDArray[np.int32]
    column: NDArray[np.uint8]
    value: NDArray[np.float32]
    """A leaf's output, or a split's threshold: inputs at or above it go to the right child."""

    def predict_margins(self, rows: NDArray[np.float32]) -> NDArray[np.float32]:
        """Return the sum of leaf values for each row."""
        rows = np.require(rows, np.float32, ["C", "W"])
        roots, children, column, value = (np.require(x, requirements=["C", "W"]) for x in self)
        return _sum_leaves(roots, children, column, value, rows)


@numba.njit(cache=True, nogil=True)
def _sum_leaves(
    roots: np.ndarray, children: np.ndarray, column: np.ndarray, value: np.ndarray, rows: np.ndarray
) -> np.ndarray:
    """Descend each tree with `BATCH_ROWS` rows in step, so that their memory accesses overlap."""
    margins, nodes = np.zeros(len(rows), np.float32), np.empty(BATCH_ROWS, np.uint32)
    for start in range(0, len(rows), BATCH_ROWS):
        batch = rows[start : start + BATCH_ROWS]
        for root in roots:
            nodes[:], has_moved = root, True
            while has_moved:
                has_moved = False
                for i in range(len(batch)):
                    node = nodes[i]
                    child = children[np.uint8(batch[i, column[node]] >= value[node]), node]
                    nodes[i], has_moved = child, has_moved | (child != node)
            for i in range(len(batch)):
                margins[start + i] += value[nodes[i]]
    return margins
