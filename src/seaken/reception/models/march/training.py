"""Training of `march` on whole hours, read from an on-disk cache."""

import logging
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import repeat
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from seaken.learning.device import move_to_network, select_device
from seaken.learning.fit import Schedule, run_training
from seaken.learning.run import FitOptions, History
from seaken.reception.models.calibration import Calibration, fit_calibration
from seaken.reception.models.march.inputs import (
    INDIRECT_INPUTS,
    Scaling,
    iter_input_blocks,
    list_input_names,
)
from seaken.reception.models.march.network import Ensemble, Tree
from seaken.reception.models.march.rings import build_rings
from seaken.reception.models.march.settings import Settings
from seaken.reception.models.march.static_features import (
    StaticFeatures,
    compute_static_inputs,
    compute_traffic,
)
from seaken.reception.models.recent_log import RECENT_INPUTS, draw_leads
from seaken.reception.training.dataset import Examples
from seaken.reception.training.feature_cache import FeatureCache, LazyBatches
from seaken.reception.training.job import TrainingData

log = logging.getLogger(__name__)

MIN_EPOCH_STEPS = 60
HOURS_FOR_SCALING = 200
MAX_VALIDATION_HOURS = 2000


class HourlyInputs:
    """The inputs of every labelled hour, on the subtree that leads to labelled cells."""

    def __init__(self, data: TrainingData, ring_growth: float) -> None:
        station, training, self.recent = data.station, data.training, data.recent
        self.names = list_input_names(station, data.cube)
        self.traffic = compute_traffic(training, station)
        if not any(name == "duct" or name.startswith("bending") for name in self.names):
            log.warning(
                "the weather has neither duct variables nor temperature and humidity on low "
                "pressure levels, so march cannot detect a duct"
            )
        self.target_cells = np.union1d(training.cell, data.validation.cell)
        rings = build_rings(station, self.target_cells, ring_growth)
        self.input_cells = input_cells = np.union1d(rings.from_cells.sources, self.target_cells)
        cells = np.arange(station.grid.size)
        static = StaticFeatures(compute_static_inputs(station, self.traffic), cells)
        self.tree = Tree.from_rings(rings, input_cells, self.target_cells, static)
        blocks = iter_input_blocks(station, data.cube.sel(hour=data.hours), self.names)
        self.cache = FeatureCache((hours, block.take(input_cells, 2)) for hours, block in blocks)
        sampled_hours = training.hours[:: len(training.hours) // HOURS_FOR_SCALING + 1]
        self.scaling = Scaling.from_samples(self.cache.read_hour(hour) for hour in sampled_hours)

    def build_batch(
        self, hours: Sequence[Examples], leads_h: Iterator[int] | None
    ) -> tuple[Any, ...]:
        """Return the arguments of `March.forward`, followed by the labels.

        `leads_h` yields the recent log's age for each hour, or is None for no recent inputs.
        """
        x = self.scaling(np.stack([self.cache.read_hour(item.hour[0]) for item in hours], 1))
        if leads_h is not None:
            recent = [self.recent.compute_inputs(item.hour[0], next(leads_h)) for item in hours]
            x = np.concatenate([x, np.stack([rows[self.input_cells] for rows in recent], 1)], 2)
        cell = np.searchsorted(self.target_cells, np.concatenate([item.cell for item in hours]))
        hour = np.repeat(np.arange(len(hours)), [len(item) for item in hours])
        received = np.concatenate([item.received for item in hours]).astype(np.float32)
        return torch.from_numpy(x), self.tree, *map(torch.from_numpy, (cell, hour, received))


def fit_ensemble(
    data: TrainingData, settings: Settings, options: FitOptions
) -> tuple[Ensemble, HourlyInputs, Calibration, History]:
    """Train one ensemble, with the recent inputs if `settings.recent`, and calibrate it."""
    if (key := ("march", settings.ring_growth)) not in data.input_cache:
        data.input_cache[key] = HourlyInputs(data, settings.ring_growth)
    inputs, training_hours = data.input_cache[key], list(data.training.group_by_hour())
    hours = data.validation.hours
    hours = hours[:: len(hours) // MAX_VALIDATION_HOURS + 1]
    validation_examples = data.validation[np.isin(data.validation.hour, hours)]
    validation_hours = list(validation_examples.group_by_hour())

    def build_batches(hours: list[Examples], leads_h: Iterator[int]) -> LazyBatches:
        build_batch = partial(inputs.build_batch, leads_h=leads_h if settings.recent else None)
        return LazyBatches(hours, settings.batch, build_batch)

    validation = build_batches(validation_hours, repeat(0))
    indirect = torch.tensor([name in INDIRECT_INPUTS for name in inputs.names])
    noise = torch.where(indirect, settings.noise, settings.local_noise)
    noise = torch.cat([noise, torch.zeros(len(RECENT_INPUTS) * settings.recent)])

    def draw_batches(rng: np.random.Generator) -> Iterator[tuple[Any, ...]]:
        repeats = -(-MIN_EPOCH_STEPS * settings.batch // len(training_hours))
        order = np.concatenate([rng.permutation(len(training_hours)) for _ in range(repeats)])
        leads_h = iter(draw_leads(rng, len(order), settings.recent_dropout))
        for x, *rest in build_batches([training_hours[i] for i in order], leads_h):
            shifts = noise * torch.randn(settings.members, *x.shape[1:])
            yield (x, shifts), *rest

    def compute_loss(ensemble: Ensemble, batch: tuple[Any, ...]) -> Tensor:
        x, *indices, received = batch
        if not ensemble.training:
            return binary_cross_entropy_with_logits(ensemble(x, *indices), received)
        x, shifts = x
        outputs = [net(x + shift, *indices) for net, shift in zip(ensemble, shifts, strict=True)]
        return binary_cross_entropy_with_logits(torch.cat(outputs), received.repeat(len(ensemble)))

    ensemble, history = run_training(
        lambda: Ensemble(len(noise), settings.width, len(inputs.traffic), settings.members),
        compute_loss,
        draw_batches,
        validation,
        Schedule(
            settings.epochs,
            settings.learning_rate,
            settings.weight_decay,
            cosine=True,
            keep_last=True,
            clip_norm=0.5,
        ),
        options,
        [
            *data.get_label_arrays(),
            data.recent.hour,
            data.recent.cell,
            *inputs.cache.get_fingerprint(),
        ],
    )
    ensemble.to(select_device(options.device))
    with torch.inference_mode():
        log_odds = [ensemble(*move_to_network(batch[:-1], ensemble)) for batch in validation]
    calibration = fit_calibration(torch.cat(log_odds).cpu().numpy(), validation_examples)
    return ensemble, inputs, calibration, history
