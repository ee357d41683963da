"""Calibration of predicted probabilities: measurement and temperature scaling."""

import numpy as np
import polars as pl


def compute_reliability(
    probability: np.ndarray,
    outcome: np.ndarray,
    bin_count: int = 10,
    weights: np.ndarray | None = None,
) -> pl.DataFrame:
    """Return the mean `stated` probability, `observed` frequency and `count` of each used bin."""
    weight = np.ones(len(probability)) if weights is None else weights
    bin_index = np.minimum((probability * bin_count).astype(int), bin_count - 1)
    count, stated, observed = (
        np.bincount(bin_index, weight * values, bin_count) for values in (1, probability, outcome)
    )
    return (
        pl.DataFrame({"stated": stated, "observed": observed, "count": count})
        .filter(pl.col("count") > 0)
        .with_columns(pl.col("stated", "observed") / pl.col("count"))
    )


def compute_calibration_error(
    probability: np.ndarray,
    outcome: np.ndarray,
    bin_count: int = 10,
    weights: np.ndarray | None = None,
) -> float:
    """Return the expected calibration error: the count-weighted mean of |stated - observed|."""
    table = compute_reliability(probability, outcome, bin_count, weights)
    errors = (table["stated"] - table["observed"]).abs()
    return float(np.average(errors, weights=table["count"])) if len(table) else np.nan


def fit_temperature(
    logits: np.ndarray, labels: np.ndarray, weights: np.ndarray | None = None
) -> float:
    """Return the divisor of held-out logits that minimizes log loss (Guo et al., 2017).

    `logits` has one column per class, or is one-dimensional for binary labels.
    """
    from scipy.optimize import minimize_scalar
    from scipy.special import log_softmax

    if logits.ndim == 1:
        logits = np.column_stack([np.zeros(len(logits)), logits])
    true_index = np.arange(len(labels)), labels.astype(int)

    def compute_log_loss(temperature: float) -> float:
        log_probabilities = log_softmax(logits.astype(float) / temperature, axis=1)
        return -float(np.average(log_probabilities[true_index], weights=weights))

    return float(minimize_scalar(compute_log_loss, bounds=(0.25, 10), method="bounded").x)
