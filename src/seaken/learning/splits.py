"""Training, validation and test splits. Each returns a partition index for every example."""

from collections.abc import Sequence

import numpy as np

from seaken.errors import SeakenError

TRAINING, VALIDATION, TEST = 0, 1, 2


def split_at_random(
    strata: np.ndarray, ratios: Sequence[float] = (3, 1, 1), seed: int = 0
) -> np.ndarray:
    """Split each stratum, such as a class, at random in the proportions `ratios`."""
    random = np.random.default_rng(seed)
    partitions = np.zeros(len(strata), dtype=np.int64)
    for stratum in np.unique(strata):
        members = np.flatnonzero(strata == stratum)
        partitions[random.permutation(members)] = _assign_partitions(len(members), ratios)
    return partitions


def split_by_group(
    groups: np.ndarray, labels: np.ndarray, ratios: Sequence[float] = (3, 1, 1), seed: int = 0
) -> np.ndarray:
    """Split so that each group, such as a vessel, is in one partition. Equal `ratios` give folds.

    Classes are processed from the fewest groups to the most, and each group goes to the partition
    with the fewest examples of its class, so a rare class reaches as many partitions as possible.
    """
    random = np.random.default_rng(seed)
    names, group = np.unique(groups, return_inverse=True)
    classes, label = np.unique(labels, return_inverse=True)
    sizes = np.zeros((len(names), len(classes)))
    np.add.at(sizes, (group, label), 1)
    assigned_counts = np.zeros((len(ratios), len(classes)))
    partitions = np.full(len(names), -1)
    for class_index in np.argsort((sizes > 0).sum(axis=0), kind="stable"):
        unassigned = np.flatnonzero((sizes[:, class_index] > 0) & (partitions < 0))
        jittered_sizes = sizes[unassigned, class_index] * random.lognormal(0, 1, len(unassigned))
        for member in unassigned[np.argsort(-jittered_sizes)]:
            partitions[member] = np.argmin(assigned_counts[:, class_index] / ratios)
            assigned_counts[partitions[member]] += sizes[member]
    return partitions[group]


def split_by_days(
    times: np.ndarray, ratios: Sequence[float] = (3, 1, 1), seed: int = 0, block_days: int = 3
) -> np.ndarray:
    """Split by blocks of consecutive days, whose weather is correlated.

    Blocks shrink, down to one day, if `times` spans fewer than ten of them.
    """
    days, day = np.unique(times.astype("datetime64[D]"), return_inverse=True)
    if len(days) < len(ratios):
        raise SeakenError(
            f"a split by days needs data from at least {len(ratios)} days, and this has {len(days)}"
        )
    block = day // np.clip(len(days) // 10, 1, block_days)
    return split_at_random(np.zeros(block.max() + 1), ratios, seed)[block]


def _assign_partitions(count: int, ratios: Sequence[float]) -> np.ndarray:
    """Return `count` partition indices: one of each, then in the proportions `ratios`."""
    priorities = np.arange(count)[:, None] / np.asarray(ratios, dtype=float)
    return np.argsort(priorities.ravel(), kind="stable")[:count] % len(ratios)
