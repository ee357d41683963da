"""Conversion of a trained XGBoost booster to the arrays of a shipped `Forest`."""

import json
from typing import Any

import numpy as np

from seaken.learning.forest import Forest


def export_forest(booster: Any, offset: float = 0.0) -> Forest:
    """Convert a booster with base margin 0 and no missing inputs, adding `offset` to its margin."""
    trees = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]["model"]["trees"]
    left, right, column, value = (
        np.concatenate([tree[name] for tree in trees])
        for name in ("left_children", "right_children", "split_indices", "split_conditions")
    )
    sizes = [len(tree["left_children"]) for tree in trees]
    roots = np.cumsum([0, *sizes[:-1]], dtype=np.int32)
    children = np.stack([left, right]) + roots.repeat(sizes)
    children = np.where(left < 0, np.arange(len(left)), children)
    value = value.astype(np.float32) + (left < 0) * np.float32(offset / len(trees))
    return Forest(roots, children.astype(np.int32), column.astype(np.uint8), value.astype("f4"))
