"""Training and inference for the paper's networks and their ablations, under either recipe."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
import torch
from torch import Tensor, nn
from torch.nn import functional

from seaken.behavior.model import Job
from seaken.behavior.paper.amo_gcn import AmoGcn
from seaken.behavior.paper.gat import Gat
from seaken.behavior.paper.gat_lstm import GatLstm
from seaken.behavior.paper.gcn import Gcn
from seaken.behavior.paper.gcn_gat import GcnGat
from seaken.behavior.paper.lstm import Lstm
from seaken.behavior.paper.preprocessing import balance_classes, compute_paper_features
from seaken.behavior.paper.settings import RECIPE_SETTINGS, Settings
from seaken.behavior.window_features import compute_report_features
from seaken.behavior.window_model import WindowModel
from seaken.behavior.windows import (
    LabelledWindows,
    ReportArrays,
    WindowSampler,
    create_no_windows_error,
    downsample_tracks,
    find_labelled_windows,
    get_window_labels,
    to_report_arrays,
)
from seaken.learning.device import move_to_network, select_device
from seaken.learning.model_file import (
    ModelFile,
    catch_invalid_contents,
    get_network_arrays,
    load_network_arrays,
)
from seaken.learning.run import History

if TYPE_CHECKING:
    import optuna

NETWORKS: dict[str, Callable[[int, Settings], nn.Module]] = {
    "gcn": Gcn,
    "gat": Gat,
    "amo-gcn": AmoGcn,
    "gcn-gat": GcnGat,
    "gat-lstm": GatLstm,
    "lstm": Lstm,
    "amo-gcn-no-attention": partial(AmoGcn, attention=False),
    "amo-gcn-no-adjacency": partial(AmoGcn, adjacency=False),
}
FEATURES = {"paper": compute_paper_features, "default": compute_report_features}
FINE_TUNING_RATE_FACTOR = 0.2
PREDICTION_BATCH_SIZE = 64
"""Small enough for the activations to fit in the CPU cache."""
GPU_BATCH_SIZE = 4096
EPOCH_WINDOWS = 3200
"""Windows sampled per epoch under the default recipe."""

Batch = tuple[Tensor, Tensor]


@dataclass(frozen=True)
class FeatureScaler:
    """Computes a recipe's features and standardizes them with the training statistics."""

    recipe: str
    names: list[str]
    mean: list[float]
    scale: list[float]

    @classmethod
    def from_windows(cls, recipe: str, windows: ReportArrays) -> FeatureScaler:
        features = FEATURES[recipe](windows)
        mean = [float(values.mean()) for values in features.values()]
        scale = [float(values.std()) for values in features.values()]
        return cls(recipe, list(features), mean, [size if size > 1e-6 else 1.0 for size in scale])

    def __call__(self, windows: ReportArrays) -> Tensor:
        """Return a tensor of shape (features, nodes, windows)."""
        features = FEATURES[self.recipe](windows)
        scaled = [
            ((features[name] - mean) / scale).T
            for name, mean, scale in zip(self.names, self.mean, self.scale, strict=True)
        ]
        return torch.from_numpy(np.array(scaled, dtype=np.float32))

    def make_batches(self, windows: ReportArrays, labels: np.ndarray, size: int) -> list[Batch]:
        count = -(-len(labels) // size)
        nodes = (batch.contiguous() for batch in self(windows).tensor_split(count, dim=2))
        return list(zip(nodes, torch.from_numpy(labels).tensor_split(count), strict=True))


@dataclass
class PaperModel(WindowModel):
    name: str
    settings: Settings
    scaler: FeatureScaler
    network: nn.Module

    @torch.inference_mode()
    def classify_windows(self, windows: ReportArrays) -> np.ndarray:
        nodes = move_to_network(self.scaler(windows), self.network)
        batches = nodes.split(PREDICTION_BATCH_SIZE if nodes.is_cpu else GPU_BATCH_SIZE, dim=2)
        logits = torch.cat([self.network(batch.contiguous()) for batch in batches])
        return logits.softmax(1).cpu().numpy()

    def to_file(self) -> ModelFile:
        return ModelFile(
            "behavior",
            self.name,
            settings={"recipe": self.scaler.recipe, **self.settings.model_dump()},
            features=self.scaler.names,
            scaling={"mean": self.scaler.mean, "scale": self.scaler.scale},
            arrays=get_network_arrays(self.network),
        )


def restore_model(file: ModelFile) -> PaperModel:
    settings = dict(file.settings)
    scaler = FeatureScaler(settings.pop("recipe"), file.features, **file.scaling)
    # Files of format versions 1 and 2 may store a `layers` that these networks did not apply.
    if "lstm" in file.model:
        settings["layers"] = sum("weight_ih" in name for name in file.arrays)
    elif file.model == "gcn-gat":
        settings["layers"] = sum(name.endswith(".weight") for name in file.arrays) - 1
    network = NETWORKS[file.model](len(scaler.names), Settings(**settings))
    load_network_arrays(network.to(select_device()), file.arrays)
    return PaperModel(file.model, Settings(**settings), scaler, network)


def fit_model(
    training: pl.DataFrame, validation: pl.DataFrame, job: Job
) -> tuple[PaperModel, History]:
    """Train or fine-tune `job.model`.

    The paper recipe runs 200 epochs over one balanced set of windows, at a constant learning rate.
    The default recipe samples new windows for each epoch, with cosine decay.
    """
    from seaken.learning.fit import Schedule, run_training

    pretrained = restore_model(job.pretrained) if job.pretrained else None
    defaults = RECIPE_SETTINGS[job.recipe] | ({"layers": 1} if "lstm" in job.model else {})
    defaults = pretrained.settings.model_dump() if pretrained else defaults
    settings = Settings(**defaults | dict(job.settings))
    rates = (
        settings.learning_rate * (FINE_TUNING_RATE_FACTOR if pretrained else 1),
        settings.weight_decay,
    )
    if job.recipe == "paper":
        sample_windows = _create_balanced_sampler(training, job.options.seed)
        schedule = Schedule(200, *rates, decoupled_decay=False)
    else:
        sample_windows = partial(
            WindowSampler(downsample_tracks(training)).sample_windows, EPOCH_WINDOWS
        )
        schedule = Schedule(30, *rates, cosine=True, patience=15)
    rng = np.random.default_rng(job.options.seed)
    scaler = (
        pretrained.scaler
        if pretrained
        else FeatureScaler.from_windows(job.recipe, sample_windows(rng)[0])
    )

    def build_network() -> nn.Module:
        network = NETWORKS[job.model](len(scaler.names), settings)
        if job.pretrained:
            with catch_invalid_contents("the model to fine-tune"):
                load_network_arrays(network, job.pretrained.arrays)
        return network

    def iter_batches(rng: np.random.Generator) -> Iterator[Batch]:
        yield from scaler.make_batches(*sample_windows(rng), settings.batch_size)

    validation_batches = []
    if count := len(find_labelled_windows(validation := downsample_tracks(validation))):
        validation_windows = WindowSampler(validation).sample_windows(
            min(max(count, 256), EPOCH_WINDOWS), rng
        )
        validation_batches = scaler.make_batches(*validation_windows, settings.batch_size)
    network, history = run_training(
        build_network,
        _compute_loss,
        iter_batches,
        validation_batches,
        schedule,
        job.options,
        [training, validation],
    )
    network.to(select_device(job.options.device))
    return PaperModel(job.model, settings, scaler, network), history


def suggest_settings(trial: optuna.Trial, job: Job) -> dict[str, Any]:
    """Sample the search space of Section 3.2: rates, depth, attention heads and adjacency."""
    trial.suggest_float("learning_rate", 5e-4, 0.05, log=True)
    trial.suggest_float("dropout", 0, 0.7)
    trial.suggest_float("weight_decay", 1e-6, 0.1, log=True)
    if job.pretrained:
        return trial.params
    trial.suggest_categorical("hidden", [32, 64, 128])
    if "lstm" not in job.model and job.model != "gcn-gat":
        trial.suggest_int("layers", 1, 4)
    if "gat" in job.model:
        trial.suggest_categorical("heads", [1, 2, 4, 8])
    if job.model in ("amo-gcn", "amo-gcn-no-attention"):
        trial.suggest_float("one_step_weight", 0.02, 4, log=True)
        trial.suggest_float("two_step_weight", 0.02, 4, log=True)
    return trial.params


def _create_balanced_sampler(
    labelled: pl.DataFrame, seed: int
) -> Callable[[np.random.Generator], LabelledWindows]:
    """Return a function that reshuffles one fixed, class-balanced set of windows."""
    rows = find_labelled_windows(labelled)
    if not len(rows):
        raise create_no_windows_error()
    rows = rows[balance_classes(get_window_labels(labelled, rows), seed)]
    windows, labels = to_report_arrays(labelled).take_rows(rows), get_window_labels(labelled, rows)

    def shuffle_windows(rng: np.random.Generator) -> LabelledWindows:
        order = rng.permutation(len(labels))
        return LabelledWindows(windows.take_rows(order), labels[order])

    return shuffle_windows


def _compute_loss(network: nn.Module, batch: Batch) -> dict[str, Tensor]:
    logits, labels = network(batch[0]), batch[1]
    correct = logits.argmax(dim=1) == labels
    return {"loss": functional.cross_entropy(logits, labels), "accuracy": correct.float().mean()}
