"""Training and calibrating the default model."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl
import torch
from numpy.random import Generator
from pydantic import BaseModel, Field, NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor, nn

from seaken.behavior.default.augment import SegmentSampler, augment_segments, compute_loss_weights
from seaken.behavior.default.graph import UNITS, Graph, build_graph
from seaken.behavior.default.model import GraphModel, Scaling, build_scaled_graph
from seaken.behavior.default.motion import LabelledMotion, Motion, sample_motion
from seaken.behavior.default.network import compute_log_odds, get_weight_shapes
from seaken.behavior.default.simulated import UNLABELLED, simulate_voyages
from seaken.behavior.model import CLASSES, Job
from seaken.errors import SeakenError
from seaken.learning.calibration import fit_temperature
from seaken.learning.fit import Schedule, run_training
from seaken.learning.run import History

BATCH_SEGMENTS = 128
LABEL_NOISE = 0.003
"""The assumed fraction of incorrect labels, which bounds the loss of any one report."""


class Settings(BaseModel, extra="forbid"):
    width: int = Field(32, ge=4, le=256)
    epochs: PositiveInt = 10
    steps_an_epoch: PositiveInt = 100
    learning_rate: PositiveFloat = 6e-3
    weight_decay: NonNegativeFloat = 0.02
    simulated_share: float = Field(0.25, ge=0, le=0.9)
    simulated_voyages: PositiveInt = 400


FINE_TUNING_SETTINGS = {"epochs": 8, "learning_rate": 5e-4}

Mixture = list[tuple[SegmentSampler, float]]
"""Samplers, each with its fraction of a batch."""


def train_graph_model(
    training: pl.DataFrame, validation: pl.DataFrame, job: Job
) -> tuple[GraphModel, History]:
    """Fit on labelled tracks mixed with simulated ones, then calibrate on `validation`.

    With a `source` column, each source is weighted by the square root of its vessel count.
    """
    pretrained = GraphModel.from_file(job.pretrained) if job.pretrained else None
    settings = Settings.model_validate(
        {**(FINE_TUNING_SETTINGS if pretrained else {}), **job.settings}
    )
    rng = np.random.default_rng(job.options.seed)
    real = _build_mixture(training, 1 - settings.simulated_share)
    if not real:
        raise SeakenError("there are no labelled reports to train on")
    voyages, labels = simulate_voyages(rng, settings.simulated_voyages)
    mixture = [*real, (SegmentSampler(voyages, labels, voyages.track), settings.simulated_share)]
    scaling = (
        pretrained.scaling if pretrained else _fit_scaling(_sample_segments(rng, mixture, 2000)[0])
    )

    def iter_batches(rng: Generator) -> Iterator[tuple[Tensor, ...]]:
        return (_sample_batch(rng, mixture, scaling) for _ in range(settings.steps_an_epoch))

    validation_mixture = _build_mixture(validation, 1)
    count = settings.steps_an_epoch // 8 + 8 if validation_mixture else 0
    val_batches = [_sample_batch(rng, validation_mixture, scaling) for _ in range(count)]
    schedule = Schedule(
        settings.epochs,
        settings.learning_rate,
        settings.weight_decay,
        cosine=True,
        patience=10,
        clip_norm=1.0,
    )
    network, history = run_training(
        lambda: _build_network(settings.width, pretrained),
        _compute_loss,
        iter_batches,
        val_batches,
        schedule,
        job.options,
        [training, validation],
    )
    weights = {name: weight.detach().numpy().copy() for name, weight in network.items()}
    return GraphModel(weights, scaling, _calibrate_temperature(network, val_batches)), history


def _build_mixture(tracks: pl.DataFrame, fraction: float) -> Mixture:
    samplers, sizes = [], []
    for source in tracks.partition_by("source") if "source" in tracks.columns else [tracks]:
        if source.is_empty():
            continue
        motion, is_sampled = sample_motion(source)
        labels = source["label"].fill_null(UNLABELLED).to_numpy()[is_sampled]
        if (labels != UNLABELLED).any():
            samplers.append(SegmentSampler(motion, labels, source["mmsi"].to_numpy()[is_sampled]))
            sizes.append(source["mmsi"].n_unique() ** 0.5)
    return [
        (sampler, fraction * size / sum(sizes))
        for sampler, size in zip(samplers, sizes, strict=True)
    ]


def _sample_segments(rng: Generator, mixture: Mixture, count: int) -> LabelledMotion:
    samples, offset = [], 0
    for sampler, fraction in mixture:
        segments, labels = sampler.sample_segments(rng, size := round(fraction * count))
        samples.append((*segments._replace(track=segments.track + offset), labels))
        offset += size
    *columns, labels = map(np.concatenate, zip(*samples, strict=True))
    return augment_segments(rng, Motion(*columns), labels)


def _sample_batch(rng: Generator, mixture: Mixture, scaling: Scaling) -> tuple[Tensor, ...]:
    """Return the `Graph` tensors, then the loss weights, (classes, reports), one-hot by label."""
    segments, labels = _sample_segments(rng, mixture, BATCH_SEGMENTS)
    graph = build_scaled_graph(segments, scaling)
    target = np.zeros((len(CLASSES), len(graph.node_index)), np.float32)
    target[labels, np.arange(len(labels))] = compute_loss_weights(segments, labels)
    return tuple(map(torch.from_numpy, (*graph, target)))


def _fit_scaling(segments: Motion) -> Scaling:
    graph = build_graph(segments)
    links = graph.link.swapaxes(0, 1)[:, graph.link_mask[:, 0] > 0]
    graph = graph._replace(link=links)
    return {
        kind: {
            "mean": getattr(graph, kind).mean(axis=1, dtype=float).round(3).tolist(),
            "scale": getattr(graph, kind).std(axis=1, dtype=float).clip(0.3).round(3).tolist(),
        }
        for kind in UNITS
    }


def _build_network(width: int, pretrained: GraphModel | None) -> nn.ParameterDict:
    if pretrained:
        weights = {name: torch.tensor(weight) for name, weight in pretrained.weights.items()}
    else:
        weights = {
            name: torch.randn(rows, inputs) * (0.1 if inputs == 1 else 0.6 / inputs**0.5)
            for name, (rows, inputs) in get_weight_shapes(width).items()
        }
    return nn.ParameterDict({name: nn.Parameter(weights[name]) for name in sorted(weights)})


def _compute_loss(network: Any, batch: tuple[Tensor, ...]) -> dict[str, Tensor]:
    """Return the weighted log loss under `LABEL_NOISE`."""
    *graph, target = batch
    underway, anchored = map(torch.sigmoid, compute_log_odds(network, Graph(*graph), torch))
    probabilities = torch.stack(
        [underway, (1 - underway) * anchored, (1 - underway) * (1 - anchored)]
    )
    metrics = {
        "loss": -(target * torch.lerp(probabilities, 1 - probabilities, LABEL_NOISE).log()).sum()
    }
    if not network.training:
        metrics["accuracy"] = target.gather(0, probabilities.argmax(0, keepdim=True)).sum()
    return metrics


@torch.no_grad()
def _calibrate_temperature(network: Any, val_batches: list[tuple[Tensor, ...]]) -> float:
    """Fit the temperature of anchored against moored on validation vessels.

    It is clipped to [1, 2]: a small, easy validation set does not justify sharper predictions.
    """
    if not val_batches:
        return 1.0
    odds = torch.cat(
        [compute_log_odds(network, Graph(*graph), torch)[1] for *graph, _ in val_batches]
    )
    _, anchored, moored = torch.cat([target for *_, target in val_batches], 1).numpy()
    if not (anchored.any() and moored.any()):
        return 1.0
    limit = -np.log(LABEL_NOISE)
    fitted = fit_temperature(odds.numpy().clip(-limit, limit), anchored > 0, anchored + moored)
    return round(min(max(fitted, 1.0), 2.0), 2)
