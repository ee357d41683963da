"""The training loop of every network, on Lightning.

Each epoch's random numbers depend only on the seed and the epoch number, so a resumed run ends
with the same weights as an uninterrupted one.
"""

import hashlib
import logging
import math
import signal
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

import lightning.pytorch as lightning
import numpy as np
import polars as pl
import torch
from lightning.pytorch.plugins.environments import LightningEnvironment
from lightning.pytorch.utilities.exceptions import SIGTERMException
from lightning_utilities import apply_to_collection
from rich.console import Console
from rich.progress import Progress
from torch import Tensor, nn

from seaken.errors import SeakenError
from seaken.files import write_atomically
from seaken.learning.run import FitOptions, History

log = logging.getLogger(__name__)

Loss = Callable[[Any, Any], Tensor | Mapping[str, Tensor]]
"""Maps a network and a batch to the mean loss, or to metrics that include `loss`."""
Batches = Callable[[np.random.Generator], Iterable[Any]]
"""One epoch's batches (tensors, or tuples or dicts of them), drawn with the generator given."""


@dataclass(frozen=True)
class Schedule:
    """A model's Adam hyperparameters and stopping rule."""

    epochs: int
    learning_rate: float
    weight_decay: float = 0.0
    decoupled_decay: bool = True
    """AdamW's decay, or else the L2 penalty of plain Adam."""
    cosine: bool = False
    """Warm up over 3% of the budget, then lower the rate along a half cosine."""
    patience: int | None = None
    """Stop after this many epochs with no better validation loss."""
    keep_last: bool = False
    """Keep the last epoch, for validation sets too small to rank epochs."""
    clip_norm: float | None = None
    bfloat16: bool = False


def run_training[Network: nn.Module](
    build_network: Callable[[], Network],
    compute_loss: Loss,
    draw_batches: Batches,
    validation: Sequence[Any],
    schedule: Schedule,
    options: FitOptions,
    data: Sequence[np.ndarray | pl.DataFrame] = (),
) -> tuple[Network, History]:
    """Train a network, and return it on the CPU in evaluation mode, with its history.

    The returned weights are those of the epoch with the least mean loss on the `validation`
    batches, or of the last epoch if there are none or `schedule.keep_last` is set.

    `data` is everything that the batches are drawn from. A checkpoint resumes only if it is equal.
    """
    if options.device == "gpu" and not (torch.cuda.is_available() or torch.mps.is_available()):
        raise SeakenError("torch finds no GPU here. Use --device cpu")
    with _suppress_lightning_output(), torch.random.fork_rng(devices=[]):
        torch.manual_seed(options.seed)
        network = build_network()
        task = _Task(network, compute_loss, draw_batches, validation, schedule, options, data)
        if not task.history.stopped:
            _run_trainer(task)
    network.cpu().load_state_dict(task.best_weights)
    return network.eval(), task.history


def _run_trainer(task: _Task) -> None:
    trainer = lightning.Trainer(
        accelerator=task.options.device,
        devices=1,
        precision="bf16-mixed" if task.schedule.bfloat16 else "32-true",
        max_epochs=-1,
        logger=False,
        plugins=[LightningEnvironment()],
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )
    try:
        with task.bar:
            trainer.fit(task, _Epochs(task.iter_epoch_batches))
    except SIGTERMException:
        raise SystemExit(128 + signal.SIGTERM) from None


class _Epochs:
    """An iterable that Lightning starts again at each epoch."""

    def __init__(self, epoch_batches: Callable[[], Iterator[Any]]) -> None:
        self.epoch_batches = epoch_batches

    def __iter__(self) -> Iterator[Any]:
        return self.epoch_batches()


class _Task(lightning.LightningModule):
    """A network with its data, budgets and training history."""

    def __init__(
        self,
        network: nn.Module,
        loss: Loss,
        batches: Batches,
        validation: Sequence[Any],
        schedule: Schedule,
        options: FitOptions,
        data: Sequence[np.ndarray | pl.DataFrame],
    ) -> None:
        super().__init__()
        self.network, self.loss, self.batches = network.train(), loss, batches
        self.validation, self.schedule, self.options = validation, schedule, options
        self.history = History()
        self.best_weights: dict[str, Tensor] = {}
        self.optimizer_state: dict[str, Any] | None = None
        self.losses: list[Tensor] = []
        console = Console(stderr=True)
        hidden = not (options.progress and console.is_terminal)
        self.bar = Progress(console=console, transient=True, disable=hidden)
        self.bar_task = self.bar.add_task("training", total=1)
        self.directory = options.checkpoints and Path(
            options.checkpoints
        ) / self._compute_fingerprint(data)
        if self.directory and (self.directory / "last.ckpt").exists():
            self._load_checkpoint(self.directory / "last.ckpt")

    def iter_epoch_batches(self) -> Iterator[Any]:
        random = np.random.default_rng([self.options.seed, len(self.history.curves)])
        torch.manual_seed(int(random.integers(2**63)))
        yield from self.batches(random)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        optimizer_type = torch.optim.AdamW if self.schedule.decoupled_decay else torch.optim.Adam
        self.optimizer = optimizer_type(
            self.network.parameters(),
            lr=self.schedule.learning_rate,
            weight_decay=self.schedule.weight_decay,
            fused=True,
        )
        if self.optimizer_state:
            self.optimizer.load_state_dict(self.optimizer_state)
        return self.optimizer

    def on_train_start(self) -> None:
        self.start_time = time.perf_counter() - self.history.seconds
        self.start_cpu_time = time.process_time() - self.history.cpu_seconds

    def training_step(self, batch: Any) -> Tensor:
        loss = self._compute_metrics(batch)["loss"]
        self.losses.append(loss.detach())
        return loss

    def on_before_optimizer_step(self, optimizer: torch.optim.Optimizer) -> None:
        self.history.steps += 1
        budget, used_fraction = self._get_budget_usage()
        if used_fraction >= 1 and budget != "epochs":
            self.history.stopped, self.trainer.should_stop = budget, True
        if self.schedule.cosine:
            warmup = min(1, max(used_fraction / 0.03, self.history.steps / 30))
            factor = warmup * (0.51 + 0.49 * math.cos(math.pi * min(used_fraction, 1)))
            optimizer.param_groups[0]["lr"] = self.schedule.learning_rate * factor
        if self.schedule.clip_norm:
            nn.utils.clip_grad_norm_(self.network.parameters(), self.schedule.clip_norm)
        if not self.bar.disable:
            self.bar.update(self.bar_task, completed=used_fraction)

    def on_train_epoch_end(self) -> None:
        if not self.losses:
            raise SeakenError("there is nothing to train on")
        history, epoch = self.history, len(self.history.curves) + 1
        row = {"epoch": epoch, "step": history.steps}
        losses = {
            "training_loss": torch.stack(self.losses).mean().item(),
            **self._compute_validation_metrics(),
        }
        if not math.isfinite(losses["training_loss"]):
            raise SeakenError(
                "training diverged: the loss is not a number. Lower the learning rate"
            )
        history.curves.append(row | losses)
        self.losses = []

        history.best_epoch = epoch if self.schedule.keep_last else self._rank_epochs()[0]
        if history.best_epoch == epoch:
            weights = self.network.state_dict()
            self.best_weights = {name: value.cpu().clone() for name, value in weights.items()}
        budget, used_fraction = self._get_budget_usage()
        if used_fraction >= 1:
            history.stopped = budget
        elif epoch - history.best_epoch >= (self.schedule.patience or math.inf):
            history.stopped = "patience"
        self.trainer.should_stop = bool(history.stopped)
        if self.directory:
            self._save_checkpoints(self.directory)
        summary = ", ".join(
            f"{name.replace('_', ' ')} {value:.4f}" for name, value in losses.items()
        )
        self.bar.update(self.bar_task, description=f"epoch {epoch}: {summary}")

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint.update(history=asdict(self.history), best_weights=self.best_weights)

    def _compute_metrics(self, batch: Any) -> Mapping[str, Tensor]:
        metrics = self.loss(self.network, batch)
        return {"loss": metrics} if isinstance(metrics, Tensor) else metrics

    @torch.no_grad()
    def _compute_validation_metrics(self) -> dict[str, float]:
        self.network.eval()
        rows = [
            self._compute_metrics(self.transfer_batch_to_device(batch, self.device, 0))
            for batch in self.validation
        ]
        self.network.train()
        return {
            f"validation_{name}": sum(float(row[name]) for row in rows) / len(rows)
            for name in (rows[0] if rows else ())
        }

    def _get_budget_usage(self) -> tuple[str, float]:
        """Return the name and used fraction of the budget that is closest to exhaustion."""
        history = self.history
        history.seconds = time.perf_counter() - self.start_time
        history.cpu_seconds = time.process_time() - self.start_cpu_time
        epoch_steps = history.curves[0]["step"] if history.curves else math.inf
        epochs = len(history.curves) + min(len(self.losses) / epoch_steps, 0.999)
        fractions = {"epochs": epochs / (self.options.epochs or self.schedule.epochs)}
        for name in ("steps", "seconds", "cpu_seconds"):
            fractions[name] = getattr(history, name) / (getattr(self.options, name) or math.inf)
        return max(fractions.items(), key=lambda item: item[1])

    def _rank_epochs(self) -> list[int]:
        """Epoch numbers, best first: by validation loss, or else the latest."""
        curves = self.history.curves
        losses = [row.get("validation_loss", -row["epoch"]) for row in curves]
        return [int(index) + 1 for index in np.argsort(losses, kind="stable")]

    def _save_checkpoints(self, directory: Path) -> None:
        best = {f"best-{epoch}.ckpt" for epoch in self._rank_epochs()[: self.options.keep_best]}
        for name in [*best & {f"best-{len(self.history.curves)}.ckpt"}, "last.ckpt"]:
            with write_atomically(directory / name) as partial:
                self.trainer.save_checkpoint(partial, weights_only=False)
        for path in directory.glob("best-*.ckpt"):
            if path.name not in best:
                path.unlink()

    def _load_checkpoint(self, path: Path) -> None:
        try:
            saved = torch.load(path, map_location="cpu", weights_only=True)
            self.load_state_dict(saved["state_dict"])
            self.optimizer_state = saved["optimizer_states"][0]
            self.history, self.best_weights = History(**saved["history"]), saved["best_weights"]
        except Exception as error:  # torch names no exception for a bad file
            raise SeakenError(f"{path}: a damaged checkpoint. Delete it to start again") from error
        log.info("resuming after epoch %d, from %s", len(self.history.curves), path)

    def _compute_fingerprint(self, data: Sequence[np.ndarray | pl.DataFrame]) -> str:
        """Return the checkpoint directory's name, which differs for other data or settings."""
        options = replace(self.options, checkpoints=None, progress=False, device="auto")
        digest = hashlib.sha256(repr((self.network, self.schedule, options)).encode())
        for item in data:
            array = item.hash_rows().to_numpy() if isinstance(item, pl.DataFrame) else item
            digest.update(array.tobytes())
        tensors = [
            self.network.state_dict(),
            *islice(self.iter_epoch_batches(), 2),
            *self.validation[:2],
        ]
        apply_to_collection(
            tensors,
            Tensor,
            lambda tensor: digest.update(tensor.detach().double().numpy().tobytes()),
        )
        return f"run-{digest.hexdigest()[:12]}"


@contextmanager
def _suppress_lightning_output() -> Iterator[None]:
    loggers = [logging.getLogger(f"lightning.{package}") for package in ("pytorch", "fabric")]
    levels = [logger.level for logger in loggers]
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module=r"lightning\.")
            for logger in loggers:
                logger.setLevel(logging.ERROR)
            yield
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)
