"""Hourly cell labels from a station's log alone, corrected for ships that it never received."""

from collections.abc import Callable

import numpy as np
import polars as pl
from numpy.typing import NDArray

from seaken.geo.grid import CELL_DEG
from seaken.geo.station import Station
from seaken.reception.labeling.labels import LABEL_SCHEMA
from seaken.reception.labeling.observations import HOUR
from seaken.reception.labeling.plausibility import CELL, is_inside
from seaken.reception.labeling.schedule import SHIP

INFERRED_LABEL_SCHEMA = pl.Schema({**LABEL_SCHEMA, "evidence": pl.String()})
"""`evidence` is `received`; `track`, for a known ship that was missed; or `imputed`."""

MAX_DEAD_RECKONED_S = 3600
MIN_HOUR_WINDOWS = 5
"""An hour in which the station was up for fewer windows gets no imputed label."""

type ProbabilityFunction = Callable[[NDArray[np.float64], NDArray[np.float64]], NDArray[np.float64]]


def infer_hourly_labels(
    received: pl.DataFrame,
    windows: pl.DataFrame,
    station: Station,
    predict_probability: ProbabilityFunction,
) -> pl.DataFrame:
    """Label cells 1 where a ship was received, and 0 where one is inferred to have been missed.

    Args:
        received: The result of `list_received_cells`.
        windows: The result of `count_transmissions`, without outages.
        predict_probability: The long-run probability of reception by latitude and longitude.

    Returns:
        A table of `INFERRED_LABEL_SCHEMA`.
    """
    is_known = ~pl.col("inland") & (pl.col("dead_reckoned_s") <= MAX_DEAD_RECKONED_S)
    transits = (
        windows.filter(is_known, is_inside(station.grid, **CELL))
        .with_columns(**CELL)
        .group_by(HOUR, *SHIP, *CELL)
        .agg(pl.mean("lat", "lon"), is_received=pl.max("received") > 0)
    )
    cells = pl.concat(
        [
            received.with_columns(evidence=pl.lit("received")),
            transits.filter(~pl.col("is_received")).select("hour", *CELL, evidence=pl.lit("track")),
        ]
    ).unique(["hour", *CELL], keep="first")
    if transits.height:
        hours = windows.group_by(HOUR).agg(pl.n_unique("time"))
        hours = hours.filter(pl.col("time") >= MIN_HOUR_WINDOWS).select("hour")
        imputed = _impute_missed_cells(transits, hours, predict_probability)
        cells = pl.concat([cells, imputed.join(cells, on=["hour", *CELL], how="anti")])
    labels = cells.select(
        "hour",
        lat=pl.col("row") * CELL_DEG,
        lon=pl.col("column") * CELL_DEG,
        heard=pl.col("evidence") == "received",
        evidence="evidence",
    )
    return labels.cast(INFERRED_LABEL_SCHEMA).sort("hour", "lat", "lon")


def list_received_cells(reports: pl.DataFrame, station: Station) -> pl.DataFrame:
    """Return `hour`, `row` and `column` of the plausible rows of `select_station_reports`.

    A ship's only report may be corrupt, so it is not counted.
    """
    is_plausible = ~pl.col("inland") & (pl.len().over(SHIP) > 1) & is_inside(station.grid, **CELL)
    return (
        reports.select("time", "lat", "lon", "inland", *SHIP)
        .filter(is_plausible)
        .select(HOUR, **CELL)
        .unique()
    )


def _impute_missed_cells(
    transits: pl.DataFrame, hours: pl.DataFrame, predict_probability: ProbabilityFunction
) -> pl.DataFrame:
    """Spread each cell's invisible transits over `hours`, at random with a fixed seed.

    A transit received with probability p stands for 1 / p transits (Horvitz-Thompson). Those that
    are neither received nor inferred from a track are invisible.
    """
    probability = predict_probability(transits["lat"].to_numpy(), transits["lon"].to_numpy())
    represented = pl.col("is_received") / pl.Series(np.maximum(probability, 1e-3))
    cells = (
        transits.with_columns(represented=represented)
        .group_by(*CELL)
        .agg(invisible=pl.sum("represented") - pl.len())
        .filter(pl.col("invisible") > 0)
        .sort(*CELL)
    )
    candidates = cells.join(hours.sort("hour"), how="cross", maintain_order="left_right")
    occupancy = 1 - (-pl.col("invisible") / hours.height).exp()
    draws = pl.Series(np.random.default_rng(0).random(candidates.height))
    return candidates.filter(occupancy > draws).select("hour", *CELL, evidence=pl.lit("imputed"))
