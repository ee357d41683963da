"""`march` as a reception model."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np
import polars as pl
import torch

from seaken.errors import SeakenError
from seaken.geo.station import Station
from seaken.learning.device import move_to_network, select_device
from seaken.learning.model_file import ModelFile, get_network_arrays, load_network_arrays
from seaken.learning.run import History
from seaken.reception.models.base import Maps
from seaken.reception.models.calibration import Calibration
from seaken.reception.models.march.inputs import Scaling, iter_input_blocks
from seaken.reception.models.march.network import Ensemble, Tree
from seaken.reception.models.march.rings import build_rings
from seaken.reception.models.march.settings import Settings
from seaken.reception.models.march.static_features import StaticFeatures, compute_static_inputs
from seaken.reception.models.recent_log import RECENT_INPUTS, RecentLog
from seaken.reception.models.station_signature import (
    StationSignature,
    build_signature,
    check_signature,
    require_weather,
)
from seaken.reception.training.feature_cache import Values
from seaken.reception.training.job import Job, TrainingData, parse_settings

if TYPE_CHECKING:
    import xarray as xr

    from seaken.environment.terrain import Terrain

CELL_HOURS_PER_BATCH = 20_000
RECENT_PREFIX = "recent."
"""Of the array names of the ensemble that uses the recent log."""


class CalibratedEnsemble(NamedTuple):
    ensemble: Ensemble
    calibration: Calibration

    @torch.inference_mode()
    def predict_maps(self, inputs: Values, tree: Tree) -> Values:
        """Map scaled inputs, shaped (cell, hour, input), to probabilities (hour, cell)."""
        x = move_to_network(torch.from_numpy(inputs), self.ensemble)
        cell_count, hour_count, _ = inputs.shape
        pairs = torch.arange(cell_count * hour_count, device=x.device)
        log_odds = self.ensemble(x, tree, pairs // hour_count, pairs % hour_count)
        return self.calibration.to_probability(log_odds.view(cell_count, -1).T.cpu().numpy())


@dataclass(frozen=True)
class MarchModel:
    """One ensemble for weather alone, and one for hours that the station's recent log precedes."""

    name: ClassVar[str] = "march"
    uses_weather: ClassVar[bool] = True

    weather_ensemble: CalibratedEnsemble
    recent_ensemble: CalibratedEnsemble | None
    settings: Settings
    inputs: list[str]
    scaling: Scaling
    traffic: Values
    signature: StationSignature
    recent: RecentLog | None = None

    @property
    def uses_recent(self) -> bool:
        return self.recent_ensemble is not None

    def with_recent(self, station: Station, reports: pl.DataFrame) -> MarchModel:
        """Return the model that also uses the `reports` received before each hour."""
        return self.with_recent_log(RecentLog.from_reports(station, reports))

    def with_recent_log(self, recent: RecentLog) -> MarchModel:
        if not self.uses_recent:
            raise SeakenError("this march model has no inputs for --recent. Train it again")
        return replace(self, recent=recent)

    def predict(
        self, station: Station, terrain: Terrain | None, cube: xr.Dataset | None
    ) -> Iterator[Maps]:
        predict_block, cube = self.build_predictor(station), require_weather(self.name, cube)
        for hours, block in iter_input_blocks(station, cube, self.inputs):
            yield predict_block(hours, block)

    def build_predictor(self, station: Station) -> Callable[[np.ndarray, Values], Maps]:
        """Return a function from hours and their inputs, shaped (hour, input, cell), to maps."""
        grid, cells = station.grid, np.arange(station.grid.size)
        training_cells = check_signature(self.signature, station)
        inputs = compute_static_inputs(station, self.traffic[training_cells])
        rings = build_rings(station, cells, self.settings.ring_growth)
        tree = Tree.from_rings(rings, cells, cells, StaticFeatures(inputs, training_cells))
        tree = move_to_network(tree, self.weather_ensemble.ensemble)

        def predict_batch(hours: np.ndarray, block: Values) -> Values:
            x = self.scaling(block.transpose(2, 0, 1))
            if self.recent is None or self.recent_ensemble is None:
                return self.weather_ensemble.predict_maps(x, tree)
            recent = np.stack([self.recent.compute_inputs(hour) for hour in hours], 1)
            maps = self.recent_ensemble.predict_maps(np.concatenate([x, recent], 2), tree)
            if (has_no_log := ~recent[0].any(1)).any():
                maps[has_no_log] = self.weather_ensemble.predict_maps(x[:, has_no_log], tree)
            return maps

        def predict_block(hours: np.ndarray, block: Values) -> Maps:
            batch_count = min(len(block), -(-len(block) * grid.size // CELL_HOURS_PER_BATCH))
            batches = np.array_split(hours, batch_count), np.array_split(block, batch_count)
            maps = np.concatenate(list(map(predict_batch, *batches, strict=True)))
            return maps.reshape(-1, *grid.shape)

        return predict_block

    def to_file(self) -> ModelFile:
        settings: dict[str, Any] = {"site": self.signature, "network": self.settings.model_dump()}
        arrays = {"traffic": self.traffic}
        for prefix, item in (("", self.weather_ensemble), (RECENT_PREFIX, self.recent_ensemble)):
            if item is not None:
                settings[f"{prefix}calibration"] = item.calibration
                arrays |= {prefix + k: v for k, v in get_network_arrays(item.ensemble).items()}
        scaling = {name: values.tolist() for name, values in self.scaling._asdict().items()}
        return ModelFile("reception", self.name, settings, self.inputs, scaling, arrays=arrays)


def train_model(data: TrainingData, job: Job) -> tuple[MarchModel, History]:
    """Train both ensembles, with half of any time budget each. The curves are the first one's."""
    from seaken.reception.models.march.training import fit_ensemble  # Lightning imports slowly

    settings, options = parse_settings(Settings, job), job.options
    if settings.recent:
        seconds, cpu_seconds = (x and x / 2 for x in (options.seconds, options.cpu_seconds))
        options = replace(options, seconds=seconds, cpu_seconds=cpu_seconds)
    weather_settings = settings.model_copy(update={"recent": False})
    ensemble, inputs, calibration, history = fit_ensemble(data, weather_settings, options)
    weather_ensemble, recent_ensemble = CalibratedEnsemble(ensemble, calibration), None
    if settings.recent:
        ensemble, _, calibration, recent_history = fit_ensemble(data, settings, options)
        recent_ensemble = CalibratedEnsemble(ensemble, calibration)
        history.seconds += recent_history.seconds
        history.cpu_seconds += recent_history.cpu_seconds
    fields = inputs.names, inputs.scaling, inputs.traffic, build_signature(data.station)
    return MarchModel(weather_ensemble, recent_ensemble, settings, *fields), history


def load_model(file: ModelFile) -> MarchModel:
    file = _migrate_file(file)
    settings, traffic = Settings(**file.settings["network"]), file.arrays["traffic"]

    def load_ensemble(prefix: str, input_count: int) -> CalibratedEnsemble:
        ensemble = Ensemble(input_count, settings.width, len(traffic), settings.members)
        arrays = {name: file.arrays[prefix + name] for name in ensemble.state_dict()}
        load_network_arrays(ensemble.to(select_device()), arrays)
        return CalibratedEnsemble(ensemble, Calibration(*file.settings[f"{prefix}calibration"]))

    count = len(file.features)
    recent = load_ensemble(RECENT_PREFIX, count + len(RECENT_INPUTS)) if settings.recent else None
    scaling = Scaling(**{name: np.array(row, np.float32) for name, row in file.scaling.items()})
    fields = settings, file.features, scaling, traffic, file.settings["site"]
    return MarchModel(load_ensemble("", count), recent, *fields)


def _migrate_file(file: ModelFile) -> ModelFile:
    """Add what earlier format versions lack: offsets and `ring_growth` (1), and `recent` (1, 2)."""
    network = {"ring_growth": 0.06, "recent": False} | file.settings["network"]
    zeros = np.zeros_like(file.arrays["traffic"])
    offsets = {f"{member}.offsets": zeros for member in range(network["members"])}
    settings = file.settings | {"network": network}
    return replace(file, settings=settings, arrays=offsets | file.arrays)


def suggest_settings(trial: Any, job: Job) -> dict[str, Any]:
    return {
        "width": trial.suggest_categorical("width", [16, 24, 32]),
        "learning_rate": trial.suggest_float("learning_rate", 2e-3, 2e-2, log=True),
        "weight_decay": trial.suggest_float("weight_decay", 0.01, 1, log=True),
        "noise": trial.suggest_float("noise", 0, 3),
        "epochs": trial.suggest_int("epochs", 2, 10),
    }
