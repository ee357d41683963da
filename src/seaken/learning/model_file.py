"""The model file format: safetensors arrays with JSON metadata.

Reading runs no code and needs no torch. The metadata is stored under the key `seaken`, and
includes a SHA-256 of itself and of the arrays.
"""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from seaken.errors import SeakenError
from seaken.files import PathLike, write_atomically

FORMAT_VERSION = 3
_METADATA_FIELDS = ("task", "model", "settings", "features", "scaling", "note")


@dataclass
class ModelFile:
    """A serialized model. All fields except `arrays` must be JSON values."""

    task: str
    """`behavior`, `reception` or `audit`."""
    model: str
    """The model's name within its task."""
    settings: dict[str, Any] = field(default_factory=dict)
    features: list[str] = field(default_factory=list)
    """The names of the inputs, in order."""
    scaling: dict[str, Any] = field(default_factory=dict)
    """How inputs are scaled, such as `{"mean": [...], "scale": [...]}`."""
    note: dict[str, Any] = field(default_factory=dict)
    """Provenance: the training data and options."""
    arrays: dict[str, np.ndarray] = field(default_factory=dict, repr=False)


def write_model_file(file: ModelFile, path: PathLike) -> None:
    """Write `file` atomically. The same model gives the same bytes."""
    arrays = {name: np.asarray(array, order="C") for name, array in file.arrays.items()}
    fields = {name: getattr(file, name) for name in _METADATA_FIELDS}
    metadata = json.loads(json.dumps({"format_version": FORMAT_VERSION, **fields}))
    metadata["sha256"] = _compute_digest(metadata, arrays)
    with write_atomically(path) as partial:
        partial.write_bytes(safetensors.numpy.save(arrays, {"seaken": json.dumps(metadata)}))


def read_model_file(path: PathLike, task: str) -> ModelFile:
    """Read a model of `task`, rejecting a foreign, corrupt or newer file."""
    if not Path(path).is_file():
        raise SeakenError(f"{path}: no such model file")
    try:
        with safetensors.safe_open(path, framework="np") as opened:
            metadata = json.loads((opened.metadata() or {})["seaken"])
            _check_version(metadata["format_version"], path)
            arrays = {name: opened.get_tensor(name) for name in opened.offset_keys()}
        digest = metadata.pop("sha256")
        file = ModelFile(**{name: metadata[name] for name in _METADATA_FIELDS}, arrays=arrays)
    except (safetensors.SafetensorError, KeyError, RecursionError, TypeError, ValueError) as error:
        raise SeakenError(
            f"{path}: not a seaken model file, or a damaged one. Make one with: seaken {task} train"
        ) from error
    if digest != _compute_digest(metadata, arrays):
        raise SeakenError(f"{path}: the model file is damaged (wrong checksum). Copy it again")
    if file.task != task:
        raise SeakenError(f"{path}: this is a {file.task} model, and a {task} model is needed")
    return file


@contextmanager
def catch_invalid_contents(path: PathLike) -> Iterator[None]:
    """Convert errors raised while restoring the model in `path` to a `SeakenError`."""
    try:
        yield
    except (LookupError, RuntimeError, TypeError, ValueError) as error:
        raise SeakenError(f"{path}: the file's contents do not fit the model it names") from error


def get_network_arrays(network: Any) -> dict[str, np.ndarray]:
    """Return a copy of a torch module's weights."""
    return {name: tensor.cpu().numpy().copy() for name, tensor in network.state_dict().items()}


def load_network_arrays(network: Any, arrays: dict[str, np.ndarray]) -> None:
    """Load the result of `get_network_arrays` into a torch module, and set evaluation mode."""
    import torch

    network.load_state_dict({name: torch.tensor(array) for name, array in arrays.items()})
    network.eval()


def serialize_booster(booster: Any) -> np.ndarray:
    """Return an XGBoost booster as UBJSON bytes."""
    return np.frombuffer(booster.save_raw("ubj"), dtype=np.uint8)


def deserialize_booster(array: np.ndarray) -> Any:
    import xgboost

    return xgboost.Booster(model_file=bytearray(array.tobytes()))


def _check_version(version: int, path: PathLike) -> None:
    if version > FORMAT_VERSION:
        raise SeakenError(
            f"{path}: the model file has format version {version}, and this seaken reads up to "
            f"version {FORMAT_VERSION}. Upgrade seaken"
        )


def _compute_digest(metadata: dict[str, Any], arrays: dict[str, np.ndarray]) -> str:
    digest = hashlib.sha256(json.dumps(metadata, sort_keys=True).encode())
    for name, array in sorted(arrays.items()):
        digest.update(json.dumps([name, array.dtype.str, array.shape]).encode())
        digest.update(array.tobytes())
    return digest.hexdigest()
