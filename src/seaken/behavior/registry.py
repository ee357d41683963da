"""Lookup of behavior models by name or path. A model's libraries are imported on first use."""

import importlib
from pathlib import Path
from typing import Any, cast

from seaken.behavior.context.model import ContextModel
from seaken.behavior.model import BehaviorModel, ModelModule
from seaken.errors import SeakenError
from seaken.files import PathLike
from seaken.learning.dependencies import require_train_extra
from seaken.learning.model_file import (
    ModelFile,
    catch_invalid_contents,
    read_model_file,
    write_model_file,
)

SHIPPED_MODEL_PATH = Path(__file__).parent / "default" / "shipped.safetensors"

PAPER_NETWORKS = ("gcn", "gat", "amo-gcn", "gcn-gat", "gat-lstm")
ABLATIONS = ("lstm", "amo-gcn-no-attention", "amo-gcn-no-adjacency")

MODULES = {
    "default": "default",
    "xgboost": "baselines.trees",
    "rule": "baselines.rule",
    **dict.fromkeys(PAPER_NETWORKS + ABLATIONS, "paper.model"),
}


def import_model_module(name: str) -> ModelModule:
    """Import the module that fits and restores the model `name`."""
    if name not in MODULES:
        raise SeakenError(f"unknown behavior model {name!r}. Choose from: {', '.join(MODULES)}")
    if name in PAPER_NETWORKS + ABLATIONS:
        require_train_extra(name)
    return cast(ModelModule, importlib.import_module(f"seaken.behavior.{MODULES[name]}"))


def find_model_file(model: PathLike) -> ModelFile:
    """Return the model file for `default`, `shipped`, `rule` or a path."""
    if model in ("default", "shipped"):
        return read_model_file(SHIPPED_MODEL_PATH, "behavior")
    if model == "rule":
        return ModelFile("behavior", "rule")
    if not Path(model).exists():
        if model in MODULES:
            raise SeakenError(
                f"{model} has no pretrained weights. Run "
                f"`seaken behavior train AIS --model {model} -o FILE` and pass that file"
            )
        raise SeakenError(f"{model}: no such model file. Pass a path, `default` or `rule`")
    return read_model_file(model, "behavior")


def load_model(model: PathLike = "default") -> BehaviorModel:
    """Load a trained model by name or path."""
    file = find_model_file(model)
    with catch_invalid_contents(model):
        if file.model not in MODULES:
            raise SeakenError(f"{model}: unknown model type {file.model!r}. Upgrade seaken")
        if ContextModel.SETTINGS_KEY in file.settings:
            return ContextModel.from_file(file)
        return import_model_module(file.model).restore_model(file)


def save_model(model: BehaviorModel, path: PathLike, metadata: dict[str, Any]) -> None:
    """Write the model file, merging `metadata` about its training data into `note`."""
    file = model.to_file()
    file.note = file.note | metadata
    write_model_file(file, path)
