"""Options and results of a training run. Importing this module does not import torch."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from seaken.errors import SeakenError


@dataclass(frozen=True)
class FitOptions:
    """Options of a training run, which stops when the first of its budgets is exhausted.

    Attributes:
        seed: Seed of the split, the initial weights and the batches.
        epochs: Maximum epochs; by default the model's own.
        steps: Maximum optimizer steps.
        seconds: Maximum wall time.
        cpu_seconds: Maximum CPU time.
        device: `cpu`, `gpu`, or `auto` for a GPU if one is available.
        checkpoints: Checkpoint directory. A run resumes from its own checkpoint there.
        keep_best: Number of best checkpoints to keep.
        progress: Whether to draw a progress bar when standard error is a terminal.
    """

    seed: int = 0
    epochs: int | None = None
    steps: int | None = None
    seconds: float | None = None
    cpu_seconds: float | None = None
    device: str = "auto"
    checkpoints: Path | None = None
    keep_best: int = 3
    progress: bool = False

    def __post_init__(self) -> None:
        for name in ("epochs", "steps", "seconds", "cpu_seconds"):
            if (budget := getattr(self, name)) is not None and not budget > 0:
                raise SeakenError(f"{name} must be above 0, not {budget}")
        if not 0 <= self.seed < 2**32:
            raise SeakenError(f"the seed must be from 0 to {2**32 - 1}, not {self.seed}")
        if self.device not in ("auto", "cpu", "gpu"):
            raise SeakenError(f"no device called {self.device!r}. Choose auto, cpu or gpu")


@dataclass(frozen=True)
class BaseJob:
    """A model to train, of either task."""

    model: str
    recipe: str = "default"
    settings: Mapping[str, Any] = field(default_factory=dict)
    """Hyperparameters that replace the model's own."""
    options: FitOptions = field(default_factory=FitOptions)


@dataclass
class History:
    """A fit's learning curves and cost."""

    curves: list[dict[str, float]] = field(default_factory=list)
    """One row per epoch: `epoch`, `step`, `training_loss` and the `validation_*` metrics."""
    steps: int = 0
    seconds: float = 0.0
    cpu_seconds: float = 0.0
    best_epoch: int = 0
    """The epoch whose weights were kept, from 1."""
    stopped: str = ""
    """The stop reason: `epochs`, `steps`, `seconds`, `cpu_seconds` or `patience`."""

    def __str__(self) -> str:
        summary = f"trained in {self.seconds:.1f} s"
        best = self.curves[self.best_epoch - 1] if self.curves else {}
        if "validation_loss" not in best:
            return summary
        kept = f"kept epoch {self.best_epoch} of {len(self.curves)}"
        return f"{summary}, {kept}, validation loss {best['validation_loss']:.4f}"
