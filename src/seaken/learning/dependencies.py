"""Checks for the optional libraries that train and run networks."""

import sys
from importlib.util import find_spec

from seaken.errors import SeakenError, build_extra_error

SUPPORTS_GEOMETRIC = sys.version_info < (3, 15)
"""Whether PyTorch Geometric works on this interpreter."""


def has_train_extra() -> bool:
    return all(map(find_spec, ("torch", "lightning", "optuna", "sklearn")))


def require_train_extra(purpose: str) -> None:
    """Raise an error with the install command, naming `purpose`, if the extra is absent."""
    if not has_train_extra():
        raise build_extra_error("train", purpose)


def require_geometric(model: str) -> None:
    """Raise an error if `model`, which uses PyTorch Geometric, cannot run here."""
    if not SUPPORTS_GEOMETRIC:
        raise SeakenError(
            f"{model} needs Python 3.14, because PyTorch Geometric does not work on 3.15 yet"
        )
    if not (has_train_extra() and find_spec("torch_geometric")):
        raise build_extra_error("train", model)
