"""The paper's networks as reception models."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from numpy.typing import NDArray

from seaken.environment.features import feature_blocks, feature_names
from seaken.geo.station import Station
from seaken.learning.device import move_to_network, select_device
from seaken.learning.model_file import ModelFile, get_network_arrays, load_network_arrays
from seaken.learning.run import History
from seaken.reception.models.base import Maps
from seaken.reception.models.calibration import IDENTITY_CALIBRATION, Calibration, fit_calibration
from seaken.reception.models.paper.cones import build_cones
from seaken.reception.models.paper.gat import Gat
from seaken.reception.models.paper.gcn import Gcn
from seaken.reception.models.paper.message_passing import Graphs
from seaken.reception.models.paper.node_deduplication import DistinctNodes
from seaken.reception.models.paper.sage_jk import SageJk
from seaken.reception.models.paper.settings import PAPER_RECIPE_SETTINGS, SEARCH_SPACE, Settings
from seaken.reception.models.paper.training import (
    VALIDATION_GRAPHS,
    MinMax,
    SubgraphExtractor,
    fit_network,
)
from seaken.reception.models.station_signature import (
    StationSignature,
    build_signature,
    check_signature,
    require_weather,
)
from seaken.reception.training.dataset import Examples
from seaken.reception.training.feature_cache import FeatureCache, LazyBatches, Values
from seaken.reception.training.job import Job, TrainingData, parse_settings

if TYPE_CHECKING:
    import xarray as xr

    from seaken.environment.terrain import Terrain

NETWORKS = {"sage-jk": SageJk, "gcn": Gcn, "gat": Gat}
MAX_NODES_PER_GROUP = 1_500_000
HOURS_PER_BLOCK = 6


@dataclass(frozen=True)
class ConeModel:
    name: str
    network: Any
    settings: Settings
    features: list[str]
    scale: MinMax
    signature: StationSignature
    calibration: Calibration = IDENTITY_CALIBRATION
    uses_weather: bool = True

    def predict(
        self, station: Station, terrain: Terrain | None, cube: xr.Dataset | None
    ) -> Iterator[Maps]:
        check_signature(self.signature, station)
        blocks = feature_blocks(require_weather(self.name, cube), self.features, HOURS_PER_BLOCK)
        for _, block in blocks:
            probabilities = self.predict_cones(station, block, np.arange(station.grid.size))
            yield probabilities.reshape(-1, *station.grid.shape)

    def predict_cells(self, station: Station, cube: xr.Dataset, cells: Examples) -> Values:
        check_signature(self.signature, station)
        blocks = feature_blocks(cube.sel(hour=cells.hours), self.features)
        hours = (hour[None] for _, block in blocks for hour in block)
        pairs = zip(hours, cells.group_by_hour(), strict=True)
        return np.concatenate([self.predict_cones(station, x, hour.cell)[0] for x, hour in pairs])

    @torch.inference_mode()
    def predict_cones(
        self, station: Station, block: Values, vessel_cells: NDArray[np.int64]
    ) -> Values:
        """Return probabilities as (hour, vessel cell) from unscaled (hour, feature, cell)."""
        hours = [torch.from_numpy(self.scale(np.ascontiguousarray(hour.T))) for hour in block]
        hours, outputs = move_to_network(hours, self.network), []
        for group in self._group_cells(station, vessel_cells):
            predict = self._build_predictor(station, group)
            outputs.append(torch.stack([predict(x) for x in hours]))
        return self.calibration.to_probability(torch.cat(outputs, 1).cpu().numpy())

    def to_file(self) -> ModelFile:
        settings = {"site": self.signature, "calibration": self.calibration}
        return ModelFile(
            "reception",
            self.name,
            settings | {"network": self.settings.model_dump()},
            self.features,
            {"low": self.scale.low.tolist(), "high": self.scale.high.tolist()},
            arrays=get_network_arrays(self.network),
        )

    def _group_cells(
        self, station: Station, vessel_cells: NDArray[np.int64]
    ) -> list[NDArray[np.int64]]:
        """Split cells into memory-bounded groups for node deduplication, or else batches of 16."""
        if not isinstance(self.network, SageJk):
            return np.array_split(vessel_cells, -(-len(vessel_cells) // 16))
        grid = station.grid
        row, column = divmod(int(grid.locate_cells(station.lat, station.lon)), grid.columns)
        rows, columns = np.divmod(vessel_cells, grid.columns)
        steps = np.maximum(abs(rows - row), abs(columns - column))
        nodes = np.minimum(steps + steps**2 * np.radians(self.settings.aperture_deg) / 2, grid.size)
        group = nodes.cumsum() * self.settings.width // (128 * MAX_NODES_PER_GROUP)
        return np.split(vessel_cells, np.flatnonzero(np.diff(group)) + 1)

    def _build_predictor(
        self, station: Station, vessel_cells: NDArray[np.int64]
    ) -> Callable[[torch.Tensor], torch.Tensor]:
        cones = build_cones(station, vessel_cells, self.settings.aperture_deg)
        if isinstance(self.network, SageJk):
            distinct = DistinctNodes(cones, self.network)
            return lambda x: distinct.compute_log_odds(x)
        graphs = move_to_network(Graphs.from_cones(cones), self.network)
        return lambda x: self.network(x[cones.cell], graphs)


def train_model(data: TrainingData, job: Job) -> tuple[ConeModel, History]:
    if job.recipe == "paper":
        job = replace(job, settings={**PAPER_RECIPE_SETTINGS, **job.settings})
    settings, features = parse_settings(Settings, job), feature_names(data.cube)
    if "every feature" not in data.input_cache:
        blocks = feature_blocks(data.cube.sel(hour=data.hours), features)
        data.input_cache["every feature"] = FeatureCache(blocks)
    cache = data.input_cache["every feature"]
    scaling_hours = data.hours if job.recipe == "paper" else data.training.hours
    scale = MinMax(*cache.get_extremes(scaling_hours))
    validation = data.validation
    if job.recipe != "paper":
        validation = validation.sample_rows(min(VALIDATION_GRAPHS, len(data.training) // 8 + 1))
    extractor = SubgraphExtractor(data.station, cache, scale, settings)
    network, history = fit_network(
        lambda: NETWORKS[job.model](len(features), settings), extractor, validation, data, job
    )
    network.to(select_device(job.options.device))
    model = ConeModel(job.model, network, settings, features, scale, build_signature(data.station))
    if job.recipe != "paper":  # calibration removes the bias from the injected zeros
        log_odds = _predict_batches(network, extractor.build_batches(validation))
        model = replace(model, calibration=fit_calibration(log_odds, validation))
    return model, history


@torch.inference_mode()
def _predict_batches(network: Any, batches: LazyBatches) -> Values:
    return torch.cat([network(*move_to_network(b[:2], network)) for b in batches]).cpu().numpy()


def load_model(file: ModelFile) -> ConeModel:
    settings = Settings(**file.settings["network"])
    network = NETWORKS[file.model](len(file.features), settings)
    load_network_arrays(network.to(select_device()), file.arrays)
    scale = MinMax(*(np.array(file.scaling[bound], np.float32) for bound in ("low", "high")))
    signature, calibration = file.settings["site"], Calibration(*file.settings["calibration"])
    return ConeModel(file.model, network, settings, file.features, scale, signature, calibration)


def suggest_settings(trial: Any, job: Job) -> dict[str, Any]:
    names = (name for name in SEARCH_SPACE if name not in job.settings)
    return {name: trial.suggest_categorical(name, SEARCH_SPACE[name]) for name in names}
