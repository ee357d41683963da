"""The inputs and the interface of a trained model's module."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ValidationError

from seaken.errors import SeakenError
from seaken.geo.settings_file import format_validation_error
from seaken.geo.station import Station
from seaken.learning.model_file import ModelFile
from seaken.learning.run import BaseJob, History
from seaken.reception.models.base import ReceptionModel
from seaken.reception.models.recent_log import RecentLog
from seaken.reception.training.dataset import Examples

if TYPE_CHECKING:
    import xarray as xr

RECIPES = ("default", "paper")


@dataclass(frozen=True)
class Job(BaseJob):
    model: str = "march"


@dataclass(frozen=True)
class TrainingData:
    """A model's training inputs. `validation` is for early stopping and calibration."""

    station: Station
    cube: xr.Dataset
    training: Examples
    validation: Examples
    recent: RecentLog
    """The station's receptions in every labelled hour, as an input for the following hours."""
    input_cache: dict[Any, Any] = field(default_factory=dict, repr=False)
    """Inputs computed by one model or trial, for reuse by the next."""

    @property
    def hours(self) -> NDArray[np.datetime64]:
        return np.union1d(self.training.hours, self.validation.hours)

    def get_label_arrays(self) -> list[np.ndarray]:
        return [*vars(self.training).values(), *vars(self.validation).values()]


class TrainedModel(ReceptionModel, Protocol):
    def to_file(self) -> ModelFile:
        """Serialize the model, with `task="reception"`."""


@runtime_checkable
class CellModel(Protocol):
    """A model whose cost is per cell, so scoring requests single cells instead of whole maps."""

    def predict_cells(
        self, station: Station, cube: xr.Dataset, cells: Examples
    ) -> NDArray[np.float32]:
        """Return the probability of reception at each example's hour and cell."""


class ModelModule(Protocol):
    """A module in `registry.TRAINED_MODELS`. `climatology` has only `load_model`."""

    def train_model(self, data: TrainingData, job: Job) -> tuple[TrainedModel, History]: ...

    def load_model(self, file: ModelFile) -> TrainedModel: ...

    def suggest_settings(self, trial: Any, job: Job) -> dict[str, Any]:
        """Draw `Job.settings` from an Optuna trial."""


def parse_settings[Settings: BaseModel](settings_type: type[Settings], job: Job) -> Settings:
    try:
        return settings_type(**job.settings)
    except ValidationError as error:
        raise SeakenError(
            f"the settings of {job.model}: {format_validation_error(error, settings_type)}"
        ) from error
