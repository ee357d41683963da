"""Storage of a `Forest` among the arrays of a model file."""

import numpy as np

from seaken.learning.forest import Forest


def get_forest_arrays(forest: Forest, prefix: str) -> dict[str, np.ndarray]:
    return {f"{prefix}.{name}": array for name, array in forest._asdict().items()}


def restore_forest(arrays: dict[str, np.ndarray], prefix: str, feature_count: int) -> Forest:
    """Restore and validate a forest, since compiled prediction does not check its indices."""
    forest = Forest(*(arrays[f"{prefix}.{name}"] for name in Forest._fields))
    node = np.arange(len(forest.value))
    is_valid = (
        tuple(array.dtype.str[1:] for array in forest) == ("i4", "i4", "u1", "f4")
        and tuple(array.shape for array in forest[1:]) == ((2, len(node)), node.shape, node.shape)
        and forest.roots.ndim == 1
        and np.isin(forest.roots, node).all()
        and ((node <= forest.children) & (forest.children < len(node))).all()
        and (forest.column < feature_count).all()
    )
    if not is_valid:
        raise ValueError(f"the arrays of {prefix} do not form a forest")
    return forest
