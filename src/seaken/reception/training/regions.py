"""The paper's sub-regions: spatially constrained Ward clustering of the cells' label series."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.ndimage import distance_transform_edt

from seaken.geo.grid import Grid
from seaken.learning.dependencies import has_train_extra
from seaken.reception.training.dataset import Examples

REGION_COUNT = 6
MAX_CELL_HOURS = 5_000_000


def find_regions(examples: Examples, grid: Grid, count: int = REGION_COUNT) -> NDArray[np.int64]:
    """Return each cell's region, numbered by decreasing reception frequency.

    A cell's series is its label in each hour, or its mean where it has none. Long series are
    downsampled evenly. An unlabelled cell takes the series of the nearest labelled cell.
    """
    labelled = np.bincount(examples.cell, minlength=grid.size)
    frequency = np.bincount(examples.cell, examples.received, grid.size) / labelled.clip(1)
    hours = examples.hours
    hours = hours[:: -(-len(hours) * grid.size // MAX_CELL_HOURS)]
    kept = examples[np.isin(examples.hour, hours)]
    series = np.repeat(frequency[:, None], len(hours), axis=1)
    series[kept.cell, np.searchsorted(hours, kept.hour)] = kept.received
    unknown = (labelled == 0).reshape(grid.shape)
    nearest = distance_transform_edt(unknown, return_distances=False, return_indices=True)
    nearest = np.ravel_multi_index(tuple(nearest), grid.shape).ravel()

    count = min(count, int(np.count_nonzero(labelled)))
    if count < 2 or not has_train_extra():
        return np.zeros(grid.size, np.int64)
    from sklearn.cluster import AgglomerativeClustering

    ward = AgglomerativeClustering(count, connectivity=_build_connectivity(grid), linkage="ward")
    region = ward.fit_predict(series[nearest])
    means = np.bincount(region, frequency[nearest]) / np.bincount(region)
    return np.argsort(np.argsort(-means, kind="stable"))[region]


def _build_connectivity(grid: Grid) -> sparse.csr_matrix:
    lines = [sum(sparse.eye(size, k=step) for step in (-1, 0, 1)) for size in grid.shape]
    return sparse.kron(*lines, format="csr")
