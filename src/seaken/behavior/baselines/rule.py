"""The `rule` baseline: thresholds on speed and on heading or position spread."""

from dataclasses import asdict, dataclass
from itertools import product

import numpy as np
import polars as pl

from seaken.behavior.model import ANCHORED, CLASSES, MOORED, UNDERWAY, Job
from seaken.behavior.window_features import compute_window_statistics
from seaken.behavior.window_model import WindowModel
from seaken.behavior.windows import ReportArrays, WindowSampler, downsample_tracks
from seaken.errors import SeakenError
from seaken.learning.model_file import ModelFile
from seaken.learning.run import History

FEATURES = ["sog_median", "swing_high", "radius_high"]


@dataclass(frozen=True)
class Rule(WindowModel):
    speed_kn: float = 1.0
    """Underway at or above this median speed."""
    swing_deg: float = 4.0
    """Anchored if the 90th percentile of heading deviation is at least this."""
    radius_m: float = 20.0
    """Without a heading: anchored if the 90th percentile of position deviation is at least this."""

    def predict_classes(self, statistics: dict[str, np.ndarray]) -> np.ndarray:
        speed, swing, radius = (statistics[name] for name in FEATURES)
        swings = np.where(np.isnan(swing), radius >= self.radius_m, swing >= self.swing_deg)
        return np.select([speed >= self.speed_kn, swings], [UNDERWAY, ANCHORED], MOORED)

    def classify_windows(self, windows: ReportArrays) -> np.ndarray:
        return np.eye(len(CLASSES), dtype=np.float32)[
            self.predict_classes(compute_window_statistics(windows))
        ]

    def to_file(self) -> ModelFile:
        return ModelFile("behavior", "rule", asdict(self), FEATURES)


def fit_model(training: pl.DataFrame, validation: pl.DataFrame, job: Job) -> tuple[Rule, History]:
    """Grid-search the thresholds for the highest accuracy on class-balanced windows."""
    if job.settings:
        raise SeakenError("rule has no settings: training fits its thresholds. Omit --set")
    sampler = WindowSampler(downsample_tracks(pl.concat([training, validation])))
    windows, labels = sampler.sample_windows(6000, np.random.default_rng(job.options.seed))
    statistics = compute_window_statistics(windows)
    grid = product((1.0, 0.5, 0.75, 1.5, 2.0), (4.0, 1.5, 2.0, 3.0, 6.0, 9.0), (20.0, 10.0, 40.0))
    rules = [Rule(*thresholds) for thresholds in grid]
    best = max(rules, key=lambda rule: (rule.predict_classes(statistics) == labels).sum())
    return best, History()


def restore_model(file: ModelFile) -> Rule:
    return Rule(**{name: float(value) for name, value in file.settings.items()})
