"""The probability that a ship which was just received is received again one frame (60 s) later.

From position alone it is E[p^2] / E[p] under the calibration, since a reception favors strong
transmitters and good conditions. A logistic regression and a smoothed residual correct that. With
the ship's earlier reports, a network of one hidden layer corrects it further.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.special import expit

from seaken.reception.calibration import polar
from seaken.reception.calibration.polar import RANGES_KM, RASTER_SHAPE, Floats, Raster
from seaken.reception.calibration.report_history import HISTORY_FEATURES

MAX_SHIP_LABELS = 300
"""The greatest weight of one ship in one sector of 10 degrees and 20% of range."""
SMOOTHING_NODES, SMOOTHING_PRECISION = (3.0, 4.0), 6.0
REGRESSION_PRECISION = 10.0
HIDDEN_UNITS, BATCH_ROWS, STEP_COUNT = 48, 512, 2400
LEARNING_RATE, WEIGHT_DECAY = 0.015, 0.02
MAX_EPOCHS = 10
INPUT_COUNT = len(HISTORY_FEATURES) + 5

type Weights = NDArray[np.float32]


@dataclass(frozen=True)
class NextReportModel:
    log_odds: Raster
    """From position alone."""
    hidden_weights: Weights
    """Shaped (`INPUT_COUNT`, `HIDDEN_UNITS`)."""
    output_weights: Weights
    """For the inputs, then the hidden units."""

    @classmethod
    def from_prior(cls, log_odds: Raster) -> Self:
        """Return the model that predicts `log_odds` whatever the history."""
        hidden = np.zeros((INPUT_COUNT, HIDDEN_UNITS), np.float32)
        return cls(log_odds, hidden, np.zeros(INPUT_COUNT + HIDDEN_UNITS, np.float32))

    @classmethod
    def fit(cls, history: pl.DataFrame, prior_log_odds: Raster, margin_db: Raster) -> Self:
        """Fit both stages to the labelled rows of `build_history_table`."""
        model = cls.from_prior(_fit_position_log_odds(history, prior_log_odds))
        inputs, base = model._build_inputs(history, margin_db)
        labels = history["next_received"].to_numpy().astype(np.float32)
        return cls(model.log_odds, *_train_network(inputs, base, labels))

    def predict_from_position(self, range_km: Floats, bearing_deg: Floats) -> Floats:
        return expit(polar.interpolate_raster(self.log_odds, range_km, bearing_deg))

    def predict_from_history(self, history: pl.DataFrame, margin_db: Raster) -> Floats:
        inputs, base = self._build_inputs(history, margin_db)
        units = np.hstack([inputs, np.tanh(inputs @ self.hidden_weights)])
        return expit(base + units @ self.output_weights).astype(float)

    def _build_inputs(self, history: pl.DataFrame, margin_db: Raster) -> tuple[Weights, Weights]:
        """Return the network's inputs, and the log odds to which its output is added."""
        here, ahead = (
            polar.build_interpolator(*history.select(names).to_numpy().T)
            for names in (["range_km", "bearing_deg"], ["next_range_km", "next_bearing_deg"])
        )
        base, margin = here @ self.log_odds.ravel(), here @ margin_db.ravel()
        change_db = np.clip(3 * (ahead @ margin_db.ravel() - margin), -3, 3)
        log_range = np.log(history["range_km"].to_numpy().clip(1, 300) / 30)
        position = np.ones_like(base), base, margin.clip(-40, 40) / 10, change_db, 2 * log_range
        inputs = np.column_stack([*position, history.select(HISTORY_FEATURES).to_numpy()])
        return (inputs / 2).astype(np.float32), base.astype(np.float32)


def _fit_position_log_odds(history: pl.DataFrame, prior: Raster) -> Raster:
    from scipy.ndimage import gaussian_filter

    sector = "mmsi", pl.col("range_km").log() // 0.2, pl.col("bearing_deg") // 10
    weight = (MAX_SHIP_LABELS / pl.len().over(*sector)).clip(upper_bound=1)
    range_km, bearing_deg, labels, weights = (
        history.select("range_km", "bearing_deg", "next_received", weight).to_numpy().T
    )
    scatter = polar.build_interpolator(range_km, bearing_deg).T
    totals, hits = ((scatter @ (weights * v)).reshape(RASTER_SHAPE) for v in (1, labels))

    log_range = np.log(RANGES_KM.clip(max=300) / 30)[:, None]
    terms = [np.ones(1), prior, *(np.maximum(prior - knot, 0) for knot in (0, 1, 2))]
    terms += [np.maximum(log_range - knot, 0) for knot in (-1, 0, 0.7, 1.1)]
    design = np.stack(np.broadcast_arrays(*terms), -1).reshape(-1, len(terms))
    coefficients = np.zeros(len(terms))
    for _ in range(15):
        probability = expit(prior.ravel() + design @ coefficients)
        gradient = design.T @ (hits.ravel() - totals.ravel() * probability)
        hessian = (design.T * totals.ravel() * probability * (1 - probability)) @ design
        hessian += REGRESSION_PRECISION * np.eye(len(terms))
        step = np.linalg.solve(hessian, gradient - REGRESSION_PRECISION * coefficients)
        coefficients += step / max(1.0, np.abs(step).max())
    log_odds = prior + (design @ coefficients).reshape(RASTER_SHAPE)

    def sum_nearby(values: Raster) -> Raster:
        smoothed = gaussian_filter(values, SMOOTHING_NODES, mode=("constant", "wrap"))
        return 2 * np.pi * np.prod(SMOOTHING_NODES) * smoothed

    for _ in range(2):
        probability = expit(log_odds)
        curvature = sum_nearby(totals * probability * (1 - probability)) + SMOOTHING_PRECISION
        log_odds = log_odds + sum_nearby(hits - totals * probability) / curvature
    return log_odds


def _train_network(inputs: Weights, base: Weights, labels: Weights) -> tuple[Weights, Weights]:
    """Minimize the log loss by AdamW, with a learning rate that decays linearly to 0."""
    rng, hidden_size = np.random.default_rng(0), INPUT_COUNT * HIDDEN_UNITS
    weights = np.zeros(hidden_size + INPUT_COUNT + HIDDEN_UNITS, np.float32)
    hidden, output = weights[:hidden_size].reshape(INPUT_COUNT, -1), weights[hidden_size:]
    hidden[:] = rng.normal(0, INPUT_COUNT**-0.5, hidden.shape)
    mean, variance = np.zeros((2, len(weights)), np.float32)
    step_count = min(STEP_COUNT, MAX_EPOCHS * len(labels) // BATCH_ROWS)
    for step in range(step_count):
        rows = rng.integers(len(labels), size=BATCH_ROWS)
        batch = inputs[rows]
        activations = np.tanh(batch @ hidden)
        units = np.hstack([batch, activations])
        error = expit(base[rows] + units @ output) - labels[rows]
        hidden_error = error[:, None] * output[INPUT_COUNT:] * (1 - activations**2)
        gradient = np.append(batch.T @ hidden_error, error @ units)
        mean += 0.1 * (gradient - mean)
        variance += max(0.01, 1 / (step + 1)) * (gradient**2 - variance)
        update = mean / (np.sqrt(variance) + 1e-6) + WEIGHT_DECAY * weights
        weights -= LEARNING_RATE * (1 - step / step_count) * update
    return hidden, output
