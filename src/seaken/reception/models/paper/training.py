"""Table 2's training protocol, on graphs extracted on demand from the feature cache."""

import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from seaken.geo.station import Station
from seaken.learning.device import select_device
from seaken.learning.fit import Schedule, run_training
from seaken.learning.run import History
from seaken.reception.models.paper.cones import build_cones
from seaken.reception.models.paper.message_passing import Graphs
from seaken.reception.models.paper.sage_jk import SageJk
from seaken.reception.models.paper.sampling import BalancedSampler
from seaken.reception.models.paper.settings import Settings
from seaken.reception.training.dataset import Examples
from seaken.reception.training.feature_cache import FeatureCache, LazyBatches, Values
from seaken.reception.training.job import Job, TrainingData

VALIDATION_GRAPHS = 4096
PATIENCE = 10
ATTENTION_VARIANCE_WEIGHT = 1e-3
"""Without this penalty, Jumping Knowledge attends only to layer 1, and the rest never train."""


class MinMax(NamedTuple):
    low: Values
    high: Values

    def __call__(self, values: Values) -> Values:
        """Scale rows of features to [0, 1]. A constant feature maps to 0."""
        span = self.high - self.low
        return (values - self.low) * np.divide(1, span, np.zeros_like(span), where=span > 0)


class SubgraphExtractor(NamedTuple):
    """Builds batches of the examples' graphs from the feature cache."""

    station: Station
    cache: FeatureCache
    scale: MinMax
    settings: Settings

    def build_batch(self, examples: Examples, offsets: Values | None = None) -> tuple[Any, ...]:
        """Return node features, graphs, labels and log-odds offsets."""
        cones = build_cones(self.station, examples.cell, self.settings.aperture_deg)
        cells = np.split(cones.cell, cones.starts[1:-1])
        features = list(map(self.cache.read_hour, examples.hour, cells, strict=True))
        x = self.scale(np.concatenate(features))
        received = torch.from_numpy(examples.received.astype(np.float32))
        shift = torch.zeros_like(received) if offsets is None else torch.from_numpy(offsets)
        return torch.from_numpy(x), Graphs.from_cones(cones), received, shift

    def build_batches(self, examples: Examples) -> LazyBatches:
        return LazyBatches(examples, self.settings.batch, self.build_batch)


def fit_network(
    build_network: Callable[[], nn.Module],
    extractor: SubgraphExtractor,
    validation: Examples,
    data: TrainingData,
    job: Job,
) -> tuple[nn.Module, History]:
    """Train a network on class-balanced batches.

    Unlike `paper`, the default recipe uses a cosine schedule and the attention variance penalty,
    and corrects the loss for the balancing.
    """
    settings, as_published = extractor.settings, job.recipe == "paper"
    sampler = BalancedSampler(data.training, data.station.grid, settings.block)
    steps = min(settings.epoch_steps, -(-len(data.training) // settings.batch))

    def draw_batches(rng: np.random.Generator) -> Iterator[tuple[Any, ...]]:
        for _ in range(steps):
            examples, log_odds_shift = sampler.sample_batch(settings.batch, rng)
            yield extractor.build_batch(examples, None if as_published else log_odds_shift)

    schedule = Schedule(
        settings.epochs,
        settings.learning_rate,
        cosine=not as_published,
        patience=PATIENCE if as_published else None,
        clip_norm=None if as_published else 1.0,
        bfloat16=not as_published and _prefers_bfloat16(job.options.device),
    )
    variance_weight = 0 if as_published else ATTENTION_VARIANCE_WEIGHT
    loss = functools.partial(_compute_loss, variance_weight=variance_weight)
    batches = extractor.build_batches(validation)
    sources = [*data.get_label_arrays(), *extractor.cache.get_fingerprint()]
    return run_training(build_network, loss, draw_batches, batches, schedule, job.options, sources)


def _prefers_bfloat16(device: str) -> bool:
    """Return whether training runs on a CPU with bfloat16 instructions."""
    is_cpu = select_device(device).type == "cpu"
    return is_cpu and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def _compute_loss(
    network: nn.Module, batch: tuple[Any, ...], variance_weight: float
) -> dict[str, Tensor]:
    x, graphs, received, offsets = batch
    if torch.is_autocast_enabled(x.device.type):
        x = x.bfloat16()
    log_odds = network(x, graphs) + offsets
    loss = binary_cross_entropy_with_logits(log_odds, received)
    if network.training and isinstance(network, SageJk):
        loss = loss + variance_weight * network.attention_variance
    return {"loss": loss, "accuracy": ((log_odds > 0) == received).float().mean()}
