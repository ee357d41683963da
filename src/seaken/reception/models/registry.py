"""Reception models by name or by file. A model's module is imported only when it is used."""

from importlib import import_module
from pathlib import Path
from typing import cast

from seaken.errors import SeakenError
from seaken.files import PathLike
from seaken.learning.dependencies import require_geometric, require_train_extra
from seaken.learning.model_file import catch_invalid_contents, read_model_file
from seaken.reception.models.base import ReceptionModel
from seaken.reception.training.job import ModelModule

type ModelSource = PathLike | ReceptionModel
"""The name of a physics model, a model file, or a model."""

PHYSICS_MODELS = {
    "p2001": ("seaken.reception.models.p2001", "P2001Model"),
    "parabolic": ("seaken.reception.models.parabolic", "ParabolicModel"),
}
"""Models that need no training: the module and class of each."""

PAPER_NETWORKS = ("sage-jk", "gcn", "gat")

TRAINED_MODELS = {
    "march": "seaken.reception.models.march.model",
    **dict.fromkeys(PAPER_NETWORKS, "seaken.reception.models.paper.model"),
    **dict.fromkeys(("xgboost", "xgboost-informed"), "seaken.reception.models.trees"),
    "climatology": "seaken.reception.models.climatology",
}
"""Trained models: the `ModelModule` of each."""

CALIBRATED_MODEL = "calibrated"
"""The model that `reception calibrate` fits to a log; it is not trained on labels."""


def import_model_module(name: str) -> ModelModule:
    if name in PAPER_NETWORKS:
        require_geometric(name)
    elif name == "march":
        require_train_extra(name)
    return cast(ModelModule, import_module(TRAINED_MODELS[name]))


def open_model(model: ModelSource) -> ReceptionModel:
    """Resolve a name or file to a model that is ready to predict."""
    if isinstance(model, ReceptionModel):
        return model
    if isinstance(model, str) and model in PHYSICS_MODELS:
        module, name = PHYSICS_MODELS[model]
        return getattr(import_module(module), name)()
    path = Path(model)
    if not path.exists() and str(model) in TRAINED_MODELS:
        raise SeakenError(
            f"{model} must be trained first. Give the file made by: "
            f"seaken reception train LABELS --station FILE --model {model} -o MODEL"
        )
    if not path.exists() and str(model) == CALIBRATED_MODEL:
        raise SeakenError(
            f"{model} must be fitted first. Give the file made by: "
            "seaken reception calibrate AIS --station FILE -o MODEL"
        )
    if not path.exists():
        raise SeakenError(f"{model}: no such model file, nor one of: {', '.join(PHYSICS_MODELS)}")
    file = read_model_file(path, "reception")
    if file.model == CALIBRATED_MODEL:
        from seaken.reception.models.calibrated import load_model

        with catch_invalid_contents(path):
            return load_model(file)
    if file.model not in TRAINED_MODELS:
        raise SeakenError(f"{path}: this seaken has no model called {file.model!r}. Upgrade seaken")
    with catch_invalid_contents(path):
        return import_model_module(file.model).load_model(file)
